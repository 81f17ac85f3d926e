//! A bounded cache of histories in the form in which they are sent. Whatever it lacks is read from the log.

use lru::LruCache;
use parking_lot::Mutex;
use rookery_domain::{Conversation, Record, Seq, ThreadId, ThreadState, WireApi};
use rookery_persistence::{Log, Result};
use rookery_providers::Transcript;

use crate::services::Services;

const MAX_BYTES: usize = 64 << 20;

pub struct Transcripts(Mutex<Cache>);

struct Cache {
    entries: LruCache<ThreadId, Box<Cached>>,
    bytes: usize,
}

struct Cached {
    kind: Kind,
    seq: Seq,
    conversation: Conversation,
    transcript: Transcript,
}

/// A revert, or another model, makes another transcript.
#[derive(Clone, PartialEq)]
struct Kind {
    opened: Seq,
    api: WireApi,
    origin: String,
}

/// A thread's transcript at some point.
pub struct Wanted {
    kind: Kind,
    seq: Seq,
}

impl Wanted {
    pub fn new(state: &ThreadState, api: WireApi) -> Self {
        Self { kind: Kind { opened: state.opened.0, api, origin: state.settings.origin() }, seq: state.seq }
    }
}

impl Default for Transcripts {
    fn default() -> Self {
        Self(Mutex::new(Cache { entries: LruCache::unbounded(), bytes: 0 }))
    }
}

impl Transcripts {
    /// Keeps a cached transcript up with its log, so that the next call reads nothing.
    pub fn extend(&self, thread: ThreadId, records: &[Record]) {
        if let Some(mut cached) = self.take(thread) {
            if records.first().is_some_and(|first| first.seq == cached.seq.next()) {
                records.iter().for_each(|record| cached.push(record));
            }
            self.put(thread, cached);
        }
    }

    pub fn forget(&self, thread: ThreadId) {
        self.take(thread);
    }

    fn take(&self, thread: ThreadId) -> Option<Box<Cached>> {
        let mut cache = self.0.lock();
        cache.entries.pop(&thread).inspect(|cached| cache.bytes -= cached.transcript.weight())
    }

    fn put(&self, thread: ThreadId, cached: Box<Cached>) {
        let mut cache = self.0.lock();
        cache.bytes += cached.transcript.weight();
        let mut evicted = cache.entries.put(thread, cached);
        loop {
            cache.bytes -= evicted.map_or(0, |evicted| evicted.transcript.weight());
            if cache.bytes <= MAX_BYTES || cache.entries.len() <= 1 {
                return;
            }
            evicted = cache.entries.pop_lru().map(|(_, evicted)| evicted);
        }
    }
}

impl Services {
    pub async fn transcript(&self, log: &Log, Wanted { kind, seq }: Wanted) -> Result<Transcript> {
        let known = self.transcripts.take(log.thread()).filter(|cached| cached.kind == kind);
        let mut cached = known.unwrap_or_else(|| Box::new(Cached::new(kind)));
        if cached.seq < seq {
            let log = log.clone();
            let catch_up = move || {
                for record in log.history()?.between(cached.seq, seq) {
                    cached.push(&*record?);
                }
                Ok(cached)
            };
            cached = self.read(catch_up).await?;
        }
        let transcript = cached.transcript.clone();
        self.transcripts.put(log.thread(), cached);
        Ok(transcript)
    }
}

impl Cached {
    fn new(kind: Kind) -> Self {
        let transcript = Transcript::new(kind.api, kind.origin.clone());
        Self { kind, seq: Seq(0), conversation: Conversation::default(), transcript }
    }

    fn push(&mut self, record: &Record) {
        self.conversation.push(record, &mut |entry| self.transcript.push(&entry));
        self.seq = record.seq;
    }
}
