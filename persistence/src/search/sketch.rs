//! Bloom filters of the text in segments, kept in memory only.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use rookery_domain::{Seq, ThreadId};

use super::Needle;
use crate::keys::{Link, Segment};

/// Past this, no more are kept. Evicting would not help, since searches visit the segments in turn.
const MAX_BYTES: usize = 16 << 20;
const MAX_WORDS: usize = 2048;
/// What the table takes for one, besides its words.
const ENTRY_BYTES: usize = 128;
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// One bit for each run of four bytes in a text. Its length is a power of two.
pub struct Sketch(Vec<u64>);

impl Sketch {
    pub fn blank() -> Self {
        Self(vec![0; MAX_WORDS])
    }

    pub fn add(&mut self, folded: &str) {
        for (word, bit) in bits(folded, self.0.len()) {
            self.0[word] |= bit;
        }
    }

    fn may_have(&self, folded: &str) -> bool {
        bits(folded, self.0.len()).all(|(word, bit)| self.0[word] & bit != 0)
    }

    /// Lays one half over the other, for as long as that leaves three bits in four clear.
    fn shrink(&mut self) {
        let set: usize = self.0.iter().map(|word| word.count_ones() as usize).sum();
        while self.0.len() > 1 && 4 * set <= self.0.len() / 2 * u64::BITS as usize {
            let upper = self.0.split_off(self.0.len() / 2);
            self.0.iter_mut().zip(upper).for_each(|(word, other)| *word |= other);
        }
        self.0.shrink_to_fit();
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.0[..]) + ENTRY_BYTES
    }
}

fn bits(text: &str, words: usize) -> impl Iterator<Item = (usize, u64)> {
    text.as_bytes().array_windows().map(move |run| {
        // After one multiplication, runs of letters still crowd into the same bits.
        let mixed = u64::from(u32::from_le_bytes(*run)).wrapping_mul(GOLDEN_RATIO);
        let hash = ((mixed ^ (mixed >> 32)).wrapping_mul(GOLDEN_RATIO) >> 40) as usize;
        ((hash >> 6) & (words - 1), 1 << (hash & 63))
    })
}

#[derive(Default)]
pub struct Sketches(RwLock<Kept>);

#[derive(Default)]
struct Kept {
    /// Each with the last record that it covers.
    segments: BTreeMap<Segment, (Seq, Sketch)>,
    bytes: usize,
}

impl Sketches {
    pub(super) fn rule_out(&self, link: Link, needle: &Needle) -> bool {
        let kept = self.0.read();
        kept.segments.get(&link.segment).is_some_and(|(last, sketch)| *last >= link.last && !sketch.may_have(&needle.0))
    }

    pub(super) fn keep(&self, link: Link, mut sketch: Sketch) {
        sketch.shrink();
        let mut kept = self.0.write();
        let earlier = kept.segments.get(&link.segment);
        let bytes = kept.bytes + sketch.bytes() - earlier.map_or(0, |(_, earlier)| earlier.bytes());
        if bytes <= MAX_BYTES && earlier.is_none_or(|(last, _)| *last < link.last) {
            kept.segments.insert(link.segment, (link.last, sketch));
            kept.bytes = bytes;
        }
    }

    /// An import may bring another thread of the same id.
    pub fn forget(&self, owner: ThreadId) {
        let mut kept = self.0.write();
        let segment = |first| Segment { owner, first };
        let gone = kept.segments.extract_if(segment(Seq(0))..=segment(Seq(u64::MAX)), |_, _| true);
        let freed: usize = gone.map(|(_, (_, sketch))| sketch.bytes()).sum();
        kept.bytes -= freed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shrunk_sketch_has_every_part_of_its_text_and_little_else() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters| (0..letters).map(|_| random.lowercase()).collect::<String>();
        for length in [10, 1000, 30_000] {
            let (text, mut sketch) = (word(length), Sketch::blank());
            sketch.add(&text);
            sketch.shrink();
            assert!(sketch.bytes() <= length + ENTRY_BYTES);
            assert!((0..length - 6).all(|at| sketch.may_have(&text[at..at + 1 + at % 7])));
            assert!((0..1000).filter(|_| sketch.may_have(&word(7))).count() < 20);
        }
    }
}
