//! A large store, beside one that has just enough threads to fill each page that is asked for.

use std::{
    fs::{self, File},
    path::{self, Path},
    process::Stdio,
    time::{Duration, Instant},
};

use rookery_scripted::ScriptedModel;
use rustix::fs::{Advice, fadvise};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    Options, fill,
    support::{
        Outcome,
        app::App,
        processes,
        report::{Report, megabytes},
        site::Site,
    },
    timing::{Timings, ensure, milliseconds},
};

const FEW_THREADS: usize = 250;
const PAGE: usize = 25;
const SAMPLES: usize = 100;
const SLOW_SAMPLES: usize = 9;
/// After these many more threads, which is several times what the store writes between two coolings.
const CRASHES: [usize; 4] = [300, 700, 1100, 1500];
const MAX_START: Duration = Duration::from_millis(500);
const MAX_BYTES: u64 = 100_000_000;

#[derive(Default)]
struct Costs {
    bounded: Timings,
    others: Timings,
}

pub async fn run(options: &Options, report: &mut Report) -> Outcome {
    let model = ScriptedModel::start().await?;
    model.improvise(fill::answer);
    let small = Site::new(&options.server, &model, "").await?;
    let baseline = small.run(async |site| measure(site, &fill_up(site, FEW_THREADS).await?).await).await?;

    let mut site = Site::new(&options.server, &model, "").await?;
    if let Some(kept) = &options.keep {
        fs::create_dir_all(kept)?;
        fs::copy(site.home.join("config.toml"), kept.join("config.toml"))?;
        site.home = path::absolute(kept)?;
    }
    let costs = site.run(async |site| {
        let threads = fill_up(site, options.threads).await?;
        let status = site.connect().await?.call("server/status", json!({})).await?;
        let disk = megabytes(status["store"]["diskBytes"].as_u64().ok_or("the store has no size")?);
        let text = megabytes(fill::text_bytes(options.threads));
        report.figure(format!("{} threads with {text} of text: disk", options.threads), disk);
        measure_starts(site, options.threads, report).await?;
        let costs = measure(site, &threads).await?;
        Ok((costs, processes::usage().peak_bytes))
    });
    let (costs, peak) = costs.await?;
    costs.bounded.compare(&baseline.bounded, "", true, report);
    costs.others.compare(&baseline.others, "", false, report);
    report.target("peak memory through all of those", megabytes(peak), "100 MB", peak < MAX_BYTES);
    Ok(())
}

/// Gives the threads that are not archived, and leaves no host.
async fn fill_up(site: &Site, count: usize) -> Outcome<Vec<String>> {
    (0..fill::PROJECTS).try_for_each(|number| fs::create_dir_all(fill::project(&site.home, number)))?;
    let app = site.connect().await?;
    let stored = all(&app, false).await?.len() + all(&app, true).await?.len();
    fill::add(&app, &site.home, stored..count).await?;
    let threads = all(&app, false).await?;
    ensure(threads.len() + all(&app, true).await?.len() >= count, "threads are missing from the list")?;
    stop(site).await?;
    Ok(threads)
}

async fn all(app: &App, archived: bool) -> Outcome<Vec<String>> {
    let (mut threads, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let mut page = app.call("thread/list", json!({"archived": archived, "limit": 1000, "cursor": cursor})).await?;
        threads.extend(page["data"].as_array().into_iter().flatten().filter_map(|it| Some(it["id"].as_str()?.into())));
        cursor = page["nextCursor"].take();
        if cursor.is_null() {
            return Ok(threads);
        }
    }
}

async fn stop(site: &Site) -> Outcome {
    let pid = site.connect().await?.call("server/status", json!({})).await?["pid"].take();
    rookery_os::signals::ask_to_stop(serde_json::from_value(pid)?)?;
    File::open(site.home.join("rookery/host/lock"))?.lock()?;
    processes::end_all().await;
    Ok(())
}

async fn measure_starts(site: &Site, threads: usize, report: &mut Report) -> Outcome {
    let mut add = |after: &str, (time, bytes): (Duration, u64)| {
        let name = format!("start to first `thread/list`, after {after}");
        let value = format!("{}, in {}", milliseconds(time), megabytes(bytes));
        report.target(name, value, "500 ms, 100 MB", time < MAX_START && bytes < MAX_BYTES);
    };
    stop(site).await?;
    add("a stop", start(site).await?);
    stop(site).await?;
    evict(&site.home.join("rookery/store"))?;
    add("a stop, with the store out of the page cache", start(site).await?);

    let mut worst = (Duration::ZERO, 0);
    for written in CRASHES {
        let (app, first) = (site.connect().await?, threads + written * 10);
        tokio::select! {
            done = fill::add(&app, &site.home, first..first + written) => done?,
            // This one is in the middle of its commits.
            failed = fill::add(&app, &site.home, first + written..usize::MAX) => failed?,
        }
        processes::end_all().await;
        let (time, bytes) = start(site).await?;
        worst = (worst.0.max(time), worst.1.max(bytes));
    }
    add("`kill -9` amid heavy writing, the worst of 4", worst);
    stop(site).await
}

/// The time to the first page, and the most memory until then.
async fn start(site: &Site) -> Outcome<(Duration, u64)> {
    let began = Instant::now();
    let app = site.connect().await?;
    page(&app, "thread/list", json!({}), PAGE).await?;
    Ok((began.elapsed(), processes::usage().peak_bytes))
}

fn evict(path: &Path) -> Outcome {
    match path.is_dir() {
        true => fs::read_dir(path)?.try_for_each(|entry| evict(&entry?.path())),
        false => Ok(fadvise(File::open(path)?, 0, None, Advice::DontNeed)?),
    }
}

