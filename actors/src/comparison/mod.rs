//! Comparisons. Each has a log and, while it has something to do, an actor with a child for each variant at work.

mod actor;
mod check;
mod start;
mod variant;
mod verdicts;

use std::{collections::VecDeque, sync::Arc};

pub use actor::{ComparisonActor, Message};
use dashmap::DashMap;
use parking_lot::Mutex;
use ractor::ActorRef;
use rookery_config::Config;
use rookery_domain::{
    ComparisonId, Event, Seq, ThreadId,
    comparison::{Stage, State, id_of},
    wire,
};
use rookery_persistence::{Direction, Error, Log, Result, Store};
use rookery_protocol::{Comparison, ComparisonNode, rpc};
pub use start::Compare;

use crate::{Peer, Reply, services::Services, supervisor::Start};

pub enum ComparisonCommand {
    /// Runs what is left to run, for this client.
    Run(Arc<Peer>, Arc<Config>),
    /// Its parent was resumed.
    Continue(ThreadId, Arc<Config>),
    Read,
    Cancel,
    Check(Option<String>, Arc<Peer>, Arc<Config>),
    Diff {
        label: String,
        undone: bool,
    },
    Promote(String),
    Discard(Option<String>),
}

#[derive(Default)]
pub struct Comparisons(DashMap<ComparisonId, Arc<Live>>);

/// What a comparison keeps across the restarts of its actor.
pub struct Live {
    pub id: ComparisonId,
    requests: Mutex<VecDeque<(ComparisonCommand, Reply)>>,
    /// Whose environment, providers and keys it runs with.
    config: Mutex<Option<Arc<Config>>>,
    actor: Mutex<Option<ActorRef<Message>>>,
}

impl Comparisons {
    pub fn is_live(&self, id: ComparisonId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn nodes(&self) -> Vec<ComparisonNode> {
        let node = |live: &Live| ComparisonNode {
            comparison_id: live.id,
            variants_at_work: live.actor.lock().as_ref().map_or(0, |actor| actor.get_children().len()),
        };
        self.0.iter().map(|live| node(&live)).collect()
    }

    /// Forgets one that has no actor, and refuses its requests. The next request loads it again.
    pub fn abandon(&self, live: &Live, reason: &rpc::Error) {
        self.0.remove(&live.id);
        live.requests.lock().drain(..).for_each(|(_, reply)| reply.fail(reason));
    }

    fn unload_if_unused(&self, id: ComparisonId) -> bool {
        self.0.remove_if(&id, |_, live| live.requests.lock().is_empty()).is_some()
    }
}

impl Services {
    pub fn submit_to_comparison(&self, id: ComparisonId, command: ComparisonCommand, reply: Reply) {
        let live = self.comparisons.0.entry(id).or_insert_with(|| {
            let live =
                Arc::new(Live { id, requests: Mutex::default(), config: Mutex::default(), actor: Mutex::default() });
            self.supervise(Start::Comparison(live.clone(), 0));
            live
        });
        live.requests.lock().push_back((command, reply));
        // An actor that is not running yet looks at its requests when it starts.
        let _ = live.actor.lock().as_ref().map(|actor| actor.send_message(Message::Wake));
    }

    pub fn continue_comparison(&self, id: ComparisonId, parent: ThreadId, config: Arc<Config>) {
        self.submit_to_comparison(id, ComparisonCommand::Continue(parent, config), Reply::internal().0);
    }
}

/// The comparison whose log has this id. Blocks.
pub fn read(store: &Store, stream: ThreadId) -> Result<State> {
    let (history, id) = (Log::stored(store, stream).history()?, id_of(stream));
    let mut state = None;
    for record in history.between(Seq(0), history.last()) {
        let record = record?;
        match &record.event {
            Event::Comparison(event) => State::fold(&mut state, id, record.at, event),
            Event::Opened { .. } => {}
            _ => break,
        }
    }
    state.ok_or(Error::NoThread(stream))
}

/// With a note on each variant that has had a turn since it was judged. Blocks.
pub fn describe(store: &Store, state: &State) -> Comparison {
    let mut described = wire::comparison(state);
    for (shown, variant) in
        described.variants.iter_mut().zip(&state.variants).filter(|(_, it)| it.stage == Stage::Finished)
    {
        let (Some(work), Ok(history)) = (&variant.work, Log::stored(store, shown.thread_id).history()) else {
            continue;
        };
        let mut later = history.scan(history.last(), Direction::Backward).flatten().take_while(|it| it.seq > work.seq);
        if later.any(|record| record.turn.is_some()) {
            shown.notes.push(
                "It has had a turn since it was judged, so its result may be out of date: check it again.".into(),
            );
        }
    }
    described
}
