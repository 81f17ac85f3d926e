//! Putting questions to the user, one at a time.
//!
//! No choice is made beforehand and no letter makes one, so keys that were meant for the composer approve nothing.

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::Value;

use crate::{
    editor::{Editor, History},
    show::{Block, Document},
};

type Reader = Box<dyn Fn(&str) -> Result<Value, String>>;

pub struct Dialog {
    pub title: String,
    pub details: Document,
    /// Never empty.
    fields: Vec<Field>,
    answers: Vec<Value>,
    pointed: Option<usize>,
    pub typed: Editor,
    pub problem: Option<String>,
}

#[derive(Default)]
pub struct Field {
    pub question: String,
    pub choices: Vec<Choice>,
    /// A hint, and how to read an answer in the user's own words, if it takes one.
    pub words: Option<(String, Reader)>,
    pub is_secret: bool,
}

pub struct Choice {
    pub label: String,
    pub value: Value,
    /// The further fields are not asked.
    pub is_final: bool,
}

impl Choice {
    pub fn new(label: impl ToString, value: impl Into<Value>) -> Self {
        Self { label: label.to_string(), value: value.into(), is_final: false }
    }
}

impl Field {
    pub fn new(question: impl ToString, choices: impl IntoIterator<Item = Choice>) -> Self {
        Self { question: question.to_string(), choices: choices.into_iter().collect(), ..<_>::default() }
    }

    pub fn or_words(self, hint: impl ToString, read: impl Fn(&str) -> Result<Value, String> + 'static) -> Self {
        Self { words: Some((hint.to_string(), Box::new(read))), ..self }
    }
}

/// Reads any words but none.
pub fn some_words(text: &str) -> Result<Value, String> {
    if text.trim().is_empty() { Err("This needs an answer".into()) } else { Ok(text.into()) }
}

impl Dialog {
    pub fn new(title: impl ToString, details: Vec<Block>, first: Field, rest: Vec<Field>) -> Self {
        let (title, details, fields) = (title.to_string(), Document::new(details), [first].into_iter().chain(rest));
        let (answers, pointed, typed, problem) = <_>::default();
        let mut dialog = Self { title, details, fields: fields.collect(), answers, pointed, typed, problem };
        dialog.begin_field();
        dialog
    }

    pub fn field(&self) -> &Field {
        &self.fields[self.answers.len()]
    }

    /// Which field is asked, counted from 1, and of how many.
    pub fn progress(&self) -> (usize, usize) {
        (self.answers.len() + 1, self.fields.len())
    }

    /// The choice that Enter would make.
    pub fn selected(&self) -> Option<usize> {
        if self.typed.is_empty() {
            return self.pointed;
        }
        self.typed.text().parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < self.field().choices.len())
    }

    /// Takes what was typed, if it can be no answer.
    pub fn stray_text(&mut self) -> Option<String> {
        let is_stray = self.field().words.is_none() && !self.typed.is_empty() && self.selected().is_none();
        is_stray.then(|| {
            self.pointed = None;
            self.typed.take()
        })
    }

    /// Returns the answers once there are all.
    pub fn press(&mut self, key: KeyEvent) -> Option<Vec<Value>> {
        let count = self.field().choices.len();
        self.problem = None;
        match key.code {
            KeyCode::Enter if key.modifiers.is_empty() => return self.confirm(),
            KeyCode::Up | KeyCode::Down if count > 0 && (self.typed.is_empty() || self.selected().is_some()) => {
                let (step, first) = if key.code == KeyCode::Up { (count - 1, count - 1) } else { (1, 0) };
                let pointed = self.selected().map_or(first, |at| (at + step) % count);
                self.begin_field();
                self.pointed = Some(pointed);
            }
            _ => self.typed.press(key, &History::default()),
        }
        None
    }

    fn confirm(&mut self) -> Option<Vec<Value>> {
        let field = self.field();
        let answer = match (self.selected().map(|at| &field.choices[at]), &field.words) {
            (Some(choice), _) => Ok((choice.value.clone(), choice.is_final)),
            (None, Some((_, read))) => read(&self.typed.text()).map(|value| (value, false)),
            (None, None) => Err("Choose first, by number or with the arrows".into()),
        };
        let (value, is_final) = answer.map_err(|problem| self.problem = Some(problem)).ok()?;
        self.answers.push(value);
        let is_done = is_final || self.answers.len() == self.fields.len();
        let answers = is_done.then(|| std::mem::take(&mut self.answers));
        self.begin_field();
        answers
    }

    fn begin_field(&mut self) {
        (self.pointed, self.typed) = <_>::default();
        if self.field().is_secret {
            self.typed.mask();
        }
    }
}
