//! The pacer against providers that limit calls in different ways, in simulated time.

use std::{collections::VecDeque, time::Duration};

use rookery_providers::{Allowance, Window};
use tokio::time::Instant;

use super::pacer::Pacer;

const RATE: u64 = 20;
const BUSY: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Limit {
    /// The first window ends after this many milliseconds.
    FixedWindow(u64),
    SlidingWindow,
    Bucket,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Hint {
    Nothing,
    WholeSeconds,
    Exact,
    Headers,
}

/// Whether the provider takes a call now, given those that it took: then what is left, and when there is more.
fn judge(limit: Limit, taken: &[u64], now: u64) -> (bool, u64, u64) {
    let (used, more_in) = match limit {
        Limit::None => (0, 0),
        Limit::FixedWindow(first) => {
            let window = |time: u64| (time + 1000 - first) / 1000;
            (taken.iter().filter(|at| window(**at) == window(now)).count() as u64, window(now) * 1000 + first - now)
        }
        Limit::SlidingWindow => {
            let recent: Vec<_> = taken.iter().filter(|at| **at + 1000 > now).collect();
            (recent.len() as u64, recent.first().map_or(1000, |oldest| **oldest + 1000 - now))
        }
        Limit::Bucket => {
            let gap = 1000 / RATE;
            let debt = taken.iter().fold(0, |full_at: u64, at| full_at.max(*at) + gap).saturating_sub(now);
            (debt.div_ceil(gap), (debt + gap - 1) % gap + 1)
        }
    };
    (used < RATE, (RATE - used).saturating_sub(1), more_in)
}

/// Returns when the last of the calls was taken, in milliseconds, and how many were refused.
fn run(limit: Limit, hint: Hint, calls: usize, latency: u64) -> (u64, usize) {
    let start = Instant::now();
    let at = |ms| start + Duration::from_millis(ms);
    let (mut pacer, mut taken, mut answers) = (Pacer::new(start), Vec::new(), VecDeque::new());
    let (mut waiting, mut refused, mut on_the_way) = (calls, 0, Vec::new());
    for now in 0.. {
        while let Some((sent, (is_taken, remaining, more_in))) =
            answers.pop_front_if(|(sent, _)| *sent + latency <= now)
        {
            let exact = Duration::from_millis(more_in);
            if hint == Hint::Headers {
                let resets_in = if limit == Limit::Bucket {
                    Duration::from_millis((RATE - remaining) * 1000 / RATE)
                } else {
                    exact
                };
                let requests = Some(Window { limit: Some(RATE), remaining, resets_in: Some(resets_in) });
                pacer.heard(&Allowance { requests, ..Allowance::default() }, at(sent), at(now));
            }
            if is_taken {
                pacer.accepted(at(sent), at(now));
                pacer.ended(true, at(now));
                continue;
            }
            let wait = if hint == Hint::Exact { exact } else { Duration::from_secs(1) };
            pacer.refused((hint != Hint::Nothing).then_some(wait), false, at(sent), at(now));
            (waiting, refused) = (waiting + 1, refused + 1);
        }
        while waiting > 0 && pacer.admit(at(now), waiting).is_ok() {
            on_the_way.push(now);
            waiting -= 1;
        }
        // A busy provider now and then looks at nothing for a while.
        for sent in on_the_way.extract_if(.., |_| latency != BUSY || now % 2100 >= 150) {
            let verdict = judge(limit, &taken, now);
            taken.extend(verdict.0.then_some(now));
            answers.push_back((sent, verdict));
        }
        if taken.len() == calls {
            return (now, refused);
        }
    }
    unreachable!()
}

#[test]
fn a_crowd_comes_close_to_the_least_time_and_is_seldom_refused() {
    let mut misses = Vec::new();
    for limit in
        [Limit::FixedWindow(1000), Limit::FixedWindow(400), Limit::FixedWindow(8), Limit::SlidingWindow, Limit::Bucket]
    {
        for hint in [Hint::Nothing, Hint::WholeSeconds, Hint::Exact, Hint::Headers] {
            for (calls, latency) in [(200, 2), (200, 20), (200, BUSY), (600, 5)] {
                let (took, refused) = run(limit, hint, calls, latency);
                let least = (calls as u64 / RATE - 1) * 1000;
                if took * 10 > least * 12 || refused * 10 >= calls + refused {
                    misses
                        .push(format!("{limit:?} {hint:?}, {calls} calls, {latency} ms: {took} ms, {refused} refused"));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn without_a_limit_a_crowd_is_soon_let_through_even_if_answers_are_slow() {
    assert!(run(Limit::None, Hint::Nothing, 2000, 1).0 < 50);
    assert!(run(Limit::None, Hint::Nothing, 100, 60_000).0 <= 5000);
}

#[test]
fn a_lone_caller_is_held_only_by_the_wait_itself() {
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let mut pacer = Pacer::new(start);
    for second in [0, 1] {
        pacer.admit(at(second), 1).unwrap();
    }
    pacer.refused(Some(Duration::from_secs(60)), false, at(1), at(1));
    assert_eq!(pacer.admit(at(2), 1), Err(at(61)));
    for second in 61..70 {
        pacer.admit(at(second), 1).unwrap();
        pacer.accepted(at(second), at(second));
    }
}

#[test]
fn a_limit_on_open_streams_is_learnt() {
    const STREAM_MS: u64 = 8000;
    for (streams, retry_after) in [(2, None), (10, None), (10, Some(Duration::from_secs(1)))] {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let (mut pacer, mut ends, mut waiting, mut refused, mut now) =
            (Pacer::new(start), VecDeque::new(), 10 * streams, 0, 0);
        while waiting > 0 {
            now += 10;
            while ends.pop_front_if(|end| *end <= now).is_some() {
                pacer.ended(true, at(now));
            }
            match pacer.admit(at(now), waiting) {
                Ok(()) if ends.len() < streams => {
                    pacer.accepted(at(now), at(now));
                    ends.push_back(now + STREAM_MS);
                    waiting -= 1;
                }
                Ok(()) => refused += usize::from(pacer.refused(retry_after, false, at(now), at(now))),
                Err(_) => {}
            }
        }
        assert!(now < 10 * STREAM_MS && refused <= 12, "{streams} streams: {now} ms, {refused} refused");
    }
}

#[test]
fn refusals_inside_streams_are_backed_off_from() {
    let mut now = Instant::now();
    let (mut pacer, start) = (Pacer::new(now), now);
    for _ in 0..20 {
        now += Duration::from_millis(1);
        while let Err(later) = pacer.admit(now, 1) {
            now = later + Duration::from_millis(1);
        }
        pacer.accepted(now, now);
        pacer.refused(Some(Duration::from_millis(5)), true, now, now);
    }
    assert!(now - start > Duration::from_secs(10), "{:?}", now - start);
}
