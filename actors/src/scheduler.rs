//! Admits every turn and model call, and alone decides on retries and waits.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rookery_domain::Endpoint;
use rookery_protocol::{ProviderStatus, SchedulerStatus, rpc};
use rookery_providers::Failure;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_RUNNING_TURNS: usize = 16_384;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

pub struct Scheduler {
    turns: Arc<Semaphore>,
    providers: Mutex<BTreeMap<String, Calls>>,
}

#[derive(Default, Clone)]
struct Calls {
    waiting: Arc<AtomicUsize>,
    streaming: Arc<AtomicUsize>,
}

/// Counts a call for as long as it is held.
pub struct Ticket(Arc<AtomicUsize>);

impl Default for Scheduler {
    fn default() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_RUNNING_TURNS)), providers: Mutex::default() }
    }
}

impl Scheduler {
    pub fn admit_turn(&self) -> Result<OwnedSemaphorePermit, rpc::Error> {
        let full = |_| rpc::Error::overloaded(format!("{MAX_RUNNING_TURNS} turns are running: try again later"));
        self.turns.clone().try_acquire_owned().map_err(full)
    }

    pub async fn admit_call(&self, endpoint: &Endpoint, after: Duration) -> Ticket {
        let calls = self.providers.lock().entry(endpoint.provider.clone()).or_default().clone();
        if !after.is_zero() {
            let _waiting = Ticket::new(calls.waiting);
            Box::pin(tokio::time::sleep(after)).await;
        }
        Ticket::new(calls.streaming)
    }

    pub fn running_turns(&self) -> usize {
        MAX_RUNNING_TURNS - self.turns.available_permits()
    }

    pub fn status(&self) -> SchedulerStatus {
        let status = |(provider, calls): (&String, &Calls)| ProviderStatus {
            provider: provider.clone(),
            streaming: calls.streaming.load(Ordering::Relaxed),
            waiting: calls.waiting.load(Ordering::Relaxed),
        };
        SchedulerStatus {
            running_turns: self.running_turns(),
            providers: self.providers.lock().iter().map(status).collect(),
        }
    }
}

/// How long to wait before a call that had failed `earlier` times is sent again, if it is to be.
pub fn retry_in(failure: &Failure, earlier: u32, max_retries: u32) -> Option<Duration> {
    let backoff = FIRST_BACKOFF.saturating_mul(3u32.saturating_pow(earlier)).min(LONGEST_BACKOFF);
    // Agents that failed together must not come back together.
    let jitter = backoff.mul_f64(fastrand::f64() / 2.0);
    (failure.retryable && earlier < max_retries).then(|| failure.retry_after.unwrap_or(backoff / 2) + jitter)
}

impl Ticket {
    fn new(count: Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use rookery_domain::{ErrorKind, TurnError};

    use super::*;

    #[test]
    fn waits_grow_to_a_ceiling_and_never_undercut_the_provider() {
        let error = TurnError { kind: ErrorKind::ServerError, message: String::new() };
        let failure = Failure { error, retryable: true, retry_after: None };
        let millis = |failure: &Failure, earlier| retry_in(failure, earlier, 100).map(|wait| wait.as_millis());
        assert!((125..=250).contains(&millis(&failure, 0).unwrap()));
        assert!((1125..=2250).contains(&millis(&failure, 2).unwrap()));
        assert!((15_000..=30_000).contains(&millis(&failure, 99).unwrap()));
        assert_eq!(millis(&failure, 100), None);
        assert_eq!(millis(&Failure { retryable: false, ..failure.clone() }, 0), None);
        let limited = Failure { retry_after: Some(Duration::from_secs(90)), ..failure };
        assert!((90_000..=90_125).contains(&millis(&limited, 0).unwrap()));
    }

    #[test]
    fn a_turn_past_the_limit_is_told_to_try_again() {
        let scheduler = Scheduler::default();
        let mut running: Vec<_> = (0..MAX_RUNNING_TURNS).map(|_| scheduler.admit_turn().unwrap()).collect();
        assert_eq!(scheduler.admit_turn().unwrap_err().code, rpc::Error::OVERLOADED);
        running.pop();
        assert!(scheduler.admit_turn().is_ok());
    }
}
