//! Timing a request, and comparing it with the same one where there is little history.

use std::time::{Duration, Instant};

use crate::support::{
    Outcome,
    report::{Report, percentile},
};

const MAX_RATIO: f64 = 2.0;

/// Samples under their names, in the order in which those were first used.
#[derive(Default)]
pub struct Timings(Vec<(&'static str, Vec<Duration>)>);

impl Timings {
    pub async fn take<T>(&mut self, name: &'static str, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let began = Instant::now();
        let result = work.await.map_err(|error| format!("{name}: {error}"))?;
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, samples)) => samples.push(began.elapsed()),
            None => self.0.push((name, vec![began.elapsed()])),
        }
        Ok(result)
    }

    /// Each name's median beside the baseline's.
    pub fn compare(self, baseline: &Self, subject: &str, has_target: bool, report: &mut Report) {
        for ((name, samples), (_, base)) in self.0.into_iter().zip(&baseline.0) {
            let (median, base) = (percentile(samples, 50), percentile(base.iter().copied(), 50));
            let ratio = median.div_duration_f64(base);
            let name = format!("{subject}{name}");
            let value = format!("{} against {}, {ratio:.1}x", milliseconds(median), milliseconds(base));
            match has_target {
                true => report.target(name, value, format!("{MAX_RATIO}x"), ratio <= MAX_RATIO),
                false => report.figure(name, value),
            }
        }
    }
}

pub fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1000.0;
    format!("{milliseconds:.*} ms", if milliseconds < 10.0 { 2 } else { 0 })
}

pub fn ensure(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
