//! A bounded cache of histories in the form in which they are sent. Whatever it lacks is read from the log.

use lru::LruCache;
use parking_lot::Mutex;
use rookery_domain::{Compaction, Conversation, Entry, Event, Record, Seq, ThreadId, ThreadState};
use rookery_persistence::{Error, History, Log, Result};
use rookery_providers::{Form, Transcript};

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

/// A revert, a compaction or another model makes another transcript.
#[derive(Clone, PartialEq)]
struct Kind {
    opened: Seq,
    compacted: Option<Seq>,
    form: Form,
}

/// A thread's transcript at some point.
#[derive(Clone)]
pub struct Wanted {
    kind: Kind,
    seq: Seq,
}

impl Wanted {
    pub fn new(state: &ThreadState, form: Form) -> Self {
        Self { kind: Kind { opened: state.opened.0, compacted: state.compacted, form }, seq: state.seq }
    }

    /// As it was when a compaction began.
    pub fn through(self, seq: Seq) -> Self {
        Self { seq, ..self }
    }

    pub fn empty(&self) -> Transcript {
        Transcript::new(self.kind.form.clone())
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
    pub async fn transcript(&self, log: &Log, wanted: Wanted) -> Result<Transcript> {
        let known = self.transcripts.take(log.thread()).filter(|cached| cached.kind == wanted.kind);
        let cached = match known {
            Some(cached) if cached.seq >= wanted.seq => cached,
            known => {
                let log = log.clone();
                self.read(move || Cached::read(known, &log.history()?, wanted)).await?
            }
        };
        let transcript = cached.transcript.clone();
        self.transcripts.put(log.thread(), cached);
        Ok(transcript)
    }
}

impl Cached {
    fn read(known: Option<Box<Self>>, history: &History, wanted: Wanted) -> Result<Box<Self>> {
        let Some(mut cached) = known else {
            let mut transcript = wanted.empty();
            let conversation = replay(history, &wanted, &mut |_| {}, &mut |entry| transcript.push(&entry))?;
            return Ok(Box::new(Self { kind: wanted.kind, seq: wanted.seq, conversation, transcript }));
        };
        for record in history.between(cached.seq, wanted.seq) {
            cached.push(&*record?);
        }
        Ok(cached)
    }

    fn push(&mut self, record: &Record) {
        self.conversation.push(record, &mut |entry| self.transcript.push(&entry));
        self.seq = record.seq;
    }
}

/// Reads only the records that the model sees. `see` is shown each, and `add` is given the entries that follow.
pub fn replay(
    history: &History,
    wanted: &Wanted,
    see: &mut impl FnMut(&Record),
    add: &mut impl FnMut(Entry),
) -> Result<Conversation> {
    let ended = wanted.kind.compacted.map(|seq| get(history, seq)).transpose()?;
    let (mut conversation, after) = match ended.as_ref().map(|record| &record.event) {
        Some(Event::CompactionEnded { result: Some(compaction), .. }) => {
            (replay_kept(history, compaction, see, add)?, compaction.through)
        }
        _ => (Conversation::default(), Seq(0)),
    };
    for record in history.between(after, wanted.seq) {
        let record = record?;
        see(&record);
        conversation.push(&record, add);
    }
    Ok(conversation)
}

/// What takes the place of all records up to the compaction.
pub fn replay_kept(
    history: &History,
    compaction: &Compaction,
    see: &mut impl FnMut(&Record),
    add: &mut impl FnMut(Entry),
) -> Result<Conversation> {
    let mut conversation = Conversation::default();
    for (kept, clip, summary) in
        [(&compaction.before, compaction.clip, Some(&compaction.summary)), (&compaction.after, usize::MAX, None)]
    {
        for seq in kept {
            let record = get(history, *seq)?;
            see(&record);
            conversation.push_kept(&record, clip, add);
        }
        summary.into_iter().for_each(|summary| conversation.push_summary(summary, add));
    }
    Ok(conversation)
}

fn get(history: &History, seq: Seq) -> Result<std::sync::Arc<Record>> {
    history.get(seq)?.ok_or_else(|| missing(history, seq))
}

pub fn missing(history: &History, seq: Seq) -> Error {
    Error::Damaged { thread: history.thread(), what: format!("record {seq} is missing") }
}
