//! Takes the reasoning out of a text that starts with `<think>`, however its tags are cut into deltas.

use std::mem;

const OPENING: &str = "<think>";
const CLOSING: &str = "</think>";
/// A text that starts with more blank space than this is only that.
const MAX_LEADING_BYTES: usize = 256;

#[derive(Default)]
pub struct Splitter {
    place: Place,
    /// What may turn out to be part of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thought,
    AfterThought,
    Answer,
}

#[derive(Default)]
pub struct Split {
    pub thought: String,
    pub answer: String,
}

impl Splitter {
    pub fn is_past_thought(&self) -> bool {
        self.place == Place::Answer
    }

    pub fn push(&mut self, text: &str) -> Split {
        let mut split = Split::default();
        self.held.push_str(text);
        if self.place == Place::Start {
            match self.held.trim_start().strip_prefix(OPENING) {
                Some(rest) => (self.held, self.place) = (rest.to_owned(), Place::Thought),
                None if OPENING.starts_with(self.held.trim_start()) && self.held.len() < MAX_LEADING_BYTES => {}
                None => self.place = Place::Answer,
            }
        }
        if self.place == Place::Thought {
            if let Some((thought, rest)) = self.held.split_once(CLOSING) {
                (split.thought, self.held, self.place) = (thought.to_owned(), rest.to_owned(), Place::AfterThought);
            } else {
                let tag = self.held.rfind('<').filter(|at| CLOSING.starts_with(&self.held[*at..]));
                split.thought = self.held.drain(..tag.unwrap_or(self.held.len())).collect();
            }
        }
        if self.place == Place::AfterThought {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Answer {
            split.answer = mem::take(&mut self.held);
        }
        split
    }

    /// What was held back, now that no more will come.
    pub fn finish(&mut self) -> Split {
        let held = mem::take(&mut self.held);
        match self.place {
            Place::Thought => Split { thought: held, ..Split::default() },
            _ if held.trim().is_empty() => Split::default(),
            _ => Split { answer: held, ..Split::default() },
        }
    }
}
