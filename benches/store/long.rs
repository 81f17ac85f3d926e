//! Long histories, beside a short one that sends the model as much.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use rookery_scripted::{ScriptedModel, Step};
use serde_json::json;

use crate::{
    Options,
    support::{Outcome, app::App, prose::prose, report::Report, site::Site},
    timing::{Timings, ensure},
};

const TURNS_PER_COMPACTION: usize = 50;
/// Enough for the messages that compactions keep to have reached their limit.
const FEW_TURNS: usize = 150;
/// Of every thread that is measured.
const TURNS_SINCE_COMPACTION: usize = 10;
const SAMPLES: usize = 50;

pub async fn run(options: &Options, report: &mut Report) -> Outcome {
    let (model, sent) = (ScriptedModel::start().await?, Arc::new(AtomicUsize::new(0)));
    let last_sent = sent.clone();
    model.improvise(move |request| {
        sent.store(request["input"].as_array()?.len(), Ordering::Relaxed);
        Some(Step::say(prose(1000, fastrand::u64(..))))
    });
    let site = Site::new(&options.server, &model, "").await?;
    site.run(async |site| {
        let app = site.connect().await?;
        let short = grow(&app, FEW_TURNS, false).await?;
        let mut unused = short.clone();
        for _ in 0..options.forks {
            unused = fork_and_leave(&app, &unused).await?;
        }
        let subjects = [
            (String::new(), short),
            (format!("{} turns: ", options.turns), grow(&app, options.turns, false).await?),
            (format!("{} forks with a turn each: ", options.forks), grow(&app, options.forks, true).await?),
            (format!("{} forks with none: ", options.forks), unused),
        ];

        let mut timings = subjects.each_ref().map(|_| Timings::default());
        for _ in 0..SAMPLES {
            let mut contexts = Vec::new();
            for ((_, thread), timings) in subjects.iter().zip(&mut timings) {
                measure(&app, thread, timings).await?;
                contexts.push(last_sent.load(Ordering::Relaxed));
            }
            let are_alike = contexts.iter().all(|items| items.abs_diff(contexts[0]) * 10 <= contexts[0]);
            ensure(are_alike, &format!("the model was sent unlike numbers of items: {contexts:?}"))?;
        }
        let [baseline, others @ ..] = timings;
        for (timings, (subject, _)) in others.into_iter().zip(&subjects[1..]) {
            timings.compare(&baseline, subject, true, report);
        }
        Ok(())
    })
    .await
}

/// A thread of so many turns and a few more, or the last of as many forks that each have one.
async fn grow(app: &App, turns: usize, forks: bool) -> Outcome<String> {
    let mut thread = app.thread().await?;
    for left in (0..turns + TURNS_SINCE_COMPACTION).rev() {
        if forks {
            thread = fork_and_leave(app, &thread).await?;
        }
        app.turn(&thread, &prose(200, fastrand::u64(..))).await?;
        if left % TURNS_PER_COMPACTION == TURNS_SINCE_COMPACTION {
            compact(app, &thread).await?;
        }
    }
    leave(app, &thread).await?;
    Ok(thread)
}

async fn compact(app: &App, thread: &str) -> Outcome {
    app.call("thread/compact/start", json!({"threadId": thread})).await?;
    loop {
        let page = app.call("thread/turns/list", json!({"threadId": thread, "limit": 1, "itemsView": "full"})).await?;
        let turn = &page["data"][0];
        if turn["status"] != "inProgress" {
            return ensure(turn["items"][0]["type"] == "contextCompaction", &format!("no compaction in {turn}"));
        }
    }
}

/// A fork's first turn finds nothing in the host's caches, like the first after a restart.
async fn measure(app: &App, thread: &str, timings: &mut Timings) -> Outcome {
    let params = json!({"threadId": thread, "excludeTurns": true});
    leave(app, thread).await?;
    let status = app.call("thread/read", json!({"threadId": thread})).await?["thread"]["status"].take();
    ensure(status["type"] == "notLoaded", "a thread that is to be resumed is loaded")?;
    timings.take("resume", app.open("thread/resume", params.clone())).await?;
    leave(app, thread).await?;
    let fork = timings.take("fork", app.open("thread/fork", params)).await?;
    timings.take("the fork's first turn", app.turn(&fork, "Go on.")).await?;
    timings.take("its next turn", app.turn(&fork, "Go on.")).await?;
    leave(app, &fork).await
}

async fn fork_and_leave(app: &App, thread: &str) -> Outcome<String> {
    let fork = app.open("thread/fork", json!({"threadId": thread, "excludeTurns": true})).await?;
    leave(app, thread).await.map(|()| fork)
}

async fn leave(app: &App, thread: &str) -> Outcome {
    app.call("thread/unsubscribe", json!({"threadId": thread})).await.map(drop)
}
