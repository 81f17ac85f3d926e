//! When the next call may go to one provider under one key. This is pure: the time comes in as an argument.
//!
//! Five rules hold a call back:
//! - the one wait that all calls share after a refusal;
//! - a limit on calls that have had no answer yet, which grows with each yes, so that a crowd meets few refusals;
//! - a limit on open [streams](super::streams), if those are what it counts;
//! - what the provider's headers say is left;
//! - a pace, learnt from refusals where the headers do not explain them, which is now and then tried faster.

use std::{collections::VecDeque, time::Duration};

use rookery_providers::{Allowance, Window};
use tokio::time::Instant;

use super::streams::Streams;

/// Refusals come quickly, so a call that has had no answer for this long counts as taken.
const PRESUMED_TAKEN: Duration = Duration::from_millis(500);
/// Only recent calls say how many the provider takes at once.
const RECENT: Duration = Duration::from_secs(5);
const REMEMBERED_CALLS: usize = 4096;
/// Fewer calls than this need no pace, since the shared wait is enough for them.
const CROWD: usize = 5;
const FIRST_WAIT: Duration = Duration::from_secs(1);
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A window that takes longer to reset most likely refills bit by bit.
const SHORT_RESET: Duration = Duration::from_secs(5);

pub struct Pacer {
    /// The end of the shared wait.
    resumes: Instant,
    /// Refusals of calls that were sent before this are no news.
    last_refusal: Option<Instant>,
    refusals_in_a_row: u32,
    /// The same, but reset only when a call ends well: a stream that has begun may still bring a refusal.
    refusals_since_success: u32,
    /// The provider named no wait, so the end of a stream may end it.
    is_guessing: bool,
    streams: Streams,
    /// When the calls were sent that have had no answer, oldest first.
    unanswered: VecDeque<Instant>,
    /// About when the provider got each call that it took, oldest first.
    taken: VecDeque<Instant>,
    /// The limit on unanswered calls grows with those taken since.
    ramp_start: Instant,
    credit: Option<Credit>,
    pace: Option<Pace>,
}

/// What the headers say is left.
struct Credit {
    heard: Instant,
    remaining: usize,
    renews: Instant,
    renews_to: usize,
}

