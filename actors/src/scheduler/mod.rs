//! Admits every turn and model call, and alone decides on retries and waits.

mod gate;
mod pacer;
mod report;
#[cfg(test)]
mod simulation;
mod streams;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

pub use gate::{Gate, Line, Ticket, Urgency};
use parking_lot::Mutex;
use rookery_domain::{Endpoint, ErrorKind};
use rookery_protocol::{ProviderStatus, RateLimitSnapshot, SchedulerStatus, rpc};
use rookery_providers::Failure;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_RUNNING_TURNS: usize = 16_384;
/// Descriptors that model calls leave to the store, the clients and the tools, or half of them if that is fewer.
const SPARE_DESCRIPTORS: u64 = 1024;
const MAX_IDLE_GATES: usize = 256;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// The account, and the model if the gate is for that alone.
type GateKey = (u64, Option<u64>);

pub struct Scheduler {
    turns: Arc<Semaphore>,
    sockets: Arc<Semaphore>,
    gates: Mutex<HashMap<GateKey, Arc<Gate>>>,
    hasher: RandomState,
}

impl Default for Scheduler {
    fn default() -> Self {
        let descriptors = rookery_os::inherited::file_limit().unwrap_or(u64::MAX);
        let sockets = (descriptors - SPARE_DESCRIPTORS.min(descriptors / 2)).min(Semaphore::MAX_PERMITS as u64);
        let [turns, sockets] = [MAX_RUNNING_TURNS, sockets as usize].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { turns, sockets, gates: Mutex::default(), hasher: RandomState::new() }
    }
}

impl Scheduler {
    pub fn admit_turn(&self) -> Result<OwnedSemaphorePermit, rpc::Error> {
        let full = |_| rpc::Error::overloaded(format!("{MAX_RUNNING_TURNS} turns are running: try again later"));
        self.turns.clone().try_acquire_owned().map_err(full)
    }

    /// Each model call holds a descriptor. Where the system allows few, calls wait here rather than fail.
    pub async fn admit_socket(&self) -> Option<OwnedSemaphorePermit> {
        self.sockets.clone().acquire_owned().await.ok()
    }

    /// Many limits are for one model. While one keeps being refused, another gets a gate of its own.
    pub fn gate(&self, endpoint: &Endpoint, model: &str) -> Arc<Gate> {
        let (account, mut gates) = (self.account(endpoint), self.gates.lock());
        if gates.len() > MAX_IDLE_GATES {
            gates.retain(|_, gate| Arc::strong_count(gate) > 1);
        }
        let (shared, own) = ((account, None), (account, Some(self.hasher.hash_one(model))));
        let is_apart =
            gates.contains_key(&own) || gates.get(&shared).is_some_and(|gate| gate.is_stuck_on_other_than(model));
        gates
            .entry(if is_apart { own } else { shared })
            .or_insert_with(|| Arc::new(Gate::new(endpoint.provider.clone())))
            .clone()
    }

    pub fn rate_limits(&self, endpoint: &Endpoint) -> RateLimitSnapshot {
        let (account, gates) = (self.account(endpoint), self.gates.lock());
        let heard = gates.iter().filter(|((owner, _), _)| *owner == account).filter_map(|(_, gate)| gate.allowance());
        report::snapshot(&endpoint.provider, heard.max_by_key(|(at, _)| *at))
    }

    /// A hash, so that no key outlives its connection here.
    fn account(&self, endpoint: &Endpoint) -> u64 {
        self.hasher.hash_one((&endpoint.base_url, endpoint.account_id(), &endpoint.headers))
    }

    pub fn running_turns(&self) -> usize {
        MAX_RUNNING_TURNS - self.turns.available_permits()
    }

    pub fn status(&self) -> SchedulerStatus {
        let mut loads = BTreeMap::<String, (usize, usize)>::new();
        for gate in self.gates.lock().values() {
            let (sum, (streaming, waiting)) = (loads.entry(gate.provider.clone()).or_default(), gate.load());
            *sum = (sum.0 + streaming, sum.1 + waiting);
        }
        let status = |(provider, (streaming, waiting))| ProviderStatus { provider, streaming, waiting };
        SchedulerStatus { running_turns: self.running_turns(), providers: loads.into_iter().map(status).collect() }
    }
}

/// How long to wait before a call that had failed `earlier` times is sent again, if it is to be.
pub fn retry_in(failure: &Failure, earlier: u32, max_retries: u32) -> Option<Duration> {
    // Its gate has it wait, along with all others.
    if failure.error.kind == ErrorKind::RateLimited {
        return Some(Duration::ZERO);
    }
    let backoff = FIRST_BACKOFF.saturating_mul(3u32.saturating_pow(earlier)).min(LONGEST_BACKOFF);
    // Agents that failed together must not come back together.
    let jitter = backoff.mul_f64(fastrand::f64() / 2.0);
    (failure.retryable && earlier < max_retries).then(|| failure.retry_after.unwrap_or(backoff / 2) + jitter)
}

#[cfg(test)]
mod tests {
    use rookery_domain::TurnError;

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
