//! Makes a message of its own of each proposed plan, however its tags are cut into deltas.

use std::{
    collections::{HashMap, VecDeque},
    mem,
};

use rookery_domain::{
    AgentMessage, Channel, ItemId, Output,
    prompt::{PLAN_CLOSES, PLAN_OPENS},
};

use crate::{StreamEvent, limits};

/// A tag has a line to itself, and this much blank space around it at most.
const MAX_TAG_LINE_BYTES: usize = 64;

#[derive(Default)]
pub struct Proposals {
    messages: HashMap<ItemId, Message>,
    ready: VecDeque<StreamEvent>,
}

#[derive(Default)]
struct Message {
    phase: Option<String>,
    /// The bytes of its deltas so far.
    heard: usize,
    /// The start of a line that may turn out to be a tag.
    held: String,
    is_mid_line: bool,
    is_in_plan: bool,
    tags: usize,
    /// The id of the section in hand, once that has more than blank space.
    id: Option<ItemId>,
    text: String,
}

impl Proposals {
    pub fn pop(&mut self) -> Option<StreamEvent> {
        self.ready.pop_front()
    }

    pub fn push(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::MessageStarted { id, phase } => self.messages.entry(id).or_default().phase = phase,
            StreamEvent::Delta { id, channel: Channel::Message, text } => {
                self.messages.entry(id).or_default().hear(&text, &mut self.ready);
            }
            StreamEvent::Output(Output::Message(whole)) => {
                let mut message = self.messages.remove(&whole.id).unwrap_or_default();
                message.phase = whole.phase;
                message.hear(whole.text.get(message.heard..).unwrap_or_default(), &mut self.ready);
                message.end_line(&mut self.ready);
                message.end_section(&mut self.ready);
            }
            other => self.ready.push_back(other),
        }
    }
}

impl Message {
    fn hear(&mut self, text: &str, ready: &mut VecDeque<StreamEvent>) {
        self.heard += text.len();
        for piece in text.split_inclusive('\n') {
            self.held.push_str(piece);
            if piece.ends_with('\n') {
                self.end_line(ready);
            } else if !self.may_be_at_tag() {
                self.release(ready);
                self.is_mid_line = true;
            }
        }
    }

    fn next_tag(&self) -> &'static str {
        if self.is_in_plan { PLAN_CLOSES } else { PLAN_OPENS }
    }

    fn may_be_at_tag(&self) -> bool {
        let has_room = self.held.len() <= MAX_TAG_LINE_BYTES && self.tags < limits::ITEMS;
        !self.is_mid_line && has_room && self.next_tag().starts_with(self.held.trim())
    }

    fn end_line(&mut self, ready: &mut VecDeque<StreamEvent>) {
        if self.may_be_at_tag() && self.held.trim() == self.next_tag() {
            self.held.clear();
            self.end_section(ready);
            (self.is_in_plan, self.tags) = (!self.is_in_plan, self.tags + 1);
        } else {
            self.release(ready);
        }
        self.is_mid_line = false;
    }

    fn release(&mut self, ready: &mut VecDeque<StreamEvent>) {
        let text = mem::take(&mut self.held);
        self.text.push_str(&text);
        let (id, text) = match self.id {
            Some(id) if !text.is_empty() => (id, text),
            None if !text.trim().is_empty() => {
                let id = *self.id.insert(ItemId::generate());
                ready.push_back(StreamEvent::MessageStarted { id, phase: self.section_phase() });
                (id, self.text.clone())
            }
            _ => return,
        };
        match ready.back_mut() {
            Some(StreamEvent::Delta { id: last, text: merged, .. }) if *last == id => merged.push_str(&text),
            _ => ready.push_back(StreamEvent::Delta { id, channel: Channel::Message, text }),
        }
    }

    fn end_section(&mut self, ready: &mut VecDeque<StreamEvent>) {
        let (text, phase) = (mem::take(&mut self.text).into(), self.section_phase());
        ready.extend(self.id.take().map(|id| StreamEvent::Output(Output::Message(AgentMessage { id, text, phase }))));
    }

    fn section_phase(&self) -> Option<String> {
        if self.is_in_plan { Some(AgentMessage::PLAN.to_owned()) } else { self.phase.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each section, and whether it is a plan, when the text comes in deltas of this size. Zero sends none.
    fn sections(text: &str, size: usize) -> Vec<(bool, String)> {
        let (id, mut proposals) = (ItemId::generate(), Proposals::default());
        proposals.push(StreamEvent::MessageStarted { id, phase: None });
        for chunk in text.chars().collect::<Vec<_>>().chunks(size.max(1)).filter(|_| size > 0) {
            proposals.push(StreamEvent::Delta { id, channel: Channel::Message, text: chunk.iter().collect() });
        }
        proposals.push(StreamEvent::Output(Output::Message(AgentMessage { id, text: text.into(), phase: None })));
        let (mut streamed, mut sections) = (String::new(), Vec::new());
        while let Some(event) = proposals.pop() {
            match event {
                StreamEvent::Delta { text, .. } => streamed += &text,
                StreamEvent::Output(Output::Message(message)) => {
                    assert_eq!(mem::take(&mut streamed), *message.text);
                    sections.push((message.is_plan(), message.text.to_string()));
                }
                _ => assert_eq!(streamed, ""),
            }
        }
        sections
    }

    #[test]
    fn a_plan_is_found_however_it_is_cut() {
        let cases: [(&str, &[(bool, &str)]); 5] = [
            (
                "Größe.\n<proposed_plan>\n# Plan\n\n<p>\n</proposed_plan>\nOK?",
                &[(false, "Größe.\n"), (true, "# Plan\n\n<p>\n"), (false, "OK?")],
            ),
            ("\n <proposed_plan> \r\na\r\n</proposed_plan>", &[(true, "a\r\n")]),
            ("<proposed_plan>\nnever closed", &[(true, "never closed")]),
            (
                "I write <proposed_plan>\n<proposed_plan> later",
                &[(false, "I write <proposed_plan>\n<proposed_plan> later")],
            ),
            ("<proposed", &[(false, "<proposed")]),
        ];
        for (text, expected) in cases {
            let expected: Vec<_> = expected.iter().map(|(is_plan, text)| (*is_plan, text.to_string())).collect();
            (0..=text.len()).for_each(|size| assert_eq!(sections(text, size), expected, "{text:?} by {size}"));
        }
    }
}
