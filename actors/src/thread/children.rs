//! Starting and stopping a thread's children, and standing in for one that panics.

use ractor::ActorCell;
use rookery_domain::machine::Input;
use tokio::sync::oneshot;

use super::{Fault, Thread};
use crate::work::Job;

pub struct Child {
    actor: ActorCell,
    brake: Brake,
    /// The result to go on with if it panics, given the cause.
    fallback: Box<dyn FnOnce(String) -> Input + Send + Sync>,
}

pub(super) enum Brake {
    /// It changes nothing, so its result is not needed.
    Kill,
    /// It winds down and reports when this is dropped.
    Ask(#[expect(dead_code, reason = "held to be dropped")] oneshot::Sender<()>),
    Wait,
}

impl Thread {
    pub(super) async fn spawn(
        &mut self,
        job: impl Job,
        brake: Brake,
        fallback: impl FnOnce(String) -> Input + Send + Sync + 'static,
    ) -> Result<(), Fault> {
        let actor = self.me.spawn(job).await?;
        self.children.push(Child { actor, brake, fallback: Box::new(fallback) });
        Ok(())
    }

    pub(super) fn stop_children(&mut self) {
        for child in &mut self.children {
            if let Brake::Kill = std::mem::replace(&mut child.brake, Brake::Wait) {
                child.actor.kill();
            }
        }
    }

    pub(super) fn remove_child(&mut self, actor: &ActorCell) -> Option<Child> {
        self.children.extract_if(.., |child| child.actor.get_id() == actor.get_id()).next()
    }

    pub(super) fn child_failed(&mut self, actor: &ActorCell, cause: &str) -> Option<Input> {
        tracing::error!(thread = %self.me.loaded.id(), turn = self.turn_field(), cause, "a step failed");
        Some((self.remove_child(actor)?.fallback)(format!("A fault in Rookery cut this step off: {cause:.300}")))
    }
}
