//! Starts threads, comparisons and MCP servers, and restarts each with a budget of its own.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use rookery_protocol::{ThreadHealth, ThreadStatus, rpc};

use crate::{
    comparison::{ComparisonActor, Live},
    loaded::Loaded,
    mcp::{self, ServerActor},
    services::Services,
    thread::ThreadActor,
};

/// The wait before each restart. The failure after the last, with no turn ended since the first, quarantines.
pub const BACKOFF_MS: [u64; 4] = [10, 50, 250, 1000];

pub struct Supervisor(pub Arc<Services>);

/// What to give an actor.
pub enum Start {
    Thread(Arc<Loaded>),
    /// With how often it has failed.
    Comparison(Arc<Live>, usize),
    McpServer(Arc<mcp::Server>, mcp::Life),
}

impl Actor for Supervisor {
    type Msg = Start;
    type State = HashMap<ActorId, Start>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Start>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(HashMap::new())
    }

    async fn handle(
        &self,
        myself: ActorRef<Start>,
        start: Start,
        children: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (services, me) = (self.0.clone(), myself.get_cell());
        let actor = match &start {
            Start::Thread(loaded) => {
                Actor::spawn_linked(None, ThreadActor { services, loaded: loaded.clone() }, (), me).await?.0.get_id()
            }
            Start::McpServer(server, life) => {
                let actor = ServerActor { services, server: server.clone(), life: *life };
                Actor::spawn_linked(None, actor, (), me).await?.0.get_id()
            }
            Start::Comparison(live, _) => {
                Actor::spawn_linked(None, ComparisonActor { services, live: live.clone() }, (), me).await?.0.get_id()
            }
        };
        children.insert(actor, start);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Start>,
        event: SupervisionEvent,
        children: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, failure) = match event {
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, None),
            SupervisionEvent::ActorFailed(actor, cause) => (actor, Some(cause.to_string())),
            _ => return Ok(()),
        };
        match (children.remove(&actor.get_id()), failure) {
            (Some(Start::Thread(loaded)), failure) => {
                loaded.life.lock().actor = None;
                if let Some(wait) = failure.and_then(|cause| self.failed(&loaded, cause)) {
                    myself.send_after(wait, || Start::Thread(loaded));
                }
            }
            (Some(Start::McpServer(server, life)), Some(cause)) => {
                if let Some((wait, life)) = server.crashed(life, cause) {
                    myself.send_after(wait, move || Start::McpServer(server, life));
                }
            }
            (Some(Start::Comparison(live, failures)), Some(cause)) => {
                tracing::error!(comparison = %live.id, cause, "a comparison failed");
                match BACKOFF_MS.get(failures) {
                    Some(wait) => drop(
                        myself.send_after(Duration::from_millis(*wait), move || Start::Comparison(live, failures + 1)),
                    ),
                    None => self
                        .0
                        .comparisons
                        .abandon(&live, &rpc::Error::internal(format!("the comparison keeps failing: {cause}"))),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Supervisor {
    /// Returns when to give the thread another actor, if ever.
    fn failed(&self, loaded: &Arc<Loaded>, cause: String) -> Option<Duration> {
        let turn = loaded.feed.lock().turn.map(tracing::field::display);
        tracing::error!(thread = %loaded.id(), turn, cause, "a thread failed");
        if let Some(reason) = loaded.quarantine() {
            loaded.end_run();
            loaded.feed.lock().give_up_turn(reason.message);
            return None;
        }
        let backoff = {
            let mut life = loaded.life.lock();
            let backoff = BACKOFF_MS.get(life.streak as usize);
            life.health = if backoff.is_some() { ThreadHealth::Restarting } else { ThreadHealth::Quarantined };
            life.last_failure = Some(cause);
            life.restarts += u32::from(backoff.is_some());
            life.streak += 1;
            backoff
        };
        self.0.restarts.fetch_add(u64::from(backoff.is_some()), Ordering::Relaxed);
        if let Some(reason) = loaded.quarantine() {
            loaded.feed.lock().set_status(&ThreadStatus::SystemError);
            self.0.turn_away(loaded, &reason);
        }
        // A quarantined thread gets a last actor, which only ends its turn.
        Some(Duration::from_millis(backoff.copied().unwrap_or_default()))
    }
}
