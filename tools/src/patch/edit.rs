//! Applies hunks to a file's bytes, and keeps every byte that they do not change.

use std::{ops::Range, path::Path};

use super::{
    PatchError, Refusal,
    error::excerpt,
    parse::{Hunk, HunkLine},
    search::Searcher,
};

const BOM: &str = "\u{feff}";

/// `path` is for errors only.
pub fn apply_hunks(bytes: &[u8], hunks: &[Hunk], path: &Path) -> Result<Vec<u8>, PatchError> {
    let text = Text::split(bytes);
    let searcher = Searcher::new(&text.lines);
    let mut locator = Locator { searcher, line_count: text.lines.len(), after_hunk: 0, after_change: 0 };
    let mut replacements = Vec::new();
    for (hunk, number) in hunks.iter().zip(1..) {
        let found = locator.locate(hunk);
        if locator.searcher.has_given_up() {
            return Err(Refusal::LongSearch.of(path));
        }
        let found = found.map_err(|problem| PatchError::Mismatch { path: path.to_owned(), hunk: number, problem })?;
        replacements.extend(found);
    }
    // A hunk that only appends may come before others.
    replacements.sort_by_key(|replacement| replacement.old.start == text.lines.len());
    Ok(text.splice(&replacements))
}

/// One run of removed and added lines.
struct Replacement<'a> {
    old: Range<usize>,
    new: Vec<&'a str>,
}

/// Places hunks one after another.
struct Locator<'a> {
    searcher: Searcher<'a>,
    line_count: usize,
    after_hunk: usize,
    /// A hunk may begin this early, in the context that ends the one before.
    after_change: usize,
}

impl Locator<'_> {
    fn locate<'h>(&mut self, hunk: &Hunk<'h>) -> Result<Vec<Replacement<'h>>, String> {
        let anchor = self.follow_anchors(&hunk.anchors)?;
        let mut wanted: Vec<&str> = (hunk.lines.iter())
            .filter_map(|line| match line {
                HunkLine::Context(text) | HunkLine::Removed(text) => Some(*text),
                HunkLine::Added(_) => None,
            })
            .collect();
        let start = if wanted.is_empty() {
            match anchor.filter(|_| !hunk.at_end_of_file) {
                Some(anchor) => anchor + 1,
                None if hunk.anchors.is_empty() || hunk.at_end_of_file => {
                    return Ok(replacements(&hunk.lines, self.line_count));
                }
                None => return Err("it adds lines after an `@@` line that an earlier hunk has passed".to_owned()),
            }
        } else {
            let mut found = self.find(&wanted, anchor, hunk.at_end_of_file);
            // Models take the end of the last line for one more, empty, line.
            if found.is_none() && wanted.len() > 1 && matches!(hunk.lines.last(), Some(HunkLine::Context(""))) {
                wanted.pop();
                found = self.find(&wanted, anchor, hunk.at_end_of_file);
            }
            found.ok_or_else(|| self.explain_miss(&wanted, hunk))?
        };
        let replacements = replacements(&hunk.lines, start);
        self.after_hunk = start + wanted.len();
        self.after_change = replacements.last().map_or(start, |last| last.old.end);
        Ok(replacements)
    }

    /// The line of the last anchor that lies ahead. Hunks in one function repeat anchors that lie behind.
    fn follow_anchors(&self, anchors: &[&str]) -> Result<Option<usize>, String> {
        let mut reached = None;
        for anchor in anchors {
            match self.searcher.find_anchor(anchor, reached.map_or(self.after_change, |line| line + 1)) {
                Some(line) => reached = Some(line),
                None if reached.is_none() && self.searcher.find_anchor(anchor, 0).is_some() => {}
                None => return Err(format!("the line after `@@` was not found:\n{}", excerpt(&[anchor]))),
            }
        }
        Ok(reached)
    }

    fn find(&self, wanted: &[&str], anchor: Option<usize>, at_end_of_file: bool) -> Option<usize> {
        if at_end_of_file {
            let start = self.line_count.checked_sub(wanted.len()).filter(|&start| start >= self.after_change)?;
            return self.searcher.find(wanted, &[start]);
        }
        match anchor {
            // The hunk may repeat the anchor as its own first line.
            Some(anchor) => self.searcher.find(wanted, &[anchor]),
            None => self.searcher.find(wanted, &[self.after_hunk, self.after_change]),
        }
    }

    fn explain_miss(&self, wanted: &[&str], hunk: &Hunk) -> String {
        let is_present = |lines: &[&str]| self.searcher.find(lines, &[0]).is_some();
        let problem = if !is_present(wanted) {
            match wanted.iter().find(|line| wanted.len() > 1 && !is_present(&[line])) {
                Some(line) => format!("the file has no line `{}`; read it again. The hunk expects", excerpt(&[line])),
                None => "these lines were not found; read the file again".to_owned(),
            }
        } else if hunk.at_end_of_file {
            "these lines do not end the file, as `*** End of File` says".to_owned()
        } else {
            "these lines occur only above the hunk's `@@` line or the hunk before; keep the file's order".to_owned()
        };
        format!("{problem}:\n{}", excerpt(wanted))
    }
}

