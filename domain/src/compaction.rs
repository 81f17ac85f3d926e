//! A summary in place of a history. It changes what a model is sent, and nothing that a client reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Entry, Event, Lender, Output, Part, Record, Seq, Text, TurnId, UserContent, UserMessage, prompt::head_and_tail,
};

/// How much of one entry a digest holds.
const DIGESTED_BYTES: usize = 4000;
/// Text of about as many tokens as an image takes.
const IMAGE_BYTES: usize = 4000;

/// From here on a model is sent the records `before`, the summary, the records `after`, and all that follows `through`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub through: Seq,
    pub summary: Text,
    /// Settings, instructions, tools, guides, and the user's latest messages.
    pub before: Vec<Seq>,
    /// Of a text among those, only this many bytes are sent: its start and its end.
    pub clip: usize,
    /// The messages that wait for their answer.
    pub after: Vec<Seq>,
}

/// Picks the records that are kept, as it is shown those that the model sees.
#[derive(Debug, Clone, Default)]
pub struct Sieve {
    preamble: [Option<Seq>; 4],
    loans: BTreeMap<Lender, Seq>,
    guides: BTreeMap<crate::Topic, Seq>,
    messages: Vec<Said>,
    /// How many of those have had a response.
    answered: usize,
    turn: Option<TurnId>,
    goal: Option<Seq>,
    /// What opened the running turn, if that was the goal.
    pursued: Option<Seq>,
}

#[derive(Debug, Clone)]
struct Said {
    seq: Seq,
    turn: Option<TurnId>,
    bytes: usize,
}

impl Sieve {
    pub fn push(&mut self, record: &Record) {
        let seq = Some(record.seq);
        self.turn = record.turn;
        match &record.event {
            Event::Opened { .. } | Event::Configured(_) => self.preamble[0] = seq,
            Event::Instructed(_) => self.preamble[1] = seq,
            Event::Equipped(_) => self.preamble[2] = seq,
            Event::Lent { lender, .. } => drop(self.loans.insert(*lender, record.seq)),
            Event::Briefed(_) => self.preamble[3] = seq,
            Event::Guided { topic, guide: Some(_) } => drop(self.guides.insert(topic.clone(), record.seq)),
            Event::Guided { topic, guide: None } => drop(self.guides.remove(topic)),
            Event::UserSaid(message) | Event::InputQueued(message) => {
                self.messages.push(Said { seq: record.seq, turn: record.turn, bytes: size(message) });
            }
            Event::GoalStated { .. } => self.goal = seq,
            Event::GoalCleared => self.goal = None,
            Event::GoalPursued { .. } => self.pursued = seq,
            Event::ModelFinished(_) => self.answered = self.messages.len(),
            Event::TurnEnded { .. } => (self.answered, self.pursued) = (self.messages.len(), None),
            _ => {}
        }
    }

    /// Of the messages that were answered, keeps the latest that fit in `room` bytes, and the running turn's task.
    pub fn finish(self, through: Seq, summary: Text, room: usize) -> Compaction {
        let (answered, waiting) = self.messages.split_at(self.answered);
        let mut left = Some(room);
        let fits = |said: &&Said| {
            left = left.and_then(|left| left.checked_sub(said.bytes.min(room)));
            left.is_some()
        };
        let (older, latest) = answered.split_at(answered.len() - answered.iter().rev().take_while(fits).count());
        let kept = older.iter().find(|said| said.turn == self.turn).into_iter().chain(latest);
        let preamble = self.preamble.into_iter().flatten().chain(self.loans.into_values());
        let before =
            preamble.chain(self.guides.into_values()).chain(self.goal).chain(kept.map(|said| said.seq)).collect();
        let after = self.pursued.into_iter().chain(waiting.iter().map(|said| said.seq)).collect();
        Compaction { through, summary, before, clip: room, after }
    }
}

fn size(message: &UserMessage) -> usize {
    let size = |part: &Part| match part {
        Part::Text { text, .. } | Part::SkillText(text) => text.len(),
        Part::Image { .. } => IMAGE_BYTES,
        Part::Skill { path, .. } | Part::Mention { path, .. } => path.len(),
    };
    // So that not even the shortest are kept without end.
    message.parts.iter().map(size).sum::<usize>() + 100
}

fn text_of(content: &UserContent) -> &str {
    if let UserContent::Text(text) = content { text } else { "[an image]" }
}

/// An entry as plain text, for a history that is too long to be sent as it is.
pub fn digest(entry: &Entry) -> String {
    let (speaker, text) = match entry {
        Entry::User(content) => {
            // An earlier summary is among these, and is all that is left of what it covers.
            return format!(
                "User: {}\n\n",
                head_and_tail(&content.iter().map(text_of).collect::<Vec<_>>().join("\n"), 8 * DIGESTED_BYTES)
            );
        }
        Entry::Note(text) => ("Note".into(), &**text),
        Entry::Output(Output::Message(message)) => ("Agent".into(), &*message.text),
        Entry::Output(Output::Call(call)) => (format!("Call of {}", call.name), &*call.input),
        Entry::Result { output, .. } => (String::from("Result"), &**output),
        Entry::Instructions(_) | Entry::Tools(_) | Entry::Output(Output::Reasoning(_) | Output::Search(_)) => {
            return String::new();
        }
    };
    format!("{speaker}: {}\n\n", head_and_tail(text, DIGESTED_BYTES))
}
