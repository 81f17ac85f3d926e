//! Fills a store as apps would, through the protocol. A thread's number decides all that is said in it.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use rookery_scripted::Step;
use serde_json::{Value, json};

use crate::{
    support::{Outcome, app::App, prose::prose},
    timing::ensure,
};

pub const PROJECTS: usize = 8;
const THREADS_AT_ONCE: usize = 64;
const DELEGATE: &str = "Ask a sub-agent.";

/// The sizes of one turn's texts: most are short, and a few make up most of the bytes.
struct Sizes {
    prompt: usize,
    thinking: usize,
    answer: usize,
}

impl Sizes {
    fn of(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let prompt = if random.u8(..10) == 0 { 2000..8000 } else { 40..600 };
        let answer = match random.u8(..10) {
            0..6 => 200..2000,
            6..9 => 2000..10_000,
            _ => 20_000..100_000,
        };
        Self { prompt: random.usize(prompt), thinking: random.usize(100..2000), answer: random.usize(answer) }
    }
}

/// One for each of the thread's turns.
fn seeds(number: usize) -> Range<u64> {
    let first = number as u64 * 10;
    first..first + [1, 2, 1, 4, 1, 1, 4][number % 7]
}

pub fn text_bytes(threads: usize) -> u64 {
    (0..threads).flat_map(seeds).map(Sizes::of).map(|it| (it.prompt + it.thinking + it.answer) as u64).sum()
}

pub fn project(home: &Path, number: usize) -> PathBuf {
    home.join(format!("project-{}", number % PROJECTS))
}

/// The model's part.
pub fn answer(request: &Value) -> Option<Step> {
    let input = request["input"].as_array()?;
    let last = input.last()?;
    let prompt = last["content"][0]["text"].as_str().unwrap_or_default();
    let seed = prompt.strip_prefix("Task ").and_then(|rest| rest.split_once(':')?.0.parse().ok());
    Some(match seed.map(|seed| (seed, Sizes::of(seed))) {
        Some((seed, sizes)) => Step::say(prose(sizes.answer, 3 * seed)).thinking(prose(sizes.thinking, 3 * seed + 1)),
        None if prompt == DELEGATE => {
            Step::call("spawn_agent", r#"{"message":"Look around."}"#).and(Step::say("I have asked one."))
        }
        None if input.iter().rev().take(3).any(|item| item["name"] == "spawn_agent") => Step::call("wait_agent", "{}"),
        None => Step::say("Done."),
    })
}

pub async fn add(app: &App, home: &Path, numbers: Range<usize>) -> Outcome {
    let threads = stream::iter(numbers).map(|number| add_one(app, home, number));
    threads.buffer_unordered(THREADS_AT_ONCE).try_collect().await
}

async fn add_one(app: &App, home: &Path, number: usize) -> Outcome {
    let thread = app.open("thread/start", json!({"cwd": project(home, number)})).await?;
    for seed in seeds(number) {
        let sizes = Sizes::of(seed);
        let turn = app.turn(&thread, &format!("Task {seed}: {}", prose(sizes.prompt, 3 * seed + 2))).await?;
        ensure(turn.streamed == sizes.answer, "an answer is not the one that the model was to give")?;
    }
    if number.is_multiple_of(50) {
        delegate(app, &thread).await?;
    }
    if number.is_multiple_of(10) {
        app.call("thread/name/set", json!({"threadId": thread, "name": format!("Thread {number}")})).await?;
    }
    let last = if number % 9 == 8 { "thread/archive" } else { "thread/unsubscribe" };
    app.call(last, json!({"threadId": thread})).await.map(drop)
}

pub async fn delegate(app: &App, thread: &str) -> Outcome {
    app.turn(thread, DELEGATE).await?.did("collabAgentToolCall")
}
