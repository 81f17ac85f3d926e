//! A response's body, watched for silence.

use std::{pin::Pin, time::Duration};

use bytes::Bytes;
use reqwest::Response;
use rookery_domain::ErrorKind;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::root_cause;
use crate::{Failure, limits};

/// How long a connection is kept for the end of a body whose last event has come.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

pub struct Download {
    response: Response,
    idle_timeout: Duration,
    /// Set again only when it rings, never for a chunk.
    alarm: Pin<Box<Sleep>>,
    last_chunk: Instant,
    gap: Duration,
}

impl Download {
    pub fn new(mut response: Response, idle_timeout: Duration) -> Self {
        // The headers point into the connection's first read buffer, and would keep it alive.
        *response.headers_mut() = Default::default();
        let alarm = Box::pin(sleep(idle_timeout));
        Self { response, idle_timeout, alarm, last_chunk: Instant::now(), gap: Duration::MAX }
    }

    /// `None` at the end of the body. Cancel-safe.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = loop {
            tokio::select! {
                biased;
                chunk = self.response.chunk() => break chunk,
                () = &mut self.alarm => match self.idle_timeout.checked_sub(self.last_chunk.elapsed()) {
                    Some(left) if !left.is_zero() => self.alarm.set(sleep(left)),
                    _ => return Err(cut(format!("the stream was silent for {:?}", self.idle_timeout))),
                },
            }
        };
        let now = Instant::now();
        (self.gap, self.last_chunk) = (now - self.last_chunk, now);
        chunk.map_err(|error| cut(format!("the stream broke off: {}", root_cause(&error.without_url()))))
    }

    /// The time between the last two chunks.
    pub fn gap(&self) -> Duration {
        self.gap
    }

    /// Returns the connection to its pool, which takes it only once the body has ended. Never waits for the network.
    pub async fn release(self) {
        let mut response = self.response;
        tokio::spawn(timeout(DRAIN_PATIENCE, async move {
            let mut drained = 0;
            while drained < limits::ERROR_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                drained += chunk.len();
            }
        }));
        // Usually the end has arrived already. This lets a call that follows at once find the connection free.
        tokio::task::yield_now().await;
    }
}

fn cut(message: String) -> Failure {
    Failure::transient(ErrorKind::StreamCut, message)
}
