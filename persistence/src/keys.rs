//! The layout of the tree. Numbers are big-endian, so keys sort as their fields do.

use std::ops::Range;

use rookery_domain::{Event, Opening, Record, Seq, Source, ThreadId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Table {
    // The log itself.
    /// owner, seq → a record
    Records = b'e',
    /// owner, first seq → what the segment stands on, if any
    Segments = b's',
    /// thread → its [`Head`]
    Heads = b'h',

    // Indexes, which can be rebuilt from it.
    /// thread → its summary. A large one goes on under thread, 1, and so on
    Summaries = b'r',
    /// archived, source, order, cwd, time, thread → nothing
    Lists = b'l',
    /// owner, seq → the state after that record
    Snapshots = b'z',
    /// owner, turn, the seq that starts it → nothing
    Turns = b't',
    /// owner, digest of the client's id for a message, its seq → nothing
    Messages = b'm',
    /// digest of an idempotency key, the thread that it made → nothing
    Requests = b'i',
    /// parent, source, its sub-agent or comparison → nothing
    Wards = b'w',
    /// digest of a name, a thread that has it → nothing
    Names = b'n',
    /// nothing → the bytes of all payload files
    PayloadBytes = b'p',
    /// segment, the last seq in use, the segment that stands there → nothing
    Children = b'c',
    /// segment → nothing, while it may hold records that no thread refers to
    Garbage = b'g',
}

/// A run of consecutive records that one thread wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Segment {
    pub owner: ThreadId,
    pub first: Seq,
}

impl Segment {
    pub fn can_stand_on(self, base: Option<Link>) -> bool {
        base.map_or(self.first == Seq(1), |base| base.segment.first <= base.last && base.last < self.first)
    }

    /// Why `record` cannot be this segment's record at `seq`.
    pub fn misfit(self, base: Option<Link>, seq: Seq, record: &Record) -> Option<&'static str> {
        Some(match &record.event {
            _ if record.seq != seq => "it gives another seq",
            event if matches!(event, Event::Opened { .. }) != (seq == self.first) => {
                "a segment's first record is `opened`, and no other is"
            }
            Event::Opened { summary, .. } if summary.id != self.owner => "it opens another thread than its segment's",
            Event::Opened { cause, .. } if matches!(cause, Opening::Started | Opening::Compared) != base.is_none() => {
                "a segment has a base unless it starts a thread"
            }
            Event::TurnStarted { .. } | Event::TurnEnded { .. } if record.turn.is_none() => "it names no turn",
            event if event.referent().is_some_and(|referent| referent >= seq) => "it refers to a later record",
            _ => return None,
        })
    }
}

/// A segment up to and including one record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(flatten)]
    pub segment: Segment,
    pub last: Seq,
}

/// The first and last seq of the segment that a thread appends to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head(pub Seq, pub Seq);

impl Head {
    pub fn link(self, owner: ThreadId) -> Link {
        Link { segment: Segment { owner, first: self.0 }, last: self.1 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key(Vec<u8>);

impl Table {
    pub fn key(self) -> Key {
        let mut key = Vec::with_capacity(64);
        key.push(self as u8);
        Key(key)
    }

    pub fn of(self, thread: ThreadId) -> Key {
        self.key().thread(thread)
    }

    pub fn at(self, segment: Segment) -> Key {
        self.key().segment(segment)
    }
}

impl Key {
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn thread(self, thread: ThreadId) -> Self {
        self.bytes(thread.as_bytes())
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    pub fn seq(self, seq: Seq) -> Self {
        self.number(seq.0)
    }

    pub fn segment(self, segment: Segment) -> Self {
        self.thread(segment.owner).seq(segment.first)
    }

    pub fn source(self, source: Source) -> Self {
        self.bytes(match source {
            Source::App => b"a",
            Source::Exec => b"e",
            Source::SubAgent => b"s",
            Source::Comparison => b"c",
        })
    }

    /// All keys that start with this one.
    pub fn and_below(&self) -> Range<Self> {
        let mut end = self.0.clone();
        while end.pop_if(|byte| *byte == u8::MAX).is_some() {}
        end.last_mut().into_iter().for_each(|byte| *byte += 1);
        self.clone()..Self(end)
    }

    /// Stands for text of any length.
    pub fn digest(self, text: &[u8]) -> Self {
        self.bytes(&blake3::hash(text).as_bytes()[..16])
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Where a summary's part lies.
pub fn summary_part(thread: ThreadId, part: usize) -> Key {
    let key = Table::Summaries.of(thread);
    if part == 0 { key } else { key.number(part as u64) }
}

/// Reads a key's fields back, in the order in which they were added.
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    pub fn after(prefix: &Key, key: &'a [u8]) -> Self {
        Self(key.get(prefix.0.len()..).unwrap_or_default())
    }

    /// All that follow the table's letter.
    pub fn of(key: &'a [u8]) -> Self {
        Self(key.get(1..).unwrap_or_default())
    }

    /// Those in the last `bytes`.
    pub fn last(key: &'a [u8], bytes: usize) -> Self {
        Self(&key[key.len().saturating_sub(bytes)..])
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    pub fn thread(&mut self) -> Option<ThreadId> {
        self.take().map(ThreadId::from_bytes)
    }

    pub fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }

    pub fn seq(&mut self) -> Option<Seq> {
        self.number().map(Seq)
    }

    pub fn segment(&mut self) -> Option<Segment> {
        Some(Segment { owner: self.thread()?, first: self.seq()? })
    }
}
