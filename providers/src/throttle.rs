//! Bounds how many deltas all streams together hand on. One thread serves them, and requests too: were it never idle,
//! each step of an interrupt would queue behind every stream. A stream that waits here merges what arrives meanwhile.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// 10,000 a second. With thousands of streams each delta misses every cache, and this takes about half of a core.
const INTERVAL: Duration = Duration::from_micros(100);
/// How far ahead of that pace the streams may run.
const LEEWAY: Duration = Duration::from_millis(20);

/// When the deltas so far would all have gone, at the pace.
#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// Counts a delta, and says until when its stream must rest, if at all.
    pub fn count(&self, now: Instant) -> Option<Instant> {
        let mut last = self.0.lock();
        let due = last.map_or(now, |last| last.max(now)) + INTERVAL;
        *last = Some(due);
        (due > now + LEEWAY).then(|| due - LEEWAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_crowd_waits_and_each_for_its_own_place() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        assert!((0..100_000).all(|delta| throttle.count(start + INTERVAL * delta).is_none()));

        let later = start + Duration::from_secs(60);
        let waits: Vec<_> = (0..10_000).filter_map(|_| Some(throttle.count(later)? - later)).collect();
        assert_eq!(waits, (1..=9_800).map(|place| INTERVAL * place).collect::<Vec<_>>());
    }
}
