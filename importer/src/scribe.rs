//! Writes turns as the records that Rookery would have logged. A commit holds only whole turns, so a crash never
//! leaves one that could be continued.

use std::{mem, sync::Arc};

use rookery_domain::{
    BYTES_PER_TOKEN, Event, ItemId, Millis, Outcome, Output, Record, Seq, Sieve, Spend, Text, ThreadState, TurnId,
    UserMessage, machine::Decision,
};
use rookery_persistence::{History, Log, Result};
use tokio::runtime::Handle;

use crate::{
    calls::Exchange,
    turns::{Step, Turn},
};

/// Small enough that the commits of running agents barely wait.
const RECORDS_PER_COMMIT: usize = 256;
const BYTES_PER_COMMIT: usize = 1 << 20;
/// How much of the user's own messages a compaction keeps.
const KEPT_BYTES: usize = 64 << 10;

/// Where the first records go.
pub enum Place {
    AtEnd,
    /// In a new segment, on this base.
    Opening(Option<(History, Seq)>),
}

pub struct Scribe {
    log: Log,
    place: Place,
    state: ThreadState,
    sieve: Sieve,
    /// About how many tokens the model would be sent. Codex's count is of another history.
    context: u64,
    at: Millis,
    turn: Option<TurnId>,
    unwritten: Vec<Record>,
    unwritten_bytes: usize,
}

impl Scribe {
    pub fn new(log: Log, place: Place, opening: Decision) -> Result<Self> {
        let mut sieve = Sieve::default();
        let own = matches!(place, Place::AtEnd).then(|| log.history()).transpose()?;
        let earlier = match &place {
            Place::Opening(base) => base.as_ref().map(|(history, last)| (history, *last)),
            Place::AtEnd => own.as_ref().map(|history| (history, history.last())),
        };
        for record in earlier.into_iter().flat_map(|(history, last)| history.between(Seq(0), last)) {
            sieve.push(&*record?);
        }
        let Decision { records, state, .. } = opening;
        records.iter().for_each(|record| sieve.push(record));
        let (context, at) = (state.context, state.at);
        Ok(Self { log, place, state, sieve, context, at, turn: None, unwritten: records, unwritten_bytes: 0 })
    }

    pub fn write(&mut self, turn: Turn) -> Result<()> {
        let Turn { id, started_at, ended_at, ending, steps, spend, bytes, .. } = turn;
        (self.turn, self.at) = (Some(id), started_at);
        self.emit(Event::TurnStarted { output_schema: None });
        for (at, step) in steps {
            self.at = at;
            match step {
                Step::User(parts) => {
                    self.emit(Event::UserSaid(Arc::new(UserMessage {
                        id: ItemId::generate(),
                        client_id: None,
                        parts,
                    })));
                }
                Step::Aside(injection) => {
                    self.emit(Event::Injected([injection].into()));
                }
                Step::Response(outputs, calls) => self.response(outputs, calls),
                Step::Compacted(summary) => self.compaction(summary),
            }
        }
        self.at = ended_at;
        if let Some(spend) = spend {
            self.emit(Event::Spent(Spend { context: self.context, ..spend }));
        }
        self.emit(Event::Estimated(self.context));
        let answer = self.state.turn.as_ref().and_then(|turn| turn.answer);
        self.emit(Event::TurnEnded { ending, started_at, answer });
        self.turn = None;
        self.unwritten_bytes += bytes;
        if self.unwritten.len() >= RECORDS_PER_COMMIT || self.unwritten_bytes >= BYTES_PER_COMMIT {
            self.commit()?;
        }
        Ok(())
    }

    fn response(&mut self, outputs: Vec<Output>, calls: Vec<Exchange>) {
        let started_at = self.at;
        for output in outputs {
            let (bytes, event) = match output {
                Output::Message(message) => (message.text.len(), Event::AgentSaid { message, started_at }),
                Output::Reasoning(reasoning) => (0, Event::AgentThought { reasoning, started_at }),
                Output::Call(call) => (call.input.len(), Event::ToolCalled(Arc::new(call))),
                Output::Search(search) => (0, Event::Searched(search)),
            };
            self.context += (bytes / BYTES_PER_TOKEN) as u64;
            self.emit(event);
        }
        self.emit(Event::ModelFinished(None));
        for Exchange { call, action, outcome, .. } in calls {
            let planned = Some(self.emit(Event::ToolPlanned { item: call.id, action: Arc::new(action) }));
            self.emit(Event::ToolFinished { item: call.id, planned, outcome: outcome.unwrap_or(Outcome::Unknown) });
        }
    }

    fn compaction(&mut self, summary: Text) {
        let (item, tokens) = (ItemId::generate(), ((summary.len() + KEPT_BYTES) / BYTES_PER_TOKEN) as u64);
        let through = self.emit(Event::CompactionStarted { item, overflowed: false });
        let result = Some(Box::new(self.sieve.clone().finish(through, summary, KEPT_BYTES)));
        self.emit(Event::CompactionEnded { item, result });
        self.context = self.context.min(tokens);
        self.emit(Event::Estimated(self.context));
    }

    pub fn emit(&mut self, event: Event) -> Seq {
        self.context += event.uncounted_tokens();
        let record = Record { seq: self.state.seq.next(), at: self.at, turn: self.turn, event };
        self.state.apply(&record);
        self.sieve.push(&record);
        self.unwritten.push(record);
        self.state.seq
    }

    pub fn commit(&mut self) -> Result<()> {
        let records = Arc::<[Record]>::from(mem::take(&mut self.unwritten));
        self.unwritten_bytes = 0;
        Handle::current().block_on(async {
            match mem::replace(&mut self.place, Place::AtEnd) {
                Place::Opening(base) => self.log.open(base, records, &self.state).await.map(drop),
                Place::AtEnd if records.is_empty() => Ok(()),
                Place::AtEnd => self.log.append(records, &self.state).await,
            }
        })
    }
}
