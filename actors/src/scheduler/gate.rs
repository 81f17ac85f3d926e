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
use rookery_providers::Allowance;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout_at},
};

use super::pacer::Pacer;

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

struct State {
    pacer: Pacer,
    /// The line whose turn it is comes first.
    lines: VecDeque<(Line, VecDeque<oneshot::Sender<Ticket>>)>,
    has_usher: bool,
    allowance: Option<(SystemTime, Allowance)>,
}

/// One call that was let through. It tells the gate how that went.
pub struct Ticket {
    gate: Arc<Gate>,
    sent: Instant,
    is_answered: bool,
}

impl Gate {
    pub fn new(provider: String) -> Self {
        let state =
            State { pacer: Pacer::new(Instant::now()), lines: VecDeque::new(), has_usher: false, allowance: None };
        Self { provider, state: Mutex::new(state), changed: Notify::new(), streaming: AtomicUsize::new(0) }
    }

    /// Dropping the receiver gives up the place in the line.
    pub fn enter(self: &Arc<Self>, line: Line) -> Result<Ticket, oneshot::Receiver<Ticket>> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.lines.is_empty() && state.pacer.admit(now, 1).is_ok() {
            return Ok(self.ticket(now));
        }
        let (sender, receiver) = oneshot::channel();
        match state.lines.iter_mut().find(|(known, _)| *known == line) {
            Some((_, calls)) => calls.push_back(sender),
            None => state.lines.push_back((line, [sender].into())),
        }
        if !std::mem::replace(&mut state.has_usher, true) {
            tokio::spawn(self.clone().usher());
        }
        Err(receiver)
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
            while calls.pop_front_if(|call| call.is_closed()).is_some() {}
            !calls.is_empty()
        });
        *has_usher = !lines.is_empty();
        let waiting = lines.iter().map(|(_, calls)| calls.len()).sum();
        let (_, calls) = lines.front_mut().ok_or(None)?;
        pacer.admit(now, waiting)?;
        let call = calls.pop_front().ok_or(None)?;
        lines.rotate_left(1);
        Ok((call, self.ticket(now)))
    }

    fn ticket(self: &Arc<Self>, sent: Instant) -> Ticket {
        self.streaming.fetch_add(1, Ordering::Relaxed);
        Ticket { gate: self.clone(), sent, is_answered: false }
    }

    pub fn is_limited(&self) -> bool {
        self.state.lock().pacer.is_limited(Instant::now())
    }

    /// The calls under way, and those that wait.
    pub fn load(&self) -> (usize, usize) {
        let waiting = self.state.lock().lines.iter().flat_map(|(_, calls)| calls).filter(|it| !it.is_closed()).count();
        (self.streaming.load(Ordering::Relaxed), waiting)
    }

    /// The provider's last word on its limits, and when it came.
    pub fn allowance(&self) -> Option<(SystemTime, Allowance)> {
        self.state.lock().allowance
    }
}

impl Ticket {
    pub fn heard(&self, allowance: Allowance) {
        let mut state = self.gate.state.lock();
        state.pacer.heard(&allowance, self.sent, Instant::now());
        state.allowance = Some((SystemTime::now(), allowance));
    }

    pub fn accepted(&mut self) {
        self.answer(|pacer, sent| pacer.accepted(sent, Instant::now()));
    }

    pub fn rate_limited(&mut self, retry_after: Option<Duration>) {
        self.answer(|pacer, sent| pacer.refused(retry_after, sent, Instant::now()));
    }

    fn answer(&mut self, tell: impl FnOnce(&mut Pacer, Instant)) {
        self.is_answered = true;
        tell(&mut self.gate.state.lock().pacer, self.sent);
        self.gate.changed.notify_one();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.gate.streaming.fetch_sub(1, Ordering::Relaxed);
        if !self.is_answered {
            self.answer(|pacer, sent| _ = pacer.forget(sent));
        }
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
            gate.enter(line(1, Urgency::Background)).map_or_else(|place| crowd.push(place), |it| tickets.push(it));
        }
        let people = [line(1, Urgency::Opening), line(2, Urgency::Background)].map(|it| gate.enter(it).err().unwrap());
        tickets.clear();
        for person in people {
            tickets.push(person.await.unwrap());
        }
        assert!(gate.load().1 > 90, "{:?}", gate.load());
        crowd.clear();
        assert_eq!(gate.load(), (2, 0));
    }
}
