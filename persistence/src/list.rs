//! Listing threads. Each thread is indexed by both of its times, once among all and once within its cwd.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use rookery_domain::{Millis, Source, Summary, ThreadId};

use crate::{
    Direction, Error, Result, Store,
    keys::{Fields, Key, Table},
};

pub struct ListQuery {
    pub archived: bool,
    pub sources: Vec<Source>,
    /// Any, if absent.
    pub cwds: Option<Vec<PathBuf>>,
    pub order: Order,
    pub direction: Direction,
    /// Inclusive.
    pub start: Option<ListCursor>,
    pub limit: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Created = 0,
    Updated = 1,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListCursor(Millis, ThreadId);

impl Order {
    pub fn cursor(self, summary: &Summary) -> ListCursor {
        ListCursor(if self == Self::Created { summary.created_at } else { summary.updated_at }, summary.id)
    }
}

impl Store {
    /// The first `limit` threads that the query finds and that `keep` accepts.
    pub fn list(&self, query: &ListQuery, keep: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>> {
        let cwds: Vec<_> = query.cwds.as_ref().map_or(vec![None], |cwds| cwds.iter().map(|cwd| Some(&**cwd)).collect());
        let mut found = Vec::new();
        for (&source, &cwd) in query.sources.iter().flat_map(|source| cwds.iter().map(move |cwd| (source, cwd))) {
            found.extend(self.list_range(&prefix(query.archived, source, query.order, cwd), query, &keep)?);
        }
        found.sort_by_key(|summary| query.order.cursor(summary));
        found.dedup_by_key(|summary| summary.id);
        if query.direction == Direction::Backward {
            found.reverse();
        }
        found.truncate(query.limit);
        Ok(found)
    }

    /// All of this source that `keep` accepts, archived or not.
    pub fn all_of(&self, source: Source, keep: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>> {
        let query = |archived| ListQuery {
            archived,
            sources: vec![source],
            cwds: None,
            order: Order::Created,
            direction: Direction::Forward,
            start: None,
            limit: usize::MAX,
        };
        Ok([self.list(&query(false), &keep)?, self.list(&query(true), &keep)?].concat())
    }

    fn list_range(&self, prefix: &Key, query: &ListQuery, keep: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>> {
        let database = self.shared.database()?;
        let (low, high) = (prefix.clone(), prefix.clone().bytes(&[u8::MAX; 24]));
        let start = query.start.map(|start| start.append_to(prefix.clone()));
        let keys: Box<dyn Iterator<Item = _>> = match query.direction {
            Direction::Forward => Box::new(database.tree.range(start.unwrap_or(low)..=high).keys()),
            Direction::Backward => Box::new(database.tree.range(low..=start.unwrap_or(high)).keys().rev()),
        };
        let mut found = Vec::new();
        for key in keys {
            let key = key?;
            let mut fields = Fields::after(prefix, &key);
            let Some((_, thread)) = fields.number().zip(fields.thread()) else { continue };
            match database.summary(thread) {
                Ok(summary) => found.extend(summary.filter(&keep)),
                Err(error @ Error::Damaged { .. }) => tracing::warn!(%error, "a thread is left out of a list"),
                Err(error) => return Err(error),
            }
            if found.len() >= query.limit {
                break;
            }
        }
        Ok(found)
    }
}

pub(crate) fn keys(summary: &Summary) -> Vec<Key> {
    let key = |order: Order, cwd| {
        order.cursor(summary).append_to(prefix(summary.archived, summary.origin.source, order, cwd))
    };
    let orders = [Order::Created, Order::Updated].into_iter().filter(|_| summary.is_listed());
    orders.flat_map(|order| [key(order, None), key(order, Some(&summary.settings.cwd))]).collect()
}

fn prefix(archived: bool, source: Source, order: Order, cwd: Option<&Path>) -> Key {
    let source = match source {
        Source::App => b'a',
        Source::Exec => b'e',
        Source::SubAgent => b's',
        Source::Comparison => b'c',
    };
    let key = Table::Lists.key().bytes(&[archived.into(), source, order as u8, cwd.is_some().into()]);
    cwd.map_or(key.clone(), |cwd| key.digest(cwd.as_os_str().as_encoded_bytes()))
}

impl ListCursor {
    fn append_to(self, key: Key) -> Key {
        key.number(self.0).thread(self.1)
    }
}

impl fmt::Display for ListCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

impl FromStr for ListCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(time, thread): (&str, &str)| Some(Self(time.parse().ok()?, thread.parse().ok()?));
        text.split_once('.').and_then(parse).ok_or_else(|| Error::BadCursor(text.to_owned()))
    }
}
