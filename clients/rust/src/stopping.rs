//! Ending work in good order on SIGINT and SIGTERM.

use std::{pin::pin, process::ExitCode};

use rookery_os::signals::StopSignals;

use crate::CommandError;

/// Make it before the work starts, so that no signal can leave the work parked.
pub struct Stopper(StopSignals);

pub enum Ended<T> {
    ByItself(T),
    /// With the exit code for the signal, and the work's end unless a second signal came first.
    Stopped(ExitCode, Option<T>),
}

impl Stopper {
    pub fn new() -> Result<Self, CommandError> {
        StopSignals::listen().map(Self).map_err(CommandError::Signals)
    }

    /// Waits for `work`. After a signal, `stop` runs beside it, and is to make it end.
    pub async fn run<T>(mut self, work: impl Future<Output = T>, stop: impl Future) -> Ended<T> {
        let mut work = pin!(work);
        let code = tokio::select! {
            end = &mut work => return Ended::ByItself(end),
            code = self.0.next() => code,
        };
        // `stop` is refused if the work has just ended, and then its end is on the way too.
        tokio::select! {
            (end, _) = async { tokio::join!(work, stop) } => Ended::Stopped(code, Some(end)),
            _ = self.0.next() => Ended::Stopped(code, None),
        }
    }
}
