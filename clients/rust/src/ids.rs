//! Ids as people type and read them: by their starts.

use std::{collections::BTreeMap, fmt::Display, ops::Bound, str::FromStr};

use rookery_protocol::{Page, Request, ThreadId};

use crate::{Client, ClientError, CommandError, layout::fitted};

/// The most entries that the host puts on a page.
pub const PAGE_SIZE: u32 = 1000;
const SHORTEST: usize = 8;
pub const NAMED_CANDIDATES: usize = 10;
const TITLE_COLUMNS: usize = 60;

/// Ids of one kind, each with a title to tell it by: all, or the neighbours of those that are asked about.
pub struct Ids {
    kind: &'static str,
    titles: BTreeMap<String, String>,
}

impl Ids {
    pub fn new<'a>(kind: &'static str, entries: impl IntoIterator<Item = (impl Display, &'a str)>) -> Self {
        let entries = entries.into_iter().map(|(id, title)| (id.to_string(), fitted(title, TITLE_COLUMNS)));
        Self { kind, titles: entries.collect() }
    }

    /// The one id that starts with `prefix`.
    pub fn find<Id: FromStr>(&self, prefix: &str) -> Result<Id, CommandError> {
        let (kind, start) = (self.kind, prefix.to_lowercase());
        let matches: Vec<_> =
            self.titles.iter().filter(|(id, _)| !start.is_empty() && id.starts_with(&start)).collect();
        let unknown = || CommandError::Usage(format!("no {kind} has an id that starts with {prefix:?}"));
        match matches[..] {
            [] => Err(unknown()),
            [(id, _)] => id.parse().map_err(|_| unknown()),
            _ => {
                let newest = matches.iter().rev().take(NAMED_CANDIDATES);
                let named: String = newest.map(|(id, title)| format!("\n  {}  {title}", self.short(id))).collect();
                let (count, more) = match matches.len() {
                    count @ ..=NAMED_CANDIDATES => (count.to_string(), ""),
                    _ => (format!("more than {NAMED_CANDIDATES}"), "\n  …"),
                };
                Err(CommandError::Usage(format!("{count} {kind}s start with {prefix}:{named}{more}")))
            }
        }
    }

    /// The shortest start that is this id's alone, and will stay so.
    pub fn short(&self, id: impl Display) -> String {
        let id = id.to_string();
        let before = self.titles.range::<String, _>(..&id).next_back();
        let after = self.titles.range::<String, _>((Bound::Excluded(&id), Bound::Unbounded)).next();
        // Ids start with their time, so none that is made later shares more with this one than one made now.
        let newest = ThreadId::generate().to_string();
        let rivals = before.into_iter().chain(after).map(|(rival, _)| rival).chain([&newest]);
        let shared = rivals.map(|rival| rival.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count()).max();
        id.chars().take(SHORTEST.max(shared.unwrap_or(0) + 1)).collect()
    }
}

/// The entries of every page of a list. `params` takes the cursor.
pub async fn all_pages<T, R: Request<Response = Page<T>>>(
    client: &Client,
    params: impl Fn(Option<String>) -> R,
) -> Result<Vec<T>, ClientError> {
    let (mut entries, mut cursor) = (Vec::new(), None);
    loop {
        let page = client.request(params(cursor)).await?;
        entries.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(entries);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: [&str; 3] = [
        "0190aaaa-1000-7000-8000-000000000000",
        "0190aaaa-1200-7000-8000-000000000000",
        "0190bbbb-0000-7000-8000-000000000000",
    ];

    #[test]
    fn a_short_id_is_unique_and_an_ambiguous_one_names_its_candidates() {
        let ids = Ids::new("thread", IDS.into_iter().zip(["one", "two", "three"]));
        assert_eq!(IDS.map(|id| ids.short(id)), ["0190aaaa-10", "0190aaaa-12", "0190bbbb"]);
        assert_eq!(ids.find::<String>("0190B").unwrap(), IDS[2]);
        let ambiguous = ids.find::<String>("0190a").unwrap_err().to_string();
        assert_eq!(ambiguous, "2 threads start with 0190a:\n  0190aaaa-12  two\n  0190aaaa-10  one");
        assert!(ids.find::<String>("").is_err() && ids.find::<String>("f").is_err());
    }

    #[test]
    fn a_later_id_does_not_make_a_short_one_ambiguous() {
        let id = ThreadId::generate();
        let short = Ids::new("thread", [(id, "")]).short(id);
        assert!(!ThreadId::generate().to_string().starts_with(&short));
    }
}
