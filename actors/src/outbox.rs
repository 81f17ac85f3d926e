//! The lines that one client has not read yet. Writing to it never waits, so a slow client costs only itself.

use std::{collections::HashMap, mem, pin::pin};

use parking_lot::Mutex;
use rookery_domain::{Channel, ItemId};
use rookery_protocol::rpc;
use tokio::sync::Notify;

/// A client that is further behind than this loses its connection, since no durable line may be dropped.
const MAX_BYTES: usize = 256 << 20;
/// Requests with large answers wait while more than this is unread.
const ROOMY_BYTES: usize = 8 << 20;
/// What a queued line costs besides its bytes.
const LINE_OVERHEAD: usize = 64;
/// Ends every delta's line, whose last field is its text.
const DELTA_END: &[u8] = b"\"}}\n";

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    /// For those who wait for room, or for the end.
    changed: Notify,
}

#[derive(Default)]
struct Queue {
    lines: Vec<Vec<u8>>,
    /// The queued line of each stream, which takes that stream's later deltas.
    deltas: HashMap<(ItemId, Channel), usize>,
    bytes: usize,
    /// Of those, the answers so large that no other is built until they are read.
    large_answer_bytes: usize,
    /// What the transport took last, and has until its next visit to write.
    taken_bytes: usize,
    state: State,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Open,
    Closed,
    Overflowed,
}

impl Outbox {
    pub fn push(&self, mut line: Vec<u8>) {
        self.add(line.len() + LINE_OVERHEAD, |queue| {
            if !queue.lines.is_empty() {
                line.shrink_to_fit();
            }
            queue.lines.push(line);
        });
    }

    /// A client that asked for a large answer is not behind for having it.
    pub(crate) fn push_answer(&self, line: Vec<u8>) {
        if line.len() <= ROOMY_BYTES {
            return self.push(line);
        }
        self.add(line.len(), |queue| {
            queue.large_answer_bytes += line.len();
            queue.lines.push(line);
        });
    }

    /// `line` carries `text`. If the stream has a line waiting, that takes the text instead.
    pub(crate) fn push_delta(&self, stream: (ItemId, Channel), text: &str, line: &[u8]) {
        self.add(text.len(), |queue| match queue.deltas.get(&stream) {
            Some(&waiting) => {
                let waiting = &mut queue.lines[waiting];
                waiting.truncate(waiting.len() - DELTA_END.len());
                rpc::push_escaped(waiting, text);
                waiting.extend_from_slice(DELTA_END);
            }
            None => {
                queue.deltas.insert(stream, queue.lines.len());
                queue.lines.push(line.to_owned());
                queue.bytes += line.len() - text.len() + LINE_OVERHEAD;
            }
        });
    }

    /// The stream's next delta starts a line of its own, behind all that is queued.
    pub(crate) fn break_stream(&self, stream: (ItemId, Channel)) {
        self.queue.lock().deltas.remove(&stream);
    }

    fn add(&self, bytes: usize, add: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        if queue.state != State::Open {
            return;
        }
        if queue.bytes - queue.large_answer_bytes > MAX_BYTES {
            *queue = Queue { state: State::Overflowed, ..Queue::default() };
            self.changed.notify_waiters();
        } else {
            queue.bytes += bytes;
            add(&mut queue);
        }
        self.filled.notify_one();
    }

    /// All that is waiting, once there is some. `None` when closed and empty. One transport calls this.
    pub async fn take(&self) -> Option<Vec<Vec<u8>>> {
        loop {
            {
                let mut queue = self.queue.lock();
                let was_crowded = queue.unread() > ROOMY_BYTES;
                queue.taken_bytes = mem::take(&mut queue.bytes);
                queue.large_answer_bytes = 0;
                if was_crowded {
                    self.changed.notify_waiters();
                }
                if !queue.lines.is_empty() {
                    queue.deltas.clear();
                    return Some(mem::take(&mut queue.lines));
                }
                if queue.state != State::Open {
                    return None;
                }
            }
            self.filled.notified().await;
        }
    }

    /// What is queued can still be taken, and nothing is added.
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        if queue.state == State::Open {
            queue.state = State::Closed;
        }
        self.filled.notify_one();
        self.changed.notify_waiters();
    }

    pub fn unread_bytes(&self) -> usize {
        self.queue.lock().unread()
    }

    pub async fn room(&self) {
        self.wait_until(|queue| queue.unread() <= ROOMY_BYTES || queue.state != State::Open).await;
    }

    /// Resolves when lines had to be dropped. The transport must then close the connection.
    pub async fn overflowed(&self) {
        self.wait_until(|queue| queue.state == State::Overflowed).await;
    }

    pub(crate) async fn closed(&self) {
        self.wait_until(|queue| queue.state != State::Open).await;
    }

    async fn wait_until(&self, holds: impl Fn(&Queue) -> bool) {
        loop {
            let changed = pin!(self.changed.notified());
            if holds(&self.queue.lock()) {
                return;
            }
            changed.await;
        }
    }
}

impl Queue {
    fn unread(&self) -> usize {
        self.bytes + self.taken_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn waiting_deltas_merge_by_stream() {
        let outbox = Outbox::default();
        let [one, two] = [(); 2].map(|()| (ItemId::generate(), Channel::Message));
        let line = |text: &str| rpc::line(&serde_json::json!({ "params": { "delta": text } }));
        for (stream, text) in [(one, "a"), (two, "x"), (one, "\"b\u{2028}"), (two, "y")] {
            outbox.push_delta(stream, text, &line(text));
        }
        assert_eq!(outbox.take().await.unwrap(), [line("a\"b\u{2028}"), line("xy")]);
        outbox.push_delta(one, "c", &line("c"));
        assert_eq!(outbox.take().await.unwrap(), [line("c")]);
    }

    #[tokio::test]
    async fn one_line_of_any_size_fits_and_a_client_that_never_reads_is_cut_off() {
        let outbox = Outbox::default();
        outbox.push(vec![0; MAX_BYTES + 1]);
        assert_eq!(outbox.take().await.unwrap().len(), 1);
        outbox.push_answer(vec![0; MAX_BYTES + 1]);
        outbox.push(vec![0]);
        assert_eq!(outbox.take().await.unwrap().len(), 2);
        (0..300).for_each(|_| outbox.push(vec![0; 1 << 20]));
        outbox.overflowed().await;
        assert_eq!((outbox.take().await, outbox.unread_bytes()), (None, 0));
    }
}
