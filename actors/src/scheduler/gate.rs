//! The queue of calls to one provider under one key. Its lines take turns, so that none starves another.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rookery_protocol::RateLimitSnapshot;
use rookery_providers::Allowance;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, oneshot},
    time::{Instant, timeout_at},
};

use super::{
    pacer::{LONGEST_WAIT, Pacer},
    report,
};

/// Calls of one line go in the order in which they came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    /// Tells one connection from another.
    pub client: usize,
    pub urgency: Urgency,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A person has just spoken.
    Opening,
    Later,
    /// A sub-agent's or a variant's.
    Background,
}

pub struct Gate {
    pub provider: String,
    state: Mutex<State>,
    changed: Notify,
    streaming: AtomicUsize,
}

/// With its model.
type Waiting = (oneshot::Sender<Ticket>, Arc<str>);

struct State {
    pacer: Pacer,
    /// The line whose turn it is comes first.
    lines: VecDeque<(Line, VecDeque<Waiting>)>,
    /// The model that was last refused, and how often since it was last served.
    refused: Option<(Arc<str>, u32)>,
    has_usher: bool,
    allowance: Option<(SystemTime, Allowance)>,
}

/// One call that was let through. It tells the gate how that went.
pub struct Ticket {
    gate: Arc<Gate>,
    sent: Instant,
    model: Arc<str>,
    stage: Stage,
    pub socket: Option<OwnedSemaphorePermit>,
}

#[derive(PartialEq)]
enum Stage {
    Sent,
    Streaming,
    Refused,
}

impl Gate {
    pub fn new(provider: String) -> Self {
        let state = State {
            pacer: Pacer::new(Instant::now()),
            lines: VecDeque::new(),
            refused: None,
            has_usher: false,
            allowance: None,
        };
        Self { provider, state: Mutex::new(state), changed: Notify::new(), streaming: AtomicUsize::new(0) }
    }

    /// Dropping the future gives up the place in the line.
    pub fn enter(self: &Arc<Self>, line: Line, model: &str) -> Result<Ticket, impl Future<Output = Ticket> + use<>> {
        let (mut state, now, model) = (self.state.lock(), Instant::now(), Arc::<str>::from(model));
        if state.lines.is_empty() && state.pacer.admit(now, 1).is_ok() {
            return Ok(self.ticket(now, model));
        }
        let (sender, receiver) = oneshot::channel();
        match state.lines.iter_mut().find(|(known, _)| *known == line) {
            Some((_, calls)) => calls.push_back((sender, model)),
            None => state.lines.push_back((line, [(sender, model)].into())),
        }
        if !std::mem::replace(&mut state.has_usher, true) {
            tokio::spawn(self.clone().usher());
        }
        Err(async {
            match receiver.await {
                Ok(ticket) => ticket,
                // The usher goes only with the runtime.
                Err(_) => std::future::pending().await,
            }
        })
    }

    /// Runs for as long as calls wait.
    async fn usher(self: Arc<Self>) {
        loop {
            match self.next() {
                // Outside the lock, since a ticket that nobody takes tells the gate.
                Ok((call, ticket)) => drop(call.send(ticket)),
                Err(Some(time)) => drop(timeout_at(time, self.changed.notified()).await),
                Err(None) => return,
            }
        }
    }

    fn next(self: &Arc<Self>) -> Result<(oneshot::Sender<Ticket>, Ticket), Option<Instant>> {
        let (State { pacer, lines, has_usher, .. }, now) = (&mut *self.state.lock(), Instant::now());
        lines.retain_mut(|(_, calls)| {
            while calls.pop_front_if(|(call, _)| call.is_closed()).is_some() {}
            !calls.is_empty()
        });
        *has_usher = !lines.is_empty();
        let waiting = lines.iter().map(|(_, calls)| calls.len()).sum();
        let (_, calls) = lines.front_mut().ok_or(None)?;
        pacer.admit(now, waiting)?;
        let (call, model) = calls.pop_front().ok_or(None)?;
        lines.rotate_left(1);
        Ok((call, self.ticket(now, model)))
    }

    fn ticket(self: &Arc<Self>, sent: Instant, model: Arc<str>) -> Ticket {
        self.streaming.fetch_add(1, Ordering::Relaxed);
        Ticket { gate: self.clone(), sent, model, stage: Stage::Sent, socket: None }
    }

    /// If the provider's limit holds calls back, for how long it will at least.
    pub fn holdup(&self) -> Option<Duration> {
        self.state.lock().pacer.holdup(Instant::now())
    }

    pub fn is_stuck_on_other_than(&self, model: &str) -> bool {
        let state = self.state.lock();
        let is_long = || state.pacer.holdup(Instant::now()).is_some_and(|wait| wait > LONGEST_WAIT);
        state.refused.as_ref().is_some_and(|(other, times)| **other != *model && (*times > 1 || is_long()))
    }

    /// The calls under way, and those that wait.
    pub fn load(&self) -> (usize, usize) {
        let waiting =
            self.state.lock().lines.iter().flat_map(|(_, calls)| calls).filter(|(call, _)| !call.is_closed()).count();
        (self.streaming.load(Ordering::Relaxed), waiting)
    }

    /// The provider's last word on its limits, and when it came.
    pub fn allowance(&self) -> Option<(SystemTime, Allowance)> {
        self.state.lock().allowance
    }
}

impl Ticket {
    /// Returns it as clients see it.
    pub fn heard(&self, allowance: Allowance) -> RateLimitSnapshot {
        let mut state = self.gate.state.lock();
        state.pacer.heard(&allowance, self.sent, Instant::now());
        state.allowance = Some((SystemTime::now(), allowance));
        report::snapshot(&self.gate.provider, state.allowance)
    }

    pub fn accepted(&mut self) {
        let mut state = self.gate.state.lock();
        state.pacer.accepted(self.sent, Instant::now());
        state.refused.take_if(|(model, _)| *model == self.model);
        self.stage = Stage::Streaming;
        self.gate.changed.notify_one();
    }

    pub fn rate_limited(&mut self, retry_after: Option<Duration>) {
        let mut state = self.gate.state.lock();
        if state.pacer.refused(retry_after, self.stage == Stage::Streaming, self.sent, Instant::now()) {
            let earlier = state.refused.take().filter(|(model, _)| *model == self.model).map_or(0, |(_, times)| times);
            state.refused = Some((self.model.clone(), earlier + 1));
        }
        self.stage = Stage::Refused;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.gate.streaming.fetch_sub(1, Ordering::Relaxed);
        let mut state = self.gate.state.lock();
        let has_crowd = !state.lines.is_empty();
        match self.stage {
            Stage::Sent => drop(state.pacer.forget(self.sent)),
            Stage::Streaming => state.pacer.ended(has_crowd, Instant::now()),
            Stage::Refused => {}
        }
        self.gate.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_persons_call_passes_a_hundred_others_that_wait() {
        let gate = Arc::new(Gate::new("provider".into()));
        let line = |client, urgency| Line { client, urgency };
        let (mut tickets, mut crowd) = (Vec::new(), Vec::new());
        for _ in 0..100 {
            gate.enter(line(1, Urgency::Background), "model")
                .map_or_else(|place| crowd.push(place), |it| tickets.push(it));
        }
        let people =
            [line(1, Urgency::Opening), line(2, Urgency::Background)].map(|it| gate.enter(it, "model").err().unwrap());
        tickets.clear();
        for person in people {
            tickets.push(person.await);
        }
        assert!(gate.load().1 > 90, "{:?}", gate.load());
        crowd.clear();
        assert_eq!(gate.load(), (2, 0));
    }
}
