//! Which paths match a query best.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{CaseMatching, Normalization, Pattern},
};
use rookery_protocol::{FileMatch, FileMatchType};

use super::{in_parallel, index::Listing};

const MAX_MATCHES: usize = 50;
/// A file's own name counts for more than any fuzzy score, which stays below this.
const TIER: u32 = 1 << 16;

pub struct Query<'a> {
    text: &'a str,
    pattern: Pattern,
}

/// The lesser is the better: a higher score, then a shorter path, then the alphabet.
type Rank<Path> = (Reverse<u32>, usize, Path);

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.trim(), pattern: Pattern::parse(text, CaseMatching::Ignore, Normalization::Smart) }
    }

    /// Includes the best ones, in no order.
    pub fn best_in(&self, root: &str, listings: &[Arc<Listing>]) -> Vec<FileMatch> {
        if self.pattern.atoms.is_empty() {
            return Vec::new();
        }
        in_parallel(listings, |share| {
            let (mut matcher, mut characters) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
            let best = self.scan(share, &mut matcher);
            let describe = |((Reverse(score), _, path), is_folder): (Rank<String>, bool)| {
                let mut indices = Vec::new();
                self.pattern.indices(haystack(&path, &mut characters), &mut matcher, &mut indices);
                indices.sort_unstable();
                indices.dedup();
                FileMatch {
                    root: root.to_owned(),
                    file_name: path.rsplit('/').next().unwrap_or_default().to_owned(),
                    path,
                    match_type: if is_folder { FileMatchType::Directory } else { FileMatchType::File },
                    score,
                    indices: Some(indices),
                }
            };
            best.into_iter().map(describe).collect()
        })
    }

    fn scan(&self, listings: &[Arc<Listing>], matcher: &mut Matcher) -> BinaryHeap<(Rank<String>, bool)> {
        let (mut best, mut path, mut characters) =
            (BinaryHeap::<(Rank<String>, bool)>::new(), String::new(), Vec::new());
        for listing in listings {
            path.clone_from(&listing.prefix);
            for (name, is_folder) in listing.entries() {
                let worst = best.peek().filter(|_| best.len() == MAX_MATCHES);
                let to_beat = worst.map(|((score, length, path), _)| (*score, *length, path.as_str()));
                let tier = self.tier(name);
                if to_beat.is_some_and(|(Reverse(score), ..)| score / TIER > tier) {
                    continue;
                }
                path.truncate(listing.prefix.len());
                path += name;
                let Some(fuzzy) = self.pattern.score(haystack(&path, &mut characters), matcher) else { continue };
                let score = Reverse(tier * TIER + fuzzy.min(TIER - 1));
                if to_beat.is_none_or(|to_beat| (score, path.len(), path.as_str()) < to_beat) {
                    best.push(((score, path.len(), path.clone()), is_folder));
                    if best.len() > MAX_MATCHES {
                        best.pop();
                    }
                }
            }
        }
        best
    }

    /// Whether the name is the query, starts with it, or holds it.
    fn tier(&self, name: &str) -> u32 {
        let query = self.text.as_bytes();
        match name.as_bytes().windows(query.len().max(1)).position(|part| part.eq_ignore_ascii_case(query)) {
            Some(0) if name.len() == query.len() => 3,
            Some(0) => 2,
            Some(_) => 1,
            None => 0,
        }
    }
}

pub fn best_of(mut matches: Vec<FileMatch>) -> Vec<FileMatch> {
    fn rank(found: &FileMatch) -> Rank<&str> {
        (Reverse(found.score), found.path.len(), &found.path)
    }
    matches.sort_by(|one, other| rank(one).cmp(&rank(other)));
    matches.dedup();
    matches.truncate(MAX_MATCHES);
    matches
}

/// By character, where the library would go by grapheme, so that a client can use the indices.
fn haystack<'a>(path: &'a str, characters: &'a mut Vec<char>) -> Utf32Str<'a> {
    if path.is_ascii() {
        return Utf32Str::Ascii(path.as_bytes());
    }
    characters.clear();
    characters.extend(path.chars());
    Utf32Str::Unicode(characters)
}
