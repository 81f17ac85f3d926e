//! A response's body, watched for silence.

use std::{pin::Pin, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use rookery_domain::ErrorKind;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::root_cause;
use crate::{Failure, limits};

/// How long a connection is kept for the end of a body whose last event has come.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

pub struct Download {
    body: Incoming,
    idle_timeout: Duration,
    /// Set again only when it rings, never for a chunk.
    alarm: Pin<Box<Sleep>>,
    last_chunk: Instant,
    gap: Duration,
}

impl Download {
    pub fn new(body: Incoming, idle_timeout: Duration) -> Self {
        let alarm = Box::pin(sleep(idle_timeout));
        Self { body, idle_timeout, alarm, last_chunk: Instant::now(), gap: Duration::MAX }
    }

    /// `None` at the end of the body. Cancel-safe.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk = loop {
            tokio::select! {
                biased;
                chunk = next_chunk(&mut self.body) => break chunk,
                () = &mut self.alarm => match self.idle_timeout.checked_sub(self.last_chunk.elapsed()) {
                    Some(left) if !left.is_zero() => self.alarm.set(sleep(left)),
                    _ => return Err(cut(format!("the stream was silent for {:?}", self.idle_timeout))),
                },
            }
        };
        let now = Instant::now();
        (self.gap, self.last_chunk) = (now - self.last_chunk, now);
        chunk.map_err(|error| cut(format!("the stream broke off: {}", root_cause(&error))))
    }

    /// The time between the last two chunks.
    pub fn gap(&self) -> Duration {
        self.gap
    }

    /// Returns the connection to its pool, which takes it only once the body has ended. Never waits for the network.
    pub async fn release(self) {
        let mut body = self.body;
        tokio::spawn(timeout(DRAIN_PATIENCE, async move {
            let mut drained = 0;
            while drained < limits::ERROR_BYTES
                && let Ok(Some(chunk)) = next_chunk(&mut body).await
            {
                drained += chunk.len();
            }
        }));
        // Usually the end has arrived already. This lets a call that follows at once find the connection free.
        tokio::task::yield_now().await;
    }
}

/// Trailers come last, so they count as the end.
pub async fn next_chunk(body: &mut Incoming) -> hyper::Result<Option<Bytes>> {
    Ok(body.frame().await.transpose()?.and_then(|frame| frame.into_data().ok()))
}

fn cut(message: String) -> Failure {
    Failure::transient(ErrorKind::StreamCut, message)
}
