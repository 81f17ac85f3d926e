//! Checkpoints, isolated forks and comparisons, in a repository with many files.

use std::path::Path;

use rookery_scripted::Step;
use serde_json::{Value, json};

use crate::{
    Outcome,
    app::{length, string, text},
    ensure,
    inputs::Inputs,
    meter::Cost,
    site::Site,
    table::Row,
};

const EDIT_ONE: &str = "echo edited >> notes.txt";
/// A tenth of the files, as a formatter or a renaming would.
const EDIT_MANY: &str = "find src -name '*0.rs' -exec sed -i '1s/$/ edited/' {} +";

pub fn rows() -> Vec<Row> {
    let size = (300, "files");
    vec![
        Row::new("checkpoint: the first turn", size, async |site, n| {
            let thread = repository(site, n).await?;
            Ok(site.time(edit(site, &thread, EDIT_ONE)).await?.1)
        }),
        Row::new("checkpoint: a later turn", size, async |site, n| later_turn(site, n, EDIT_ONE).await),
        Row::new("checkpoint: a tenth is changed", size, async |site, n| later_turn(site, n, EDIT_MANY).await),
        Row::new("checkpoint: a tenth is restored", size, restore),
        Row::new("isolated fork", size, fork),
        Row::new("comparison: two variants", size, async |site, n| {
            let thread = edited_repository(site, n).await?;
            Ok(site.time(compare(site, &thread)).await?.1)
        }),
        Row::new("comparison: a tenth is promoted", size, promote),
    ]
}

/// Commits the files, and gives a thread among them.
async fn repository(site: &Site<'_>, files: usize) -> Outcome<Value> {
    Inputs::new().tree(site, files)?;
    site.write(".gitignore", "target/\n*.log\n")?;
    for arguments in [&["add", "."][..], &["commit", "-m", "Start"], &["repack", "-d"]] {
        site.git(arguments).await?;
    }
    // Or a row that syncs the file system would pay for these writes.
    rustix::fs::syncfs(std::fs::File::open(&site.work)?)?;
    site.app.thread(json!({})).await
}

/// The same, after the first checkpoint.
async fn edited_repository(site: &Site<'_>, files: usize) -> Outcome<Value> {
    let thread = repository(site, files).await?;
    edit(site, &thread, EDIT_ONE).await.map(|()| thread)
}

async fn edit(site: &Site<'_>, thread: &Value, command: &str) -> Outcome {
    let played = site.play(thread, vec![Step::sh(command)]).await?;
    ensure(played.diff.contains("edited"), "the turn's diff lacks the command's change")
}

async fn later_turn(site: &Site<'_>, files: usize, command: &str) -> Outcome<Cost> {
    let thread = edited_repository(site, files).await?;
    Ok(site.time(edit(site, &thread, command)).await?.1)
}

async fn changed_sources(site: &Site<'_>) -> Outcome<usize> {
    Ok(site.git(&["status", "--porcelain", "src"]).await?.lines().count())
}

async fn restore(site: &Site<'_>, files: usize) -> Outcome<Cost> {
    let thread = repository(site, files).await?;
    edit(site, &thread, EDIT_MANY).await?;
    let turn = site.app.ask("thread/turns/list", json!({"threadId": thread})).await?["data"][0]["id"].take();
    let params = json!({"threadId": thread, "beforeTurnId": turn, "restoreFiles": true});
    let (_, cost) = site.time(site.app.ask("thread/revert", params)).await?;
    ensure(changed_sources(site).await? == 0, "files are still changed").map(|()| cost)
}

async fn fork(site: &Site<'_>, files: usize) -> Outcome<Cost> {
    let params = json!({"threadId": edited_repository(site, files).await?, "workspace": "isolated"});
    let (fork, cost) = site.time(site.app.ask("thread/fork", params)).await?;
    let folder = string(&fork["cwd"]);
    let status = site.git(&["-C", folder, "status", "--porcelain"]).await?;
    ensure(Path::new(folder) != site.work && status == " M notes.txt\n", status).map(|()| cost)
}

/// Gives the comparison's id.
async fn compare(site: &Site<'_>, thread: &Value) -> Outcome<Value> {
    let variant = |label, command| json!({"label": label, "input": text(&site.script(vec![Step::sh(command)]))});
    let variants = [variant("one", EDIT_ONE), variant("many", EDIT_MANY)];
    site.app.ask("comparison/start", json!({"threadId": thread, "variants": variants, "check": "test -d src"})).await?;
    let mut comparison = site.app.until("comparison/completed").await?["comparison"].take();
    let passed = |variant: usize| comparison["variants"][variant]["check"]["exitCode"] == 0;
    ensure(passed(0) && passed(1) && comparison["ranking"] == json!(["one", "many"]), &comparison)?;
    Ok(comparison["id"].take())
}

async fn promote(site: &Site<'_>, files: usize) -> Outcome<Cost> {
    let comparison = compare(site, &edited_repository(site, files).await?).await?;
    let promoting = site.app.ask("comparison/promote", json!({"comparisonId": comparison, "label": "many"}));
    let (promoted, cost) = site.time(promoting).await?;
    let counts = [length(&promoted["files"]), changed_sources(site).await?];
    ensure(counts == [files / 10; 2], format!("{counts:?} files were promoted and changed")).map(|()| cost)
}
