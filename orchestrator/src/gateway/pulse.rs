//! Whether a WebSocket's peer is still there. On a slow link a ping or its answer waits behind a large frame, so any
//! byte is a sign of life, and a peer gets the time that it needs to read what it was sent.

use std::time::Duration;

use axum::body::Bytes;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// The slowest link that is allowed for.
const BYTES_PER_SECOND: f64 = 8192.0;

pub struct Pulse(Mutex<Signs>);

struct Signs {
    heard_at: Instant,
    sent_bytes: u64,
    read_bytes: u64,
}

impl Pulse {
    pub fn start() -> Self {
        Self(Mutex::new(Signs { heard_at: Instant::now(), sent_bytes: 0, read_bytes: 0 }))
    }

    pub fn hear(&self) {
        self.0.lock().heard_at = Instant::now();
    }

    pub fn count_sent(&self, bytes: usize) {
        self.0.lock().sent_bytes += bytes as u64;
    }

    /// A pong repeats this, and so says how far the peer has read.
    pub fn ping(&self) -> Bytes {
        Bytes::copy_from_slice(&self.0.lock().sent_bytes.to_be_bytes())
    }

    pub fn pong(&self, payload: &[u8]) {
        let mut signs = self.0.lock();
        signs.read_bytes = payload.try_into().map_or(signs.read_bytes, u64::from_be_bytes);
    }

    /// Resolves once the peer has been silent for too long.
    pub async fn stops(&self, patience: Duration) {
        while let Some(deadline) = Some(self.due() + patience).filter(|deadline| *deadline > Instant::now()) {
            sleep_until(deadline).await;
        }
    }

    fn due(&self) -> Instant {
        let signs = self.0.lock();
        let unread = signs.sent_bytes.saturating_sub(signs.read_bytes);
        signs.heard_at + Duration::from_secs_f64(unread as f64 / BYTES_PER_SECOND)
    }
}
