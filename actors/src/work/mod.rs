//! A thread's children. Each is an actor that does one job, tells its thread how that went, and stops.

mod approval;
mod compaction;
mod consultation;
mod delegation;
mod lent;
mod mcp;
mod model;
mod terminal;
mod tool;

use std::{marker::PhantomData, sync::Arc};

pub use approval::{Assessing, PermissionPlanning};
pub use compaction::Compact;
pub use consultation::{ClientCall, Inquiring};
pub use delegation::Delegating;
pub use lent::{LookingUp, lent_at};
pub use mcp::{Borrowing, McpCall};
pub use model::ModelCall;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef};
use rookery_domain::machine::Input;
use rookery_protocol::ChildKind;
pub use terminal::{Order, Terminal, Visiting};
pub use tool::{Checkpointing, CommandRun, ImageViewing, PatchPlanning, PatchRun};

use crate::{loaded::Loaded, services::Services, thread::Message};

pub trait Job: Send + 'static {
    fn run(self, parent: &Parent) -> impl Future<Output = Input> + Send;
}

/// The thread that a job works for.
#[derive(Clone)]
pub struct Parent {
    pub services: Arc<Services>,
    pub loaded: Arc<Loaded>,
    pub actor: ActorRef<Message>,
}

struct Worker<J>(Parent, PhantomData<fn(J)>);

impl<J: Job> Actor for Worker<J> {
    type Msg = J;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<J>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, myself: ActorRef<J>, job: J, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let result = job.run(&self.0).await;
        let _ = self.0.actor.send_message(Message::Result(result, None));
        myself.stop(None);
        Ok(())
    }
}

impl Parent {
    pub async fn spawn<J: Job>(&self, job: J) -> Result<ActorCell, ActorProcessingErr> {
        let worker = Worker(self.clone(), PhantomData);
        let (actor, _) = Actor::spawn_linked(None, worker, (), self.actor.get_cell()).await?;
        actor.send_message(job).map_err(|_| "a new actor took no message")?;
        Ok(actor.get_cell())
    }
}

pub fn kind(actor: ActorCell) -> Option<ChildKind> {
    let kinds = [
        (actor.is_message_type_of::<ModelCall>(), ChildKind::ModelCall),
        (actor.is_message_type_of::<Compact>(), ChildKind::ModelCall),
        (actor.is_message_type_of::<Assessing>(), ChildKind::ModelCall),
        (actor.is_message_type_of::<PermissionPlanning>(), ChildKind::Tool),
        (actor.is_message_type_of::<CommandRun>(), ChildKind::Command),
        (actor.is_message_type_of::<Terminal>(), ChildKind::Terminal),
        (actor.is_message_type_of::<Visiting>(), ChildKind::Tool),
        (actor.is_message_type_of::<PatchPlanning>(), ChildKind::Patch),
        (actor.is_message_type_of::<PatchRun>(), ChildKind::Patch),
        (actor.is_message_type_of::<Checkpointing>(), ChildKind::Checkpoint),
        (actor.is_message_type_of::<Delegating>(), ChildKind::Delegation),
        (actor.is_message_type_of::<LookingUp>(), ChildKind::Tool),
        (actor.is_message_type_of::<Borrowing>(), ChildKind::Tool),
        (actor.is_message_type_of::<McpCall>(), ChildKind::Tool),
        (actor.is_message_type_of::<ClientCall>(), ChildKind::Tool),
        (actor.is_message_type_of::<Inquiring>(), ChildKind::Tool),
        (actor.is_message_type_of::<ImageViewing>(), ChildKind::Tool),
    ];
    kinds.into_iter().find_map(|(is_it, kind)| is_it?.then_some(kind))
}
