//! Finds a hunk's lines in a file: exactly if possible, else with growing tolerance.
//!
//! Equal lines get equal codes, so that finding a run of lines is one substring search, which is linear.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    collections::HashMap,
};

use memchr::memmem;

use super::limits::MAX_SEARCH_BYTES;

const CODE_BYTES: usize = 4;
/// What starting on a line costs, as bytes scanned.
const LINE_OVERHEAD: usize = 16;

#[derive(Clone, Copy)]
enum Tolerance {
    Exact,
    TrailingSpace,
    SurroundingSpace,
    /// Also typographic punctuation, and the replacement characters that a model sees for invalid UTF-8.
    Lookalikes,
}

const TOLERANCES: [Tolerance; 4] =
    [Tolerance::Exact, Tolerance::TrailingSpace, Tolerance::SurroundingSpace, Tolerance::Lookalikes];

pub struct Searcher<'a> {
    /// Without their line ends.
    lines: &'a [&'a [u8]],
    indexes: [OnceCell<Index<'a>>; TOLERANCES.len()],
    scanned: Cell<usize>,
}

impl<'a> Searcher<'a> {
    pub fn new(lines: &'a [&'a [u8]]) -> Self {
        Self { lines, indexes: Default::default(), scanned: Cell::new(0) }
    }

    /// Each search is linear, but thousands of hunks can each cost a pass. Once this holds, no result counts.
    pub fn has_given_up(&self) -> bool {
        self.scanned.get() > MAX_SEARCH_BYTES
    }

    /// The first line of the most exact match. Among equally exact ones, `starts` are tried in order.
    pub fn find(&self, wanted: &[&str], starts: &[usize]) -> Option<usize> {
        TOLERANCES.iter().zip(&self.indexes).find_map(|(&tolerance, index)| {
            let index = index.get_or_init(|| Index::new(self.lines, tolerance));
            starts.iter().find_map(|&start| index.find(wanted, start, &self.scanned))
        })
    }

    /// An anchor may be only a part of its line, as `def run` is.
    pub fn find_anchor(&self, anchor: &str, start: usize) -> Option<usize> {
        if self.has_given_up() {
            return None;
        }
        self.find(&[anchor], &[start]).or_else(|| {
            let part = memmem::Finder::new(anchor.trim());
            let is_word = |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let ends_in_word = is_word(part.needle().last());
            let holds_part = |line: &&[u8]| {
                self.scanned.update(|bytes| bytes + line.len() + LINE_OVERHEAD);
                part.find_iter(line).any(|at| !(ends_in_word && is_word(line.get(at + part.needle().len()))))
            };
            Some(start + self.lines.get(start..)?.iter().position(holds_part)?)
        })
    }
}

struct Index<'a> {
    tolerance: Tolerance,
    distinct: HashMap<Cow<'a, [u8]>, Occurrences>,
    codes: Vec<u8>,
}

struct Occurrences {
    first: usize,
    last: usize,
}

impl<'a> Index<'a> {
    fn new(lines: &[&'a [u8]], tolerance: Tolerance) -> Self {
        let mut distinct = HashMap::new();
        let mut codes = Vec::with_capacity(lines.len() * CODE_BYTES);
        for (number, line) in lines.iter().enumerate() {
            let seen = distinct.entry(tolerance.reduce(line)).or_insert(Occurrences { first: number, last: number });
            seen.last = number;
            codes.extend(seen.code());
        }
        Self { tolerance, distinct, codes }
    }

    /// Searches only where all the wanted lines occur, so that a miss rarely costs a pass over the file.
    fn find(&self, wanted: &[&str], mut earliest: usize, scanned: &Cell<usize>) -> Option<usize> {
        let mut latest = (self.codes.len() / CODE_BYTES).checked_sub(wanted.len())?;
        let mut needle = Vec::with_capacity(wanted.len() * CODE_BYTES);
        for (offset, line) in wanted.iter().enumerate() {
            let seen = self.distinct.get(self.tolerance.reduce(line.as_bytes()).as_ref())?;
            earliest = earliest.max(seen.first.saturating_sub(offset));
            latest = latest.min(seen.last.checked_sub(offset)?);
            needle.extend(seen.code());
        }
        let window = self.codes.get(earliest * CODE_BYTES..(latest + wanted.len()) * CODE_BYTES)?;
        let found = memmem::find(window, &needle);
        scanned.update(|bytes| bytes + found.unwrap_or(window.len()));
        Some(earliest + found? / CODE_BYTES)
    }
}

impl Occurrences {
    /// Only the first byte has its top bit set, so a match cannot start inside a code.
    fn code(&self) -> [u8; CODE_BYTES] {
        let digit = |place: usize| (self.first >> (7 * place)) as u8 & 0x7F;
        [0x80 | digit(0), digit(1), digit(2), digit(3)]
    }
}

impl Tolerance {
    fn reduce(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_ascii_end().into(),
            Self::Lookalikes if !line.is_ascii() => {
                let plain: String = String::from_utf8_lossy(line).chars().map(plain_lookalike).collect();
                plain.trim_ascii().as_bytes().to_vec().into()
            }
            Self::SurroundingSpace | Self::Lookalikes => line.trim_ascii().into(),
        }
    }
}

fn plain_lookalike(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201F}' => '"',
        '\u{FEFF}' => ' ',
        other if other.is_whitespace() => ' ',
        other => other,
    }
}
