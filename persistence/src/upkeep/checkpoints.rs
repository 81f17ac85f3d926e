//! Which checkpoints the log still names.

use std::collections::HashSet;

use rookery_domain::{Checkpoint, Seq};

use super::walk::Walk;
use crate::{Error, Result, Store};

impl Store {
    /// Fails on a damaged thread, whose checkpoints may be all that is left of its work.
    pub fn named_checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let (mut walk, mut named) = (Walk::new(self, None)?, HashSet::new());
        while let Some((thread, route)) = walk.next_thread()? {
            for piece in route.map_err(|why| Error::damaged(thread, why))?.pieces {
                for seq in piece.from.0..=piece.last.0 {
                    let record = walk.read(&piece, Seq(seq))?.map_err(|why| Error::damaged(thread, why))?;
                    named.extend(record.event.checkpoints().into_iter().cloned());
                }
            }
        }
        Ok(named.into_iter().collect())
    }
}
