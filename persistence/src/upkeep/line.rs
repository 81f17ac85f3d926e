//! The export format: one JSON object to a line, whose only key says what it is.

use rookery_domain::{Record, Seq, ThreadId};
use serde::{Deserialize, Serialize};

use crate::{Result, codec, keys::Link};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    RookeryExport {
        format: u32,
    },
    /// The records that follow belong to this segment. It is stated again if more of it comes later.
    Segment {
        owner: ThreadId,
        first: Seq,
        base: Option<Link>,
    },
    Record(Record),
    /// In place of a record that could not be read.
    Lost {
        seq: Seq,
        why: String,
    },
    /// A thread's head. All of its history has come before.
    Thread {
        id: ThreadId,
        first: Seq,
        last: Seq,
    },
    /// In place of the head of a thread that is not whole.
    Damaged {
        id: ThreadId,
        why: String,
    },
    End {},
}

impl Line {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = codec::to_json(self)?;
        // JSON that is carried as it came, such as a schema, may have line breaks between its tokens.
        bytes.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        bytes.push(b'\n');
        Ok(bytes)
    }

    /// Nothing, for a blank line.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_end();
        if bytes.starts_with(&[0xFF, 0xFE]) || bytes.starts_with(&[0xFE, 0xFF]) {
            return Err("it is UTF-16: convert the file to UTF-8".into());
        }
        (!bytes.is_empty()).then(|| serde_json::from_slice(bytes)).transpose().map_err(|cause| {
            // Serde quotes the offending value, which may be megabytes long, and counts every line as the first.
            let text = cause.to_string();
            format!("{:.300} (column {})", text.rsplit_once(" at line ").map_or(&*text, |it| it.0), cause.column())
        })
    }
}
