//! A range of keys, merged from all layers.

use std::{iter::Peekable, ops::Bound};

use super::{Bytes, Layers, Write};
use crate::{Direction, Result};

pub type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);
pub const EVERYTHING: Bounds = (Bound::Unbounded, Bound::Unbounded);

type Layer = Box<dyn Iterator<Item = Result<Write>>>;

/// Keys with their values. It ends after an error.
pub struct Scan {
    /// The newest first.
    layers: Vec<Peekable<Layer>>,
    direction: Direction,
}

impl Scan {
    pub(super) fn new(Layers { hot, sealed, cold }: &Layers, bounds: Bounds, direction: Direction) -> Self {
        let generations = [hot].into_iter().chain(sealed).map(|generation| -> Layer {
            match direction {
                Direction::Forward => Box::new(generation.range(bounds)),
                Direction::Backward => Box::new(generation.range(bounds).rev()),
            }
        });
        let cold = cold.iter().map(|cold| -> Layer { Box::new(cold.range(bounds, direction)) });
        Self { layers: generations.chain(cold).map(Iterator::peekable).collect(), direction }
    }

    pub fn keys(self) -> impl Iterator<Item = Result<Bytes>> {
        self.map(|entry| Ok(entry?.0))
    }

    pub fn first_key(self) -> Result<Option<Bytes>> {
        self.keys().next().transpose()
    }

    fn next_write(&mut self) -> Option<Result<Write>> {
        // An error has no key, so it comes first. Of equal keys, the newest layer's does.
        let keys = self.layers.iter_mut().map(|layer| Some(layer.peek()?.as_ref().ok().map(|(key, _)| key)));
        let (first, _) = keys.enumerate().filter_map(|(at, key)| Some((at, key?))).min_by(|(_, a), (_, b)| {
            if self.direction == Direction::Backward && a.and(*b).is_some() { b.cmp(a) } else { a.cmp(b) }
        })?;
        let write = self.layers[first].next()?;
        match &write {
            Ok((key, _)) => self.layers[first + 1..]
                .iter_mut()
                .for_each(|older| drop(older.next_if(|it| it.as_ref().is_ok_and(|(hidden, _)| hidden == key)))),
            Err(_) => self.layers.clear(),
        }
        Some(write)
    }
}

impl Iterator for Scan {
    type Item = Result<(Bytes, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_write()? {
                Ok((_, None)) => {}
                Ok((key, Some(value))) => return Some(Ok((key, value))),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