fn replacements<'a>(lines: &[HunkLine<'a>], start: usize) -> Vec<Replacement<'a>> {
    let mut runs = Vec::new();
    let mut next = start;
    for run in lines.split(|line| matches!(line, HunkLine::Context(_))) {
        let added = |line: &HunkLine<'a>| if let HunkLine::Added(text) = line { Some(*text) } else { None };
        let new: Vec<&str> = run.iter().filter_map(added).collect();
        let old = next..next + run.len() - new.len();
        next = old.end + 1;
        if !run.is_empty() {
            runs.push(Replacement { old, new });
        }
    }
    runs
}

struct Text<'a> {
    has_bom: bool,
    lines: Vec<&'a [u8]>,
    /// One for each line. A last line without an end has the one that it would get.
    ends: Vec<LineEnd>,
    lacks_final_end: bool,
}

#[derive(Clone, Copy, Default)]
enum LineEnd {
    #[default]
    Lf,
    CrLf,
}

impl LineEnd {
    fn bytes(self) -> &'static [u8] {
        match self {
            Self::Lf => b"\n",
            Self::CrLf => b"\r\n",
        }
    }
}

impl<'a> Text<'a> {
    fn split(bytes: &'a [u8]) -> Self {
        let body = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let mut end = LineEnd::default();
        let split_end = |line: &'a [u8]| {
            let text;
            (text, end) = match line {
                [text @ .., b'\r', b'\n'] => (text, LineEnd::CrLf),
                [text @ .., b'\n'] => (text, LineEnd::Lf),
                text => (text, end),
            };
            (text, end)
        };
        let (lines, ends) = body.split_inclusive(|&byte| byte == b'\n').map(split_end).unzip();
        let lacks_final_end = body.last().is_some_and(|&byte| byte != b'\n');
        Self { has_bom: body.len() < bytes.len(), lines, ends, lacks_final_end }
    }

    fn splice(&self, replacements: &[Replacement]) -> Vec<u8> {
        let kept = |range: Range<usize>| range.map(|number| (self.lines[number], self.ends[number]));
        let mut lines = Vec::with_capacity(self.lines.len());
        let mut next = 0;
        for Replacement { old, new } in replacements {
            lines.extend(kept(next..old.start));
            for (offset, text) in new.iter().enumerate() {
                let repeats_bom = self.has_bom && lines.is_empty();
                let text = text.strip_prefix(BOM).filter(|_| repeats_bom).unwrap_or(text);
                // The line that this one replaces, else the nearest one above it, else the first.
                let neighbour = (old.start + offset).min(old.end.saturating_sub(1));
                lines.push((text.as_bytes(), self.ends.get(neighbour).copied().unwrap_or_default()));
            }
            next = old.end;
        }
        lines.extend(kept(next..self.lines.len()));

        let mut bytes = if self.has_bom { BOM.as_bytes().to_vec() } else { Vec::new() };
        for (count, (text, end)) in (1..).zip(&lines) {
            bytes.extend_from_slice(text);
            if count < lines.len() || !self.lacks_final_end {
                bytes.extend_from_slice(end.bytes());
            }
        }
        bytes
    }
}
