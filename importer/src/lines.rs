//! A file of JSON lines, plain or compressed, one bounded line at a time.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: usize = 64 << 20;

pub struct Lines {
    reader: Box<dyn BufRead>,
    line: Vec<u8>,
    /// Of the line that was last read, from 1.
    pub number: u64,
}

impl Lines {
    /// Reads no more than `bytes` of the file, so that two passes agree while Codex appends to it.
    pub fn open(path: &Path, bytes: u64) -> io::Result<Self> {
        let file = File::open(path)?.take(bytes);
        let reader: Box<dyn BufRead> = match path.extension().is_some_and(|it| it == "zst") {
            true => Box::new(BufReader::new(zstd::Decoder::new(file)?)),
            false => Box::new(BufReader::new(file)),
        };
        Ok(Self { reader, line: Vec::new(), number: 0 })
    }

    /// The next line that is not blank, or what is wrong with it.
    pub fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<Result<T, String>>> {
        loop {
            self.line.clear();
            if self.reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if self.line.len() == MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
                return Ok(Some(Err(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20))));
            }
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
            if !line.is_empty() {
                return Ok(Some(serde_json::from_slice(line).map_err(|cause| cause.to_string())));
            }
        }
    }
}
