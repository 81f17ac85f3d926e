//! Writes threads as JSON lines. Each is as it was at one moment, and what they share is written once.

use std::{collections::VecDeque, mem};

use rookery_domain::ThreadId;
use rookery_protocol::StoreProblem;

use super::{
    line::Line,
    walk::{Piece, Walk},
};
use crate::{FORMAT, Result, Store, keys::Link};

/// Until it is dropped, the space of deleted threads is not reclaimed.
pub struct Export {
    walk: Walk,
    steps: VecDeque<Step>,
    unread: VecDeque<u8>,
    problems: Vec<StoreProblem>,
}

pub struct ExportPiece {
    pub bytes: Vec<u8>,
    pub last: bool,
    pub problems: Vec<StoreProblem>,
}

enum Step {
    Write(Line),
    Records(Piece),
    Head(Link),
    NextThread,
}

impl Store {
    /// Starts an export of one thread, or of all. It blocks.
    pub fn export(&self, only: Option<ThreadId>) -> Result<Export> {
        let steps = [Step::Write(Line::RookeryExport { format: FORMAT }), Step::NextThread].into();
        Ok(Export { walk: Walk::new(self, only)?, steps, unread: VecDeque::new(), problems: Vec::new() })
    }
}

impl Export {
    /// The next bytes, up to `limit` of them. It blocks. After an error, the export cannot go on.
    pub fn read(&mut self, limit: usize) -> Result<ExportPiece> {
        while self.unread.len() < limit
            && let Some(step) = self.steps.pop_front()
        {
            if let Some(line) = self.take(step)? {
                self.write(&line)?;
            }
        }
        let bytes = self.unread.drain(..limit.min(self.unread.len())).collect();
        let last = self.unread.is_empty() && self.steps.is_empty();
        Ok(ExportPiece { bytes, last, problems: mem::take(&mut self.problems) })
    }

    fn take(&mut self, step: Step) -> Result<Option<Line>> {
        Ok(Some(match step {
            Step::Write(line) => line,
            Step::Records(piece) => {
                if piece.from < piece.last {
                    self.steps.push_front(Step::Records(Piece { from: piece.from.next(), ..piece }));
                }
                self.walk.read(&piece, piece.from)?.map_or_else(|why| Line::Lost { seq: piece.from, why }, Line::Record)
            }
            Step::Head(head @ Link { segment, last }) => match self.walk.damage(head) {
                Some(why) => Line::Damaged { id: segment.owner, why: why.to_owned() },
                None => Line::Thread { id: segment.owner, first: segment.first, last },
            },
            Step::NextThread => return self.plan_thread().map(|()| None),
        }))
    }

    fn plan_thread(&mut self) -> Result<()> {
        match self.walk.next_thread()? {
            None => self.steps.push_back(Step::Write(Line::End {})),
            Some((id, Err(why))) => self.steps.extend([Step::Write(Line::Damaged { id, why }), Step::NextThread]),
            Some((_, Ok(route))) => {
                for piece @ Piece { segment, base, .. } in route.pieces {
                    let line = Line::Segment { owner: segment.owner, first: segment.first, base };
                    self.steps.extend([Step::Write(line), Step::Records(piece)]);
                }
                self.steps.extend([Step::Head(route.head), Step::NextThread]);
            }
        }
        Ok(())
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        if let Line::Damaged { id, why } = line {
            self.problems.push(StoreProblem { thread_id: *id, message: why.clone() });
        }
        self.unread.extend(&line.to_bytes()?);
        Ok(())
    }
}
