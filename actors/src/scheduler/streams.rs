//! A limit on the calls that stream at once, learnt from a provider that counts those and not requests.

#[derive(Default)]
pub struct Streams {
    open: usize,
    limit: Option<usize>,
    /// Calls that have ended well under this limit.
    ended: usize,
}

impl Streams {
    pub fn has_room(&self, unanswered: usize) -> bool {
        self.limit.is_none_or(|limit| self.open + unanswered < limit)
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some()
    }

    pub fn opened(&mut self) {
        self.open += 1;
    }

    /// Each full round earns a wider limit, and one that nobody reaches is forgotten.
    pub fn closed(&mut self, has_crowd: bool) {
        (self.open, self.ended) = (self.open.saturating_sub(1), self.ended + 1);
        if let Some(limit) = self.limit.filter(|limit| self.ended >= *limit) {
            (self.limit, self.ended) = (Some(limit + limit.div_ceil(4)), 0);
        }
        self.limit.take_if(|_| self.open == 0 && !has_crowd);
    }

    /// A refusal that waiting did not cure, while others stream, is taken to be about them. Returns whether it was.
    pub fn refused(&mut self, after_waiting: bool) -> bool {
        let is_about_streams = self.open > 0 && (after_waiting || self.limit.is_some());
        if is_about_streams {
            (self.limit, self.ended) = (Some(self.open), 0);
        }
        is_about_streams
    }
}
