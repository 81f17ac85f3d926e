//! A decision's way out: onto the disk, then to clients, then into the world.

use std::sync::Arc;

use rookery_domain::{
    Ending, Event, OpenCall, Record, Seq,
    machine::{self, Decision, Effect, Facts, Input, Refusal},
};
use rookery_persistence::{History, Result};
use rookery_protocol::{ActiveFlag, ThreadStatus};

use super::{Fault, Thread};
use crate::{Peer, feed::Shown};

/// A decision that is durable, and that nobody has heard of.
#[must_use]
pub struct Committed {
    records: Arc<[Record]>,
    /// The earlier records whose content these show.
    referents: Vec<Arc<Record>>,
    effects: Vec<Effect>,
}

impl Thread {
    pub(super) fn decide(&self, input: Input) -> Result<Decision, Refusal> {
        self.with_facts(|facts| machine::decide(&self.state, input, facts))
    }

    pub(super) fn with_facts<T>(&self, use_them: impl FnOnce(&Facts) -> T) -> T {
        let (runner, caps) =
            (self.me.loaded.runner.lock().clone(), self.me.loaded.purses.lock().caps(self.me.loaded.id()));
        use_them(&Facts { caps, ..self.me.services.facts(runner.as_deref()) })
    }

    /// After an error, nothing has changed.
    pub(super) async fn commit(&mut self, decision: Decision) -> Result<Committed> {
        self.commit_on(None, decision).await
    }

    /// With a `base`, the decision's records follow that earlier point of the history.
    pub(super) async fn commit_on(&mut self, base: Option<(History, Seq)>, decision: Decision) -> Result<Committed> {
        let Decision { records, state, effects } = decision;
        let records = Arc::<[Record]>::from(records);
        // Before anything is awaited, so that no two threads spend a budget's last call.
        self.me.loaded.purses.lock().record(self.me.loaded.id(), state.meter);
        self.update_mark(state.is_busy()).await;
        let (referents, log) = (self.read_referents(&records).await?, &self.me.loaded.log);
        match base {
            Some(base) => drop(log.open(Some(base), records.clone(), &state).await?),
            None if records.is_empty() => {}
            None => log.append(records.clone(), &state).await?,
        }
        self.state = state;
        Ok(Committed { records, referents, effects })
    }

    async fn read_referents(&self, records: &[Record]) -> Result<Vec<Arc<Record>>> {
        let referents = records.iter().filter_map(|record| record.event.referent());
        let earlier: Vec<Seq> = referents.filter(|seq| *seq <= self.state.seq).collect();
        if earlier.is_empty() {
            return Ok(Vec::new());
        }
        let log = self.me.loaded.log.clone();
        let read = move || {
            let history = log.history()?;
            earlier.into_iter().filter_map(|seq| history.get(seq).transpose()).collect()
        };
        self.me.services.read(read).await
    }

    pub(super) async fn carry_out(&mut self, committed: Committed, requester: Option<&Arc<Peer>>) -> Result<(), Fault> {
        let Committed { records, referents, effects } = committed;
        self.drop_closed_terminals().await;
        let find = |seq| referents.iter().map(Arc::as_ref).chain(&*records).find(|record| record.seq == seq);
        self.publish(records.iter().map(|record| (record, record.event.referent().and_then(find))), requester);
        self.me.services.transcripts.extend(self.me.loaded.id(), &records);
        for record in &*records {
            self.observe(record);
            self.me.services.tally.count(&record.event);
            self.tell_agents_of(record);
        }
        for effect in effects {
            self.start_effect(effect).await?;
        }
        Ok(())
    }

    pub(super) fn publish<'a>(&self, records: impl Iterator<Item = Shown<'a>>, requester: Option<&Arc<Peer>>) {
        let status = self.status();
        let mut feed = self.me.loaded.feed.lock();
        feed.withdraw_settled(&self.state);
        feed.publish(records, &status, requester);
        feed.published = Some(self.state.seq);
        feed.turn = self.state.turn.as_ref().map(|turn| turn.id);
    }

    pub(super) fn status(&self) -> ThreadStatus {
        if self.me.loaded.quarantine().is_some() {
            return ThreadStatus::SystemError;
        }
        let Some(turn) = self.state.turn.as_ref().filter(|_| self.state.is_busy()) else { return ThreadStatus::Idle };
        let waits = self.state.approvals_awaited().next().is_some();
        let asks = turn.calls.iter().any(OpenCall::awaits_user);
        let flags = [waits.then_some(ActiveFlag::WaitingOnApproval), asks.then_some(ActiveFlag::WaitingOnUserInput)];
        ThreadStatus::Active { active_flags: flags.into_iter().flatten().collect() }
    }

    /// Logs what an operator looks for. No text of a user, a model or a command goes in.
    fn observe(&self, record: &Record) {
        let (thread, turn) = (self.me.loaded.id(), record.turn.map(tracing::field::display));
        match &record.event {
            Event::ModelFailed { error, will_retry } => {
                tracing::warn!(%thread, turn, kind = ?error.kind, will_retry, "a model call failed");
            }
            Event::TurnParked { .. } => tracing::info!(%thread, turn, "a turn is parked"),
            Event::TurnContinued { .. } => tracing::info!(%thread, turn, "a turn continues"),
            Event::TurnEnded { ending, started_at, .. } => {
                let ending = match ending {
                    Ending::Completed => "completed",
                    Ending::Interrupted => "interrupted",
                    Ending::Failed(_) => "failed",
                };
                tracing::info!(%thread, turn, ending, ms = record.at.saturating_sub(*started_at), "a turn ended");
                self.me.loaded.life.lock().streak = 0;
            }
            _ => {}
        }
    }
}
