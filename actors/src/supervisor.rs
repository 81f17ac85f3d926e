//! Starts threads, restarts each with a budget of its own, and quarantines one that keeps failing.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use rookery_protocol::{ThreadHealth, ThreadStatus};

use crate::{loaded::Loaded, services::Services, thread::ThreadActor};

/// The wait before each restart. The failure after the last, with no turn ended since the first, quarantines.
const BACKOFF_MS: [u64; 4] = [10, 50, 250, 1000];

pub struct Supervisor(pub Arc<Services>);

/// Give this thread an actor.
pub struct Start(pub Arc<Loaded>);

impl Actor for Supervisor {
    type Msg = Start;
    type State = HashMap<ActorId, Arc<Loaded>>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Start>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(HashMap::new())
    }

    async fn handle(
        &self,
        myself: ActorRef<Start>,
        Start(loaded): Start,
        threads: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let thread = ThreadActor { services: self.0.clone(), loaded: loaded.clone() };
        let (actor, _) = Actor::spawn_linked(None, thread, (), myself.get_cell()).await?;
        threads.insert(actor.get_id(), loaded);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Start>,
        event: SupervisionEvent,
        threads: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, failure) = match event {
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, None),
            SupervisionEvent::ActorFailed(actor, cause) => (actor, Some(cause.to_string())),
            _ => return Ok(()),
        };
        if let Some(loaded) = threads.remove(&actor.get_id()) {
            loaded.life.lock().actor = None;
            if let Some(wait) = failure.and_then(|cause| self.failed(&loaded, cause)) {
                myself.send_after(wait, || Start(loaded));
            }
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
            loaded.runner.lock().take();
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
