//! A command's output, in bounded memory however much there is.

use std::collections::VecDeque;

use encoding_rs::{Decoder, UTF_8};
use rookery_domain::KEPT_OUTPUT_BYTES;

/// Clients are streamed this much, and see the end in the completed item.
const STREAMED_BYTES: usize = 1 << 20;
const HALF: usize = KEPT_OUTPUT_BYTES / 2;

pub struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
    /// How many of those came before the stream began.
    before_stream: usize,
    /// Holds a character that a read has cut in two.
    decoder: Decoder,
}

impl Output {
    pub fn new() -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            before_stream: 0,
            decoder: UTF_8.new_decoder_without_bom_handling(),
        }
    }

    /// Takes the next bytes, or none at the end, and returns the text to stream for them.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let text = match STREAMED_BYTES.saturating_sub(self.total - self.before_stream) {
            0 => String::new(),
            room => self.decode(&bytes[..bytes.len().min(room)], bytes.is_empty()),
        };
        let (head, rest) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        let tail = &rest[rest.len().saturating_sub(HALF)..];
        self.head.extend_from_slice(head);
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(HALF));
        self.tail.extend(tail);
        self.total += bytes.len();
        text
    }

    pub fn is_flooded(&self) -> bool {
        self.total > STREAMED_BYTES
    }

    /// Begins the stream anew, with what is kept so far.
    pub fn restart_stream(&mut self) -> String {
        (self.before_stream, self.decoder) = (self.total, UTF_8.new_decoder_without_bom_handling());
        self.decode(&self.kept(), false)
    }

    /// Leaves only a character that is not yet whole.
    pub fn take_text(&mut self) -> String {
        let kept = std::mem::replace(self, Self::new()).kept();
        let is_cut = |end: &&[u8]| str::from_utf8(end).is_err_and(|fault| fault.error_len().is_none());
        let cut = kept.utf8_chunks().last().map(|chunk| chunk.invalid()).filter(is_cut).unwrap_or_default();
        if !cut.is_empty() {
            self.push(cut);
        }
        String::from_utf8_lossy(&kept[..kept.len() - cut.len()]).into_owned()
    }

    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.kept()).into_owned()
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, is_last);
        text
    }

    fn kept(&self) -> Vec<u8> {
        let mut kept = self.head.clone();
        let left_out = self.total - kept.len() - self.tail.len();
        if left_out > 0 {
            kept.extend_from_slice(format!("\n[... {left_out} bytes are left out ...]\n").as_bytes());
        }
        kept.extend(&self.tail);
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_in_pieces(bytes: &[u8], size: usize) -> (String, String) {
        let mut output = Output::new();
        let streamed = bytes.chunks(size).chain([&[][..]]).map(|piece| output.push(piece)).collect();
        (streamed, output.into_text())
    }

    #[test]
    fn the_stream_equals_what_is_kept_wherever_reads_cut_it() {
        let bytes = ["\u{feff}grüße 🦀".as_bytes(), b"\xff and a cut \xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let (streamed, kept) = read_in_pieces(&bytes, size);
            assert_eq!(kept, "\u{feff}grüße 🦀\u{fffd} and a cut \u{fffd}");
            assert_eq!(streamed, kept);
        }
    }

    #[test]
    fn a_character_that_is_cut_between_two_calls_goes_to_the_later() {
        let bytes = "a🦀b".as_bytes();
        for cut in 2..5 {
            let mut output = Output::new();
            assert_eq!([output.push(&bytes[..cut]), output.take_text()], ["a", "a"]);
            let streamed = output.restart_stream() + &output.push(&bytes[cut..]);
            assert_eq!([streamed, output.take_text()], ["🦀b", "🦀b"]);
        }
    }

    #[test]
    fn a_flood_keeps_its_start_and_end() {
        let flood = format!("start{}end", "x".repeat(3_000_000));
        for size in [1000, 100_000] {
            let (streamed, kept) = read_in_pieces(flood.as_bytes(), size);
            assert_eq!(streamed, flood[..1 << 20]);
            let (head, tail) = kept.split_once("\n[... 2868936 bytes are left out ...]\n").unwrap();
            assert_eq!((head, tail), (&flood[..65536], &flood[flood.len() - 65536..]));
        }
    }
}
