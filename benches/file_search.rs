//! `fuzzyFileSearch` on a large tree, side by side on any servers of this protocol.
//!
//! `cargo bench --bench file_search -- --peer PATH`

mod support;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use clap::Parser;
use rookery_client::Client;
use serde_json::json;
use support::Outcome;
use tempfile::TempDir;
use tokio::process::{Child, Command};

const WORDS: &str = "account api auth buffer cache client config core data engine event format graph handler index \
                     layout model network parser query render router schema server session store stream test util view";
const EXTENSIONS: [&str; 6] = ["rs", "ts", "tsx", "py", "md", "json"];
/// One letter, the start of a name, scattered letters, a path, two words, and no match.
const QUERIES: [&str; 6] = ["e", "sess", "rndrvw", "core/parser.rs", "auth handler", "zzqx"];
/// Keeps a peer from calling out.
const CONFIG: &str = "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n";

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 100_000)]
    files: usize,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    files_per_folder: u16,
    /// How often each query is timed
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
    /// Another program that takes `app-server`. The two take turns
    #[arg(long)]
    peer: Option<PathBuf>,
}

struct Server {
    client: Client,
    _child: Child,
    _home: TempDir,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    let tree = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (root, folders) = (tree.path(), plant(tree.path(), &options)?);
    let mut servers = Vec::new();
    for program in [&options.server].into_iter().chain(&options.peer) {
        servers.push(Server::start(program).await?);
    }
    println!("{} files in {} folders; medians of {} rounds", options.files, folders.len(), options.rounds);
    println!("{:<26}{:>12}{}", "", "server", if servers.len() > 1 { "        peer   ratio" } else { "" });

    let mut cold = Vec::new();
    for server in &servers {
        cold.push(vec![server.search(root, QUERIES[0]).await?.0]);
    }
    report("first search", cold);
    let mut all = vec![Vec::new(); servers.len()];
    for query in QUERIES {
        let (mut times, mut counts) = (vec![Vec::new(); servers.len()], Vec::new());
        for _ in 0..options.rounds {
            for (server, times) in servers.iter().zip(&mut times) {
                let (time, paths) = server.search(root, query).await?;
                times.push(time);
                counts.push(paths.len());
            }
        }
        if counts.iter().any(|count| *count != counts[0]) {
            return Err(format!("the numbers of matches for {query:?} differ: {counts:?}").into());
        }
        all.iter_mut().zip(&times).for_each(|(all, times)| all.extend(times));
        report(&format!("{query:?}, {} found", counts[0]), times);
    }
    report("all warm searches", all);

    let mut times = vec![Vec::new(); servers.len()];
    for round in 0..usize::from(options.rounds) {
        for (number, (server, times)) in servers.iter().zip(&mut times).enumerate() {
            let name = format!("fresh_{round}_{number}.txt");
            fs::write(folders[round * 97 % folders.len()].join(&name), "")?;
            let (time, paths) = server.search(root, &name).await?;
            if !paths.iter().any(|path| path.ends_with(&name)) {
                return Err(format!("server {number} did not find the new file {name}").into());
            }
            times.push(time);
        }
    }
    report("a file made just before", times);
    Ok(())
}

/// The same repository each time. Returns its folders.
fn plant(root: &Path, options: &Options) -> Outcome<Vec<PathBuf>> {
    let (words, mut random) = (WORDS.split(' ').collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
    let mut word = || words[random.usize(..words.len())];
    fs::create_dir(root.join(".git"))?;
    fs::write(root.join(".gitignore"), "target/\nnode_modules/\n*.log\n")?;
    let mut folders = vec![root.to_owned()];
    for number in 0..options.files {
        if number > 0 && number % usize::from(options.files_per_folder) == 0 {
            let folder = folders[(folders.len() - 1) / 8].join(format!("{}{}", word(), folders.len() % 8));
            fs::create_dir(&folder)?;
            folders.push(folder);
        }
        let name = format!("{}_{}{number}.{}", word(), word(), EXTENSIONS[number % EXTENSIONS.len()]);
        fs::write(folders[folders.len() - 1].join(name), "")?;
    }
    Ok(folders)
}

fn report(what: &str, times: Vec<Vec<Duration>>) {
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    };
    let medians: Vec<f64> = times.into_iter().map(median).collect();
    let columns: String = medians.iter().map(|median| format!("{median:>9.1} ms")).collect();
    let ratio = medians.get(1).map(|peer| format!("{:>7.1}x", peer / medians[0])).unwrap_or_default();
    println!("{what:<26}{columns}{ratio}");
}

impl Server {
    async fn start(program: &Path) -> Outcome<Self> {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        fs::write(home.path().join("config.toml"), CONFIG)?;
        let mut command = Command::new(program);
        command.arg("app-server").env_clear().env("HOME", home.path()).env("CODEX_HOME", home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("the server has no pipes")?;
        let client = Client::new(output, input);
        client.request_raw("initialize", json!({"clientInfo": {"name": "bench", "version": "1"}})).await?;
        Ok(Self { client, _child: child, _home: home })
    }

    async fn search(&self, root: &Path, query: &str) -> Outcome<(Duration, Vec<String>)> {
        let started = Instant::now();
        let found = self.client.request_raw("fuzzyFileSearch", json!({"query": query, "roots": [root]})).await?;
        let time = started.elapsed();
        let files = found["files"].as_array().ok_or("the answer has no files")?;
        Ok((time, files.iter().filter_map(|file| file["path"].as_str().map(str::to_owned)).collect()))
    }
}
