//! Ending a command early, so that its keeper puts protected paths back before anything outside the sandbox obeys them.
//!
//! Putting them back under a command that runs on would not do: it could change them again at once.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

use super::helper::changes;
use super::plan::{Baseline, Plan};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);

/// A running command's plan. It holds the baselines, so it must last until the keeper is done.
pub struct Post {
    plan: Plan,
    alive: watch::Receiver<()>,
    alarm: Notify,
    found: Mutex<Vec<PathBuf>>,
}

impl Post {
    /// Resolves when the command must end.
    pub async fn alarm(self: &Arc<Self>) {
        loop {
            tokio::select! {
                biased;
                () = self.alarm.notified() => return,
                () = tokio::time::sleep(BETWEEN_ROUNDS), if self.plan.runs_on => {
                    let post = self.clone();
                    let _ = spawn_blocking(move || post.inspect()).await;
                }
            }
        }
    }

    /// What it was ended for, which another command's keeper may have put back first.
    pub fn take_findings(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.found.lock())
    }

    /// Raises the alarm if a protected path has changed, and says whether it did. Blocks.
    fn inspect(&self) -> bool {
        let changed = changes(&self.plan);
        if changed.is_empty() {
            return false;
        }
        *self.found.lock() = changed.into_iter().map(|path| path.0).collect();
        self.alarm.notify_one();
        true
    }

    fn would_undo(&self, paths: &[PathBuf]) -> bool {
        let mut exact = self.plan.watched.iter().filter(|(_, baseline)| matches!(***baseline, Baseline::Exactly(_)));
        exact.any(|(watched, _)| paths.iter().any(|path| path.starts_with(&**watched)))
    }
}

/// Knows the running commands that could change a protected path.
#[derive(Default)]
pub struct Patrol(Mutex<Vec<Weak<Post>>>);

impl Patrol {
    /// `alive` closes when the command's keeper is done.
    pub fn add(&self, plan: Plan, alive: watch::Receiver<()>) -> Arc<Post> {
        let post = Arc::new(Post { plan, alive, alarm: Notify::new(), found: Mutex::default() });
        let mut posts = self.0.lock();
        posts.retain(|post| post.strong_count() > 0);
        posts.push(Arc::downgrade(&post));
        post
    }

    /// Resolves once each change that stands now is undone.
    pub async fn undo_changes(&self) -> std::io::Result<()> {
        let posts = self.posts();
        if !posts.is_empty() {
            outlast(spawn_blocking(move || posts.into_iter().filter(|post| post.inspect()).collect()).await?).await;
        }
        Ok(())
    }

    /// Resolves once no command is left that would undo a change to these real paths.
    pub async fn make_way_for(&self, paths: &[PathBuf]) {
        let posts: Vec<_> = self.posts().into_iter().filter(|post| post.would_undo(paths)).collect();
        posts.iter().for_each(|post| post.alarm.notify_one());
        outlast(posts).await;
    }

    fn posts(&self) -> Vec<Arc<Post>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

async fn outlast(posts: Vec<Arc<Post>>) {
    let lives: Vec<_> = posts.into_iter().map(|post| post.alive.clone()).collect();
    for mut alive in lives {
        let _ = alive.changed().await;
    }
}
