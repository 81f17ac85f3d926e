//! Finding text in what users and agents said.
//!
//! There is no stored index, so a commit pays nothing for this. A search parses only messages, and leaves a
//! [`Sketch`] of each segment in which it found nothing, so that later searches can pass over most of the store.

mod needle;
mod sketch;

use std::{
    collections::VecDeque,
    iter,
    sync::Arc,
    time::{Duration, Instant},
};

pub use needle::Needle;
use needle::fold;
use rookery_domain::{Event, ItemId, Part, Record, Seq, Summary, Text, ThreadId};
use rookery_protocol::{Page, SearchOccurrence};
use sketch::Sketch;
pub(crate) use sketch::Sketches;

use crate::{Error, History, ListQuery, Result, Store, timeline};

/// How many threads are listed at a time.
const CANDIDATES: usize = 64;

/// A search through the threads of a list, in its order.
pub struct Search {
    needle: Needle,
    /// Starts at the first thread that has not been listed.
    query: ListQuery,
    listed: VecDeque<Summary>,
    has_listed_all: bool,
    wanted: usize,
}

impl Search {
    pub fn new(needle: Needle, query: ListQuery) -> Self {
        let (wanted, query) = (query.limit, ListQuery { limit: CANDIDATES + 1, ..query });
        Self { needle, query, listed: VecDeque::new(), has_listed_all: false, wanted }
    }

    pub fn is_finished(&self) -> bool {
        self.wanted == 0 || (self.has_listed_all && self.listed.is_empty())
    }

    /// Searches whole threads for about this long, and returns those that match, each with a snippet. Blocks.
    pub fn advance(&mut self, store: &Store, time: Duration) -> Result<Vec<(Summary, String)>> {
        let (started, mut found) = (Instant::now(), Vec::new());
        while self.wanted > 0
            && let Some(summary) = self.next_thread(store)?
        {
            match self.snippet_in(store, summary.id) {
                Ok(Some(snippet)) => {
                    found.push((summary, snippet));
                    self.wanted -= 1;
                }
                Ok(None) | Err(Error::NoThread(_)) => {}
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(error) => tracing::warn!(%error, "a thread is left out of a search"),
            }
            if started.elapsed() >= time {
                break;
            }
        }
        Ok(found)
    }

    fn next_thread(&mut self, store: &Store) -> Result<Option<Summary>> {
        if self.listed.is_empty() && !self.has_listed_all {
            self.listed = store.list(&self.query, |_| true)?.into();
            self.query.start = self
                .listed
                .drain(CANDIDATES.min(self.listed.len())..)
                .next()
                .map(|next| self.query.order.cursor(&next));
            self.has_listed_all = self.query.start.is_none();
        }
        Ok(self.listed.pop_front())
    }

    fn snippet_in(&self, store: &Store, thread: ThreadId) -> Result<Option<String>> {
        let (history, sketches) = (History::stored(store.shared.clone(), thread)?, &store.shared.sketches);
        for link in history.links_from(history.last()) {
            let link = link?;
            if sketches.rule_out(link, &self.needle) {
                continue;
            }
            let mut sketch = Sketch::blank();
            for record in history.messages_between(link.segment.first, link.last) {
                let Some((_, text)) = said(&*record?) else { continue };
                let folded = fold(&text);
                if let Some(at) = self.needle.places(&folded).next() {
                    return Ok(Some(self.needle.snippet(&text, at).0));
                }
                sketch.add(&folded);
            }
            sketches.keep(link, sketch);
        }
        Ok(None)
    }
}

/// Each place in a thread's messages, oldest first. A cursor is a seq, and an offset in that message.
pub fn occurrences(
    history: &History,
    needle: &Needle,
    cursor: Option<&str>,
    limit: usize,
) -> Result<Page<SearchOccurrence>> {
    let parse = |(seq, offset): (&str, &str)| Some((Seq(seq.parse().ok()?), offset.parse::<usize>().ok()?));
    let start = cursor.map(|it| it.split_once('.').and_then(parse).ok_or_else(|| Error::BadCursor(it.to_owned())));
    let (start, mut found) = (start.transpose()?.unwrap_or_default(), Vec::new());
    for record in history.messages_between(start.0, history.last()) {
        let record = record?;
        let Some((turn_id, (item_id, text))) = record.turn.zip(said(&record)) else { continue };
        let skipped = if record.seq == start.0 { text.ceil_char_boundary(start.1) } else { 0 };
        let folded = fold(&text[skipped..]);
        for at in needle.places(&folded).map(|at| skipped + at) {
            let (snippet, snippet_match_range) = needle.snippet(&text, at);
            let turn_cursor = history.turn_start(turn_id)?.to_string();
            let occurrence = SearchOccurrence { turn_id, item_id, snippet, snippet_match_range, turn_cursor };
            found.push((format!("{}.{at}", record.seq), occurrence));
            if found.len() > limit {
                return Ok(timeline::page(found, limit));
            }
        }
    }
    Ok(timeline::page(found, limit))
}

fn said(record: &Record) -> Option<(ItemId, Text)> {
    if let Event::AgentSaid { message, .. } = &record.event {
        return Some((message.id, message.text.clone()));
    }
    let message = record.event.user_message()?;
    let texts =
        message.parts.iter().filter_map(|part| if let Part::Text { text, .. } = part { Some(&**text) } else { None });
    Some((message.id, texts.collect::<Vec<_>>().join("\n").into()))
}

/// Whether [`said`] finds a message in the record with this JSON. An event's name precedes its content.
fn is_message(json: &[u8]) -> bool {
    const FIELD: &[u8] = br#""event":"#;
    let event = memchr::memmem::find(json, FIELD).map_or(json, |at| &json[at + FIELD.len()..]);
    [&br#"{"user_said""#[..], br#"{"input_queued""#, br#"{"agent_said""#].iter().any(|name| event.starts_with(name))
}

impl History {
    /// At least the records from `first` to `last` that hold a message.
    fn messages_between(&self, first: Seq, last: Seq) -> impl Iterator<Item = Result<Arc<Record>>> {
        let mut next = Some(first);
        iter::from_fn(move || {
            let found = self.next_where(next.take()?, last, is_message).transpose()?;
            next = found.as_ref().ok().map(|record| record.seq.next());
            Some(found)
        })
    }
}
