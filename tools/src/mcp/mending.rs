//! A message with a broken character does not parse, and its call would wait in vain. JavaScript writes one whenever a
//! server cuts a text in the middle of an emoji.

use std::{io, pin::Pin};

use futures_util::stream::try_unfold;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::{MAX_MESSAGE_BYTES, garbled};

const REPLACEMENT: &[u8] = br"\ufffd";

pub type Mended = Pin<Box<dyn AsyncRead + Send>>;

/// A line that is too long comes in pieces, and is dropped further on.
pub fn mended(output: impl AsyncRead + Send + Unpin + 'static) -> Mended {
    let lines = try_unfold(BufReader::new(output), |mut output| async move {
        let mut line = Vec::new();
        let read = (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await?;
        let line = mend(&line);
        io::Result::Ok((read > 0).then(|| (io::Cursor::new(garbled::stand_in(&line).unwrap_or(line)), output)))
    });
    Box::pin(StreamReader::new(lines))
}

/// Replaces bytes that are not UTF-8, and escapes of half a surrogate pair.
fn mend(line: &[u8]) -> Vec<u8> {
    let (mut line, mut at) = (String::from_utf8_lossy(line).into_owned().into_bytes(), 0);
    while let Some(skipped) = line.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skipped;
        at += match (code_unit(&line, at), code_unit(&line, at + REPLACEMENT.len())) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * REPLACEMENT.len(),
            (Some(0xd800..=0xdfff), _) => {
                line[at..][..REPLACEMENT.len()].copy_from_slice(REPLACEMENT);
                REPLACEMENT.len()
            }
            _ => br"\\".len(),
        };
    }
    line
}

fn code_unit(line: &[u8], at: usize) -> Option<u16> {
    let digits = line.get(at..at + REPLACEMENT.len())?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_broken_is_replaced() {
        for (json, text) in [
            (&br#""\ud83d\ude00 \u00e9 \\ud83d""#[..], "😀 é \\ud83d"),
            (br#""\uDE00\ud83d\ud83d\ude00\ud83d""#, "\u{fffd}\u{fffd}😀\u{fffd}"),
            (b"\"caf\xe9\"", "caf\u{fffd}"),
        ] {
            assert_eq!(serde_json::from_slice::<String>(&mend(json)).unwrap(), text);
        }
        assert_eq!(mend(br"noise \ud8\"), br"noise \ud8\");
    }
}
