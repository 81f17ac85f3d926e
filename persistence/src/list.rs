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
        Ok(query.first_of(found))
    }

    /// The same, of these threads only. It reads no others.
    pub fn list_among(
        &self,
        threads: &[ThreadId],
        query: &ListQuery,
        keep: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Summary>> {
        let (database, mut found) = (self.shared.database()?, Vec::new());
        for thread in threads {
            found.extend(database.readable_summary(*thread)?.filter(|summary| query.finds(summary) && keep(summary)));
        }
        Ok(query.first_of(found))
    }

    /// All of this source, archived or not.
    pub fn all_of(&self, source: Source) -> Result<Vec<Summary>> {
        let query = |archived| ListQuery {
            archived,
            sources: vec![source],
            cwds: None,
            order: Order::Created,
            direction: Direction::Forward,
            start: None,
            limit: usize::MAX,
        };
        Ok([self.list(&query(false), |_| true)?, self.list(&query(true), |_| true)?].concat())
    }

    fn list_range(&self, prefix: &Key, query: &ListQuery, keep: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>> {
        let database = self.shared.database()?;
        let (low, high) = (prefix.clone(), prefix.clone().bytes(&[u8::MAX; 24]));
        let start = query.start.map(|start| start.append_to(prefix.clone()));
        let range = match query.direction {
            Direction::Forward => start.unwrap_or(low)..=high,
            Direction::Backward => low..=start.unwrap_or(high),
        };
        let mut found = Vec::new();
        for key in database.tree.scan(range, query.direction).keys() {
            let key = key?;
            let mut fields = Fields::after(prefix, &key);
            let Some((_, thread)) = fields.number().zip(fields.thread()) else { continue };
            found.extend(database.readable_summary(thread)?.filter(&keep));
            if found.len() >= query.limit {
                break;
            }
        }
        Ok(found)
    }
}

impl ListQuery {
    fn finds(&self, summary: &Summary) -> bool {
        let cursor = self.order.cursor(summary);
        let is_reached = |start| if self.direction == Direction::Forward { cursor >= start } else { cursor <= start };
        summary.is_listed()
            && summary.archived == self.archived
            && self.sources.contains(&summary.origin.source)
            && self.cwds.as_ref().is_none_or(|cwds| cwds.contains(&summary.settings.cwd))
            && self.start.is_none_or(is_reached)
    }

    fn first_of(&self, mut found: Vec<Summary>) -> Vec<Summary> {
        found.sort_by_key(|summary| self.order.cursor(summary));
        found.dedup_by_key(|summary| summary.id);
        if self.direction == Direction::Backward {
            found.reverse();
        }
        found.truncate(self.limit);
        found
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
    let key = Table::Lists.key().bytes(&[archived.into()]).source(source).bytes(&[order as u8, cwd.is_some().into()]);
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