/// At most `burst` calls in any `period`.
#[derive(Clone, Copy)]
struct Pace {
    burst: usize,
    period: Duration,
    /// Calls taken since the period was set.
    taken: usize,
    /// The last period that worked, while a shorter one is on trial.
    fallback: Option<Duration>,
    /// What a trial multiplies the period by.
    step: f64,
    next_trial: Instant,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        let (unanswered, taken) = <_>::default();
        Self {
            resumes: now,
            last_refusal: None,
            refusals_in_a_row: 0,
            refusals_since_success: 0,
            is_guessing: false,
            streams: Streams::default(),
            unanswered,
            taken,
            ramp_start: now,
            credit: None,
            pace: None,
        }
    }

    /// Counts a call as sent now, or says when to ask again at the latest. `waiting` calls want to go, this one too.
    pub fn admit(&mut self, now: Instant, waiting: usize) -> Result<(), Instant> {
        while let Some(sent) = self.unanswered.pop_front_if(|sent| *sent + PRESUMED_TAKEN <= now) {
            self.credit.iter_mut().for_each(|credit| credit.remaining = credit.remaining.saturating_sub(1));
            self.take(sent, now);
        }
        if now < self.resumes {
            return Err(self.resumes);
        }
        if self.unanswered.is_empty() && self.taken_since(self.resumes) == 0 && waiting < CROWD {
            self.pace.take_if(|pace| pace.taken == 0 && pace.fallback.is_none());
        }
        if let Some(spent) = self.credit.take_if(|credit| credit.renews <= now).filter(|credit| credit.renews_to > 0) {
            self.credit = Some(Credit { heard: now, remaining: spent.renews_to, renews: now + RECENT, renews_to: 0 });
        }
        let next_answer = self.unanswered.front().map(|sent| *sent + PRESUMED_TAKEN);
        if !self.streams.has_room(self.unanswered.len()) {
            return Err(next_answer.unwrap_or(now + LONGEST_WAIT));
        }
        match &self.credit {
            Some(credit) if self.unanswered.len() >= credit.remaining => {
                return Err(next_answer.map_or(credit.renews, |answer| answer.min(credit.renews)));
            }
            Some(_) if self.pace.is_none() => {}
            _ => next_answer.filter(|_| self.unanswered.len() >= self.unanswered_limit(now)).map_or(Ok(()), Err)?,
        }
        if let Some(pace) = self.pace {
            let Some(back) = pace.burst.checked_sub(self.unanswered.len()).filter(|back| *back > 0) else {
                return Err(next_answer.unwrap_or(now));
            };
            let free = self.taken.len().checked_sub(back).map(|oldest| self.taken[oldest] + pace.period);
            free.filter(|free| *free > now).map_or(Ok(()), Err)?;
        }
        self.unanswered.push_back(now);
        Ok(())
    }

    /// For how long at least the provider's limit holds calls back. Waiting only for answers does not count.
    pub fn holdup(&self, now: Instant) -> Option<Duration> {
        let spent = self.credit.as_ref().filter(|credit| credit.remaining == 0).map(|credit| credit.renews);
        let wait = spent.map_or(self.resumes, |renews| renews.max(self.resumes)).saturating_duration_since(now);
        (!wait.is_zero() || self.pace.is_some() || self.streams.is_limited()).then_some(wait)
    }

    pub fn heard(&mut self, allowance: &Allowance, sent: Instant, now: Instant) {
        if let Some(Window { limit, remaining, resets_in }) = allowance.requests {
            let (reset, limit) = (resets_in.unwrap_or(FIRST_WAIT), limit.unwrap_or(1).clamp(1, u32::MAX.into()) as u32);
            let (wait, renews_to) =
                if reset > SHORT_RESET { ((reset / limit).min(LONGEST_WAIT), 1) } else { (reset, limit as usize) };
            let renews_to = renews_to.max(remaining as usize);
            // Answers to calls that overlapped may come in any order, and the lowest count is the latest.
            if self.credit.as_ref().is_none_or(|known| known.heard <= sent || remaining as usize <= known.remaining) {
                self.credit = Some(Credit { heard: now, remaining: remaining as usize, renews: now + wait, renews_to });
            }
        }
        if let Some(Window { limit: Some(limit), remaining, resets_in: Some(reset) }) = allowance.tokens
            && remaining <= limit / 100
        {
            self.resumes = self.resumes.max(now + reset.min(SHORT_RESET));
        }
    }

    pub fn accepted(&mut self, sent: Instant, now: Instant) {
        if self.last_refusal.is_none_or(|refusal| refusal < sent) {
            self.refusals_in_a_row = 0;
        }
        self.streams.opened();
        if self.forget(sent) {
            // The provider had it by now at the latest. A slow answer must not stretch the period much.
            self.take(now.min(sent + self.pace.map_or(FIRST_WAIT, |pace| pace.period) / 4), now);
        }
    }

    /// A call that was accepted has ended, and not by a refusal.
    pub fn ended(&mut self, has_crowd: bool, now: Instant) {
        if self.is_guessing && self.streams.is_limited() {
            self.resumes = self.resumes.min(now);
        }
        self.refusals_since_success = 0;
        self.streams.closed(has_crowd);
    }

    /// Returns whether that is news.
    pub fn refused(&mut self, retry_after: Option<Duration>, in_stream: bool, sent: Instant, now: Instant) -> bool {
        self.forget(sent);
        if in_stream {
            self.streams.closed(true);
            self.refusals_in_a_row = self.refusals_since_success;
        }
        let is_news = self.last_refusal.is_none_or(|refusal| refusal < sent);
        let backoff = FIRST_WAIT.saturating_mul(2u32.saturating_pow(self.refusals_in_a_row)).min(LONGEST_WAIT);
        // A provider that keeps refusing after the waits that it names is not asked ever faster.
        let floor = if self.refusals_in_a_row == 0 { Duration::ZERO } else { backoff / 64 };
        let wait = retry_after.map_or(backoff, |wait| wait.max(floor));
        if is_news {
            if self.credit.as_ref().is_none_or(|credit| credit.remaining > 0) {
                let is_about_streams = !in_stream && self.streams.refused(self.refusals_in_a_row > 0);
                self.pace = if is_about_streams { None } else { self.slower_pace(wait, now) };
            }
            (self.refusals_since_success, self.is_guessing) = (self.refusals_since_success + 1, retry_after.is_none());
            (self.last_refusal, self.refusals_in_a_row) = (Some(now), self.refusals_in_a_row + 1);
        }
        if is_news || retry_after.is_some() {
            self.resumes = self.resumes.max(now + wait);
            self.ramp_start = self.resumes;
        }
        is_news
    }

    /// For a call that failed in another way, or was given up. Returns whether it was still unanswered.
    pub fn forget(&mut self, sent: Instant) -> bool {
        self.unanswered.binary_search(&sent).ok().and_then(|position| self.unanswered.remove(position)).is_some()
    }

    fn slower_pace(&self, wait: Duration, now: Instant) -> Option<Pace> {
        let fresh = |burst, period| Pace { burst, period, taken: 0, fallback: None, step: 0.25, next_trial: now };
        let Some(pace) = self.pace else {
            let burst = self.taken_since(now.checked_sub(wait).unwrap_or(self.resumes));
            return (burst > 0).then(|| fresh(burst, wait));
        };
        // Each failed trial costs a wait, so they grow rarer and more careful.
        let next_trial = now + wait.max(FIRST_WAIT).mul_f64(6.0 / (1.0 - pace.step));
        if let Some(period) = pace.fallback {
            return Some(Pace {
                period,
                taken: 0,
                fallback: None,
                step: pace.step.sqrt().min(0.9),
                next_trial,
                ..pace
            });
        }
        // The rate that the provider has kept to, from the end of one wait to the end of the next.
        let start = self.resumes.max(self.taken.front().copied().unwrap_or(now)).min(now);
        let Some(taken) = Some(self.taken_since(start)).filter(|taken| *taken > 0) else { return Some(pace) };
        let burst = pace.burst.min(taken);
        let period = (now - start + wait).mul_f64(1.02 * burst as f64 / taken as f64);
        // A wait as long as the period is a round figure, which says nothing of how near the miss was.
        let period = match () {
            () if wait.mul_f64(1.2) < pace.period || wait < FIRST_WAIT => period,
            () if burst < pace.burst => period.min(pace.period),
            () => period.min(pace.period.mul_f64(1.03)),
        };
        Some(Pace { next_trial, ..fresh(burst, period) })
    }

    fn take(&mut self, at: Instant, now: Instant) {
        self.taken.insert(self.taken.partition_point(|other| *other <= at), at);
        while self.taken.len() > REMEMBERED_CALLS || self.taken.front().is_some_and(|at| *at + 2 * LONGEST_WAIT < now) {
            self.taken.pop_front();
        }
        let Some(pace) = &mut self.pace else { return };
        // A call that was under way at the refusal belongs to the burst that the provider took.
        if at < self.resumes {
            pace.burst += usize::from(pace.taken == 0 && pace.next_trial <= at);
            return;
        }
        pace.taken += 1;
        if pace.taken >= 2 * pace.burst {
            pace.fallback = None;
            if now >= pace.next_trial {
                *pace = Pace {
                    period: pace.period.mul_f64(pace.step),
                    taken: 0,
                    fallback: Some(pace.period),
                    step: pace.step,
                    ..*pace
                };
                self.ramp_start = now;
            }
        }
        self.pace.take_if(|pace| pace.period < Duration::from_millis(pace.burst as u64));
    }

    fn unanswered_limit(&self, now: Instant) -> usize {
        let start = now.checked_sub(RECENT).map_or(self.ramp_start, |recent| recent.max(self.ramp_start));
        (if self.pace.is_some() { 1 } else { 4 }) + self.taken_since(start) / 4
    }

    fn taken_since(&self, start: Instant) -> usize {
        self.taken.len() - self.taken.partition_point(|at| *at < start)
    }
}
