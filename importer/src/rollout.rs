//! One thread's lines in order, through all the files that hold them.

use std::{collections::HashSet, fs, io, path::PathBuf};

use rookery_domain::{Millis, ThreadId};

use crate::{
    Error, Result, Shelf,
    format::{self, Entry, Header, Line},
    lines::Lines,
};

pub struct Rollout {
    /// The newest file's.
    pub header: Header,
    pub created_at: Millis,
    pub is_whole: bool,
    /// The oldest first.
    files: Vec<Part>,
}

struct Part {
    path: PathBuf,
    bytes: u64,
    /// The first ordinal that a fork or a revert left behind.
    end: u64,
}

pub enum Read {
    Entry {
        entry: Entry,
        at: Option<Millis>,
        bytes: usize,
    },
    /// Where, and what is wrong.
    Damage(String),
}

impl Rollout {
    pub fn open(shelf: &Shelf, thread: ThreadId) -> Result<Self> {
        let path = shelf.newest_file(thread).ok_or(Error::Absent)?.path.clone();
        let (newest, header) = Part::open(path, u64::MAX)?;
        let header = header.filter(|header| header.id == thread).ok_or_else(|| Error::NoHeader(newest.path.clone()))?;
        let created_at = format::millis(header.timestamp.as_deref()).unwrap_or_default();
        let (mut next, mut seen) = (header.history_base, HashSet::new());
        let mut rollout = Self { header, created_at, is_whole: true, files: vec![newest] };
        while let Some(base) = next {
            let Some(stored) = shelf.file(base.file).filter(|_| seen.insert(base.file)) else {
                rollout.is_whole = false;
                break;
            };
            let end = rollout.files.last().map_or(u64::MAX, |later| later.end).min(base.end_ordinal_exclusive);
            let (part, header) = Part::open(stored.path.clone(), end)?;
            let own_start = header.as_ref().filter(|header| header.id == thread).and_then(|it| it.timestamp.as_deref());
            rollout.created_at = format::millis(own_start).unwrap_or(rollout.created_at);
            rollout.files.push(part);
            next = header.and_then(|header| header.history_base);
        }
        rollout.files.reverse();
        Ok(rollout)
    }

    /// Codex only appends, so these change whenever the thread does. A file that it has outgrown may be another's.
    pub fn extent(&self) -> (usize, u64) {
        (self.files.len(), self.files.last().map_or(0, |newest| newest.bytes))
    }

    pub fn read(&self, mut take: impl FnMut(Read) -> Result<()>) -> Result<()> {
        for Part { path, bytes, end } in &self.files {
            let mut lines = Lines::open(path, *bytes).map_err(|cause| Error::Unreadable(path.clone(), cause))?;
            loop {
                let line = match lines.next::<Line>() {
                    Ok(Some(Ok(line))) if line.ordinal.is_some_and(|ordinal| ordinal >= *end) => break,
                    Ok(Some(line)) => line,
                    Ok(None) => break,
                    Err(cause) => {
                        take(Read::Damage(format!("{} after line {}: {cause}", path.display(), lines.number)))?;
                        break;
                    }
                };
                let read = line.and_then(|line| {
                    let (at, bytes) = (format::millis(line.timestamp.as_deref()), line.bytes());
                    Ok(Read::Entry { at, bytes, entry: line.entry().map_err(|cause| cause.to_string())? })
                });
                let damage = |cause| Read::Damage(format!("{}, line {}: {cause:.200}", path.display(), lines.number));
                take(read.unwrap_or_else(damage))?;
            }
        }
        Ok(())
    }
}

impl Part {
    fn open(path: PathBuf, end: u64) -> Result<(Self, Option<Header>)> {
        let read = || -> io::Result<_> {
            let bytes = fs::metadata(&path)?.len();
            Ok((bytes, Lines::open(&path, bytes)?.next::<Line>()?))
        };
        let (bytes, first) = read().map_err(|cause| Error::Unreadable(path.clone(), cause))?;
        let header = match first.and_then(|line| line.ok()?.entry().ok()) {
            Some(Entry::Header(header)) => Some(*header),
            _ => None,
        };
        Ok((Self { path, bytes, end }, header))
    }
}
