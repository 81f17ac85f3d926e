//! A summary in place of a history. It changes what a model is sent, and nothing that a client reads.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Entry, Event, Output, Part, Record, Seq, Text, UserContent, UserMessage, prompt::head_and_tail};

/// How much of one entry a digest holds.
const DIGESTED_BYTES: usize = 4000;

/// From here on a model is sent the records `before`, the summary, the records `after`, and all that follows `through`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub through: Seq,
    pub summary: Text,
    /// Settings, instructions, tools, and the user's latest messages.
    pub before: Vec<Seq>,
    /// The messages that wait for their answer.
    pub after: Vec<Seq>,
}

/// Picks the records that are kept word for word, as it is shown those that the model sees.
#[derive(Debug, Default)]
pub struct Sieve {
    preamble: [Option<Seq>; 4],
    /// Each with its size.
    answered: VecDeque<(Seq, usize)>,
    unanswered: Vec<(Seq, usize)>,
}

impl Sieve {
    pub fn push(&mut self, record: &Record) {
        let seq = Some(record.seq);
        match &record.event {
            Event::Opened { .. } | Event::Configured(_) => self.preamble[0] = seq,
            Event::Instructed(_) => self.preamble[1] = seq,
            Event::Equipped(_) => self.preamble[2] = seq,
            Event::Briefed(_) => self.preamble[3] = seq,
            Event::UserSaid(message) | Event::InputQueued(message) => self.unanswered.push((record.seq, size(message))),
            Event::ModelFinished(_) | Event::TurnEnded { .. } => self.answered.extend(self.unanswered.drain(..)),
            _ => {}
        }
    }

    /// Of the messages that were answered, keeps the latest that fit in `room` bytes.
    pub fn finish(self, through: Seq, summary: Text, mut room: usize) -> Compaction {
        let fits = |(seq, size): &(Seq, usize)| room.checked_sub(*size).inspect(|left| room = *left).map(|_| *seq);
        let kept: Vec<Seq> = self.answered.iter().rev().filter_map(fits).collect();
        let before = self.preamble.into_iter().flatten().chain(kept.into_iter().rev()).collect();
        Compaction { through, summary, before, after: self.unanswered.iter().map(|(seq, _)| *seq).collect() }
    }
}

fn size(message: &UserMessage) -> usize {
    let size = |part: &Part| match part {
        Part::Text { text, .. } => text.len(),
        Part::Image { url, .. } => url.len(),
        Part::Skill { path, .. } | Part::Mention { path, .. } => path.len(),
    };
    // So that not even the shortest are kept without end.
    message.parts.iter().map(size).sum::<usize>() + 100
}

/// An entry as plain text, for a history that is too long to be sent as it is.
pub fn digest(entry: &Entry) -> String {
    let (speaker, text) = match entry {
        Entry::User(content) => {
            let text = |content| if let &UserContent::Text(ref text) = content { &**text } else { "[an image]" };
            // An earlier summary is among these, and is all that is left of what it covers.
            return format!(
                "User: {}\n\n",
                head_and_tail(&content.iter().map(text).collect::<Vec<_>>().join("\n"), 8 * DIGESTED_BYTES)
            );
        }
        Entry::Note(text) => ("Note".into(), &**text),
        Entry::Output(Output::Message(message)) => ("Agent".into(), &*message.text),
        Entry::Output(Output::Call(call)) => (format!("Call of {}", call.name), &*call.input),
        Entry::Result { output, .. } => (String::from("Result"), &**output),
        Entry::Instructions(_) | Entry::Tools(_) | Entry::Output(Output::Reasoning(_)) => return String::new(),
    };
    format!("{speaker}: {}\n\n", head_and_tail(text, DIGESTED_BYTES))
}