async fn measure(site: &Site, threads: &[String]) -> Outcome<Costs> {
    // Like the small store, the large one is measured from the page cache.
    warm(&site.home.join("rookery/store"))?;
    let (app, mut costs) = (site.connect().await?, Costs::default());
    for thread in threads.iter().step_by(threads.len() / SAMPLES).take(SAMPLES) {
        measure_lists(site, &app, &mut costs).await?;
        measure_thread(&app, thread, &mut costs).await?;
    }
    for thread in threads.iter().step_by(threads.len() / SLOW_SAMPLES).take(SLOW_SAMPLES) {
        measure_family(site, &app, &mut costs.others).await?;
        measure_commands(site, thread, &mut costs.others).await?;
    }
    let absent = json!({"searchTerm": "what nobody said"});
    costs.others.take("`thread/list`, a term in no title", page(&app, "thread/list", absent.clone(), 0)).await?;
    for name in ["`thread/search`, a term in no thread", "… again"] {
        costs.others.take(name, page(&app, "thread/search", absent.clone(), 0)).await?;
    }
    Ok(costs)
}

fn warm(path: &Path) -> Outcome {
    match path.is_dir() {
        true => fs::read_dir(path)?.try_for_each(|entry| warm(&entry?.path())),
        false => Ok(std::io::copy(&mut File::open(path)?, &mut std::io::sink()).map(drop)?),
    }
}

async fn measure_lists(site: &Site, app: &App, costs: &mut Costs) -> Outcome {
    for (name, params) in [
        ("`thread/list`", json!({})),
        ("… last used first", json!({"sortKey": "updated_at"})),
        ("… oldest first", json!({"sortDirection": "asc"})),
        ("… of one cwd", json!({"cwd": fill::project(&site.home, 1)})),
        ("… archived", json!({"archived": true})),
        ("… with a common term", json!({"searchTerm": "task"})),
    ] {
        costs.bounded.take(name, page(app, "thread/list", params, PAGE)).await?;
    }
    costs.others.take("`board/list`", page(app, "board/list", json!({}), PAGE)).await?;
    let search = page(app, "thread/search", json!({"searchTerm": "task"}), PAGE);
    costs.others.take("`thread/search`, a common term", search).await?;
    costs.others.take("`server/status`", app.call("server/status", json!({}))).await.map(drop)
}

async fn measure_thread(app: &App, thread: &str, costs: &mut Costs) -> Outcome {
    let id = json!({"threadId": thread});
    let resumed = costs.bounded.take("`thread/resume`", app.call("thread/resume", id.clone())).await?;
    let forked = costs.bounded.take("`thread/fork`", app.call("thread/fork", id.clone())).await?;
    let turns = |opened: &Value| opened["thread"]["turns"].as_array().map_or(0, Vec::len);
    ensure(turns(&resumed) > 0 && turns(&resumed) == turns(&forked), "a thread or its fork lacks turns")?;
    app.call("thread/unsubscribe", id).await?;

    let fork = forked["thread"]["id"].as_str().ok_or("a fork has no id")?;
    costs.others.take("a fork's first turn", app.turn(fork, "Go on.")).await?;
    costs.others.take("`thread/archive`", app.call("thread/archive", json!({"threadId": fork}))).await?;
    costs.others.take("`thread/delete`", app.call("thread/delete", json!({"threadId": fork}))).await.map(drop)
}

async fn measure_family(site: &Site, app: &App, timings: &mut Timings) -> Outcome {
    let parent = app.open("thread/start", json!({"cwd": fill::project(&site.home, 0)})).await?;
    fill::delegate(app, &parent).await?;
    let agents =
        |archived, count| page(app, "thread/list", json!({"parentThreadId": parent, "archived": archived}), count);
    let id = json!({"threadId": parent});
    timings.take("`thread/list` of a thread's sub-agents", agents(false, 1)).await?;
    timings.take("archiving a thread with its sub-agent", app.call("thread/archive", id.clone())).await?;
    agents(true, 1).await?;
    timings.take("deleting them", app.call("thread/delete", id)).await?;
    agents(true, 0).await
}

async fn measure_commands(site: &Site, thread: &str, timings: &mut Timings) -> Outcome {
    let run = async |arguments: &[&str], expected: &str| {
        let mut command = site.command(arguments);
        let output = command.current_dir(fill::project(&site.home, 1)).stdin(Stdio::null()).output().await?;
        let is_right = output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected);
        ensure(is_right, &format!("{output:?}"))
    };
    let last = ["exec", "--skip-git-repo-check", "resume", "--last", "Go on."];
    timings.take("`rookery exec resume --last`", run(&last, "Done.")).await?;
    timings.take("`rookery threads list`", run(&["threads", "list"], "TITLE")).await?;
    let show = ["threads", "show", &thread[..thread.len() - 1]];
    timings.take("`rookery threads show`, by an id's start", run(&show, "Task ")).await?;
    timings.take("`rookery serve`, until it listens", serve(site)).await
}

async fn serve(site: &Site) -> Outcome {
    let mut server = site.command(&["serve", "--listen", "ws://127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
    let said = BufReader::new(server.stderr.take().ok_or("`serve` has no stderr")?).lines().next_line().await?;
    ensure(said.as_ref().is_some_and(|line| line.contains("listening on")), &format!("`serve` said {said:?}"))
}

async fn page(app: &App, method: &str, params: Value, count: usize) -> Outcome {
    let found = app.call(method, params).await?["data"].as_array().map(Vec::len);
    ensure(found == Some(count), &format!("{method} gave {found:?} entries, and not {count}"))
}
