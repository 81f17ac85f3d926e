//! The chain of segments under a head. Finding the one that holds a record takes logarithmic time in its depth.

use std::collections::BTreeMap;

use rookery_domain::Seq;
use serde::{Deserialize, Serialize};

use crate::{Result, database::Database, keys::Link};

/// What a segment stands on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Footing {
    pub base: Link,
    /// A shortcut, `span` segments down. Spans are those of a skew-binary list: 1, 1, 3, 1, 1, 3, 7, and so on.
    pub far: Link,
    span: u64,
}

impl Footing {
    pub fn on(base: Link, database: &Database) -> Self {
        // Damage below costs only the shortcut.
        let under = |link: Link| database.footing(link.segment).ok().flatten();
        match under(base).and_then(|near| Some((near, under(near.far)?))) {
            Some((near, far)) if near.span == far.span => Self { base, far: far.far, span: 2 * far.span + 1 },
            _ => Self { base, far: base, span: 1 },
        }
    }
}

/// The part of a chain that has been read.
pub struct Lineage {
    head: Link,
    /// Each link by the first seq of its segment.
    links: BTreeMap<Seq, Link>,
    footings: BTreeMap<Seq, Option<Footing>>,
}

impl Lineage {
    pub fn new(head: Link) -> Self {
        Self { head, links: BTreeMap::new(), footings: BTreeMap::new() }
    }

    /// The last segment that starts at or before `seq`, and the one after that.
    pub fn neighbours(
        &mut self,
        seq: Seq,
        read: impl Fn(Link) -> Result<Option<Footing>>,
    ) -> Result<(Option<Link>, Option<Link>)> {
        if self.head.segment.first <= seq {
            return Ok((Some(self.head), None));
        }
        let mut later = self.links.range(seq.next()..).next().map_or(self.head, |(_, link)| *link);
        loop {
            let footing = self.footings.get(&later.segment.first).map_or_else(|| read(later), |known| Ok(*known))?;
            self.footings.insert(later.segment.first, footing);
            let Some(Footing { base, far, .. }) = footing else { return Ok((None, Some(later))) };
            if base.segment.first <= seq {
                return Ok((Some(base), Some(later)));
            }
            later = if far.segment.first > seq { far } else { base };
            self.links.insert(later.segment.first, later);
        }
    }
}
