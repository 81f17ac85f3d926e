//! A search term, and where it is in a text.

use std::ops::Range;

const CHARS_BEFORE: usize = 48;
const CHARS_AFTER: usize = 96;

pub struct Needle(pub(super) String);

impl Needle {
    pub fn new(term: &str) -> Self {
        Self(fold(term))
    }

    pub(super) fn places<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = usize> + 'a {
        memchr::memmem::find_iter(folded.as_bytes(), &self.0)
    }

    /// One line around the match at `at`, and the match's place in it in UTF-16 code units.
    pub(super) fn snippet(&self, text: &str, at: usize) -> (String, Range<usize>) {
        let (before, rest) = text.split_at(at);
        let (found, after) = rest.split_at(self.0.len());
        let lead = match before.char_indices().rev().nth(CHARS_BEFORE) {
            Some((cut, dropped)) => format!("... {}", on_one_line(&before[cut + dropped.len_utf8()..]).trim_start()),
            None => on_one_line(before).trim_start().to_owned(),
        };
        let tail = match after.char_indices().nth(CHARS_AFTER) {
            Some((cut, _)) => format!("{} ...", on_one_line(&after[..cut]).trim_end()),
            None => on_one_line(after).trim_end().to_owned(),
        };
        let found = on_one_line(found);
        let start = lead.encode_utf16().count();
        (format!("{lead}{found}{tail}"), start..start + found.encode_utf16().count())
    }
}

/// In lower case, with every offset as it was. The few letters whose other case has another length stay as they are.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |letter: char| match letter {
        'ς' => 'σ',
        _ => letter.to_lowercase().next().filter(|lower| lower.len_utf8() == letter.len_utf8()).unwrap_or(letter),
    };
    // Most such texts are still mostly ASCII, which is folded in one pass at the end.
    let (mut folded, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.bytes().position(|byte| !byte.is_ascii()) {
        let (run, mut letters) = (&rest[..at], rest[at..].chars());
        folded.push_str(run);
        folded.extend(letters.next().map(lower));
        rest = letters.as_str();
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

fn on_one_line(text: &str) -> String {
    let mut letters: Vec<char> = text.chars().map(|it| if it.is_whitespace() { ' ' } else { it }).collect();
    letters.dedup_by(|later, earlier| *later == ' ' && *earlier == ' ');
    letters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_marks_the_match_whatever_surrounds_it() {
        let long = format!("{}İK😀\r\n\t GRÖßE ΟΔΌΣ {}", "é".repeat(99), "ü".repeat(200));
        for (text, term, marked) in [(&*long, "größe οδός", "GRÖßE ΟΔΌΣ"), (" a\nb ", "A\nB", "a b"), ("x", "X", "x")]
        {
            let needle = Needle::new(term);
            let (snippet, range) = needle.snippet(text, needle.places(&fold(text)).next().unwrap());
            let units: Vec<u16> = snippet.encode_utf16().collect();
            assert_eq!(String::from_utf16(&units[range]).unwrap(), marked);
            assert!(!snippet.contains('\n') && snippet.chars().count() < 170, "{snippet}");
        }
    }
}
