//! The files that hold objects end to end. Each writer has one to itself, so a large file holds up no one else.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use rookery_os::files::{private_file, sync_folder};

use crate::workspace::limits::MAX_BUFFERED_BYTES;

const EXTENSION: &str = ".segment";
/// A segment of this size takes no further object.
pub const FULL_BYTES: u64 = 64 << 20;

pub struct Segments {
    folder: PathBuf,
    /// Those with room and no writer.
    idle: Mutex<Vec<u64>>,
    last: AtomicU64,
}

impl Segments {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let segments = Self { folder: folder.to_owned(), idle: Mutex::default(), last: AtomicU64::new(0) };
        for (number, size) in segments.sizes()? {
            segments.last.fetch_max(number, Ordering::Relaxed);
            segments.idle.lock().extend((size < FULL_BYTES).then_some(number));
        }
        Ok(segments)
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}{EXTENSION}"))
    }

    /// By number.
    pub fn sizes(&self) -> io::Result<Vec<(u64, u64)>> {
        let mut sizes = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if let Some(number) = entry.file_name().to_str().and_then(|it| it.strip_suffix(EXTENSION)?.parse().ok()) {
                sizes.push((number, entry.metadata()?.len()));
            }
        }
        Ok(sizes)
    }

    /// Nothing more is appended to these.
    pub fn retire(&self, is_retired: impl Fn(u64) -> bool) {
        self.idle.lock().retain(|&number| !is_retired(number));
    }

    pub fn appender(&self) -> io::Result<Appender<'_>> {
        let idle = self.idle.lock().pop();
        let number = idle.unwrap_or_else(|| self.last.fetch_add(1, Ordering::Relaxed) + 1);
        let file = private_file().append(true).open(self.path(number))?;
        if idle.is_none() {
            sync_folder(&self.folder)?;
        }
        Ok(Appender { segments: self, number, flushed: file.metadata()?.len(), file, buffer: Vec::new() })
    }
}

/// What is dropped unsynced is garbage, since no slot points to it.
pub struct Appender<'a> {
    segments: &'a Segments,
    pub number: u64,
    file: File,
    flushed: u64,
    buffer: Vec<u8>,
}

impl Appender<'_> {
    pub fn end(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    /// The bytes from `offset` on, if all of them are still in memory.
    pub fn unflushed(&self, offset: u64) -> Option<&[u8]> {
        self.buffer.get(usize::try_from(offset.checked_sub(self.flushed)?).ok()?..)
    }

    pub fn sync(mut self) -> io::Result<()> {
        // After a failure the file's state is unknown, so it counts as full.
        self.flush().and_then(|()| self.file.sync_data()).inspect_err(|_| self.flushed = FULL_BYTES)
    }
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= MAX_BUFFERED_BYTES {
            self.flush()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.flushed = self.end();
        self.buffer.clear();
        Ok(())
    }
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        self.segments.idle.lock().extend((self.flushed < FULL_BYTES).then_some(self.number));
    }
}
