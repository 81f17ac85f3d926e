//! The test kit: the real binary on a temporary home, a scripted model, and apps that speak plain JSON to it.
//!
//! Tests use JSON and not the wire types, so that they would notice a field that was renamed on both sides.

mod app;
mod pattern;
mod processes;
mod samples;
mod world;

use std::time::Duration;

pub use app::{App, Played, text};
pub use pattern::{assert_like, column, is_like};
pub use processes::{is_running, processes_where, send_signal, without_adoption, without_namespaces};
pub use rookery_scripted::{Fault, Step, script};
pub use samples::*;
pub use serde_json::{Value, json};
pub use world::{API_KEY, Ran, World};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn within_patience<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For what sends no event, such as a file that appears or a process that ends.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    within_patience(what, poll).await;
}

/// Outlasts the tick of the file system's clock, within which the host trusts no file's status.
pub async fn let_files_settle() {
    tokio::time::sleep(Duration::from_millis(25)).await;
}

pub fn make_fifo(path: &std::path::Path) {
    rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RWXU).unwrap();
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in: {text}");
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
