//! Turns a step into the events of a response, and the pauses between them.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{
    api::Api,
    history::call_id,
    step::{Action, Step},
};

/// One thing that a response's body does.
pub(crate) enum Beat {
    Send(Bytes),
    Pause(Duration),
    /// Pauses and sends, until the connection closes.
    Repeat(Bytes, Duration),
    AwaitGate(String),
    Cut,
}

pub(crate) fn beats(api: Api, step: &Step, cut: bool) -> Vec<Beat> {
    // Random, so that ids stay unique in a history that outlives this model.
    let id = format!("{:016x}", fastrand::u64(..));
    let hold = if cut { Some(Beat::Cut) } else { step.gate.clone().map(Beat::AwaitGate) };
    let mut reply = Reply { api, id, step, hold, beats: Vec::new(), output: Vec::new() };
    reply.play();
    reply.beats
}

struct Reply<'a> {
    api: Api,
    id: String,
    step: &'a Step,
    /// The gate or the cut, until it has its place.
    hold: Option<Beat>,
    beats: Vec<Beat>,
    output: Vec<Value>,
}

impl Reply<'_> {
    fn play(&mut self) {
        let (id, step) = (format!("resp_{}", self.id), self.step);
        self.send("response.created", json!({"response": {"id": id, "status": "in_progress", "output": []}}));
        if let Some(summary) = &step.thinking {
            self.think(summary);
        }
        if !step.actions.iter().any(|action| matches!(action, Action::Say(text) if !text.is_empty())) {
            self.beats.extend(self.hold.take());
        }
        for action in &step.actions {
            match action {
                Action::Say(text) => self.say(text),
                Action::Call { name, arguments } => self.call("function_call", name, "arguments", arguments),
                Action::Patch(patch) => self.call("custom_tool_call", "apply_patch", "input", patch),
                Action::Search(query) => self.search(query),
            }
        }
        let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
        let response = json!({"id": id, "status": "completed", "output": self.output, "usage": usage});
        self.send("response.completed", json!({ "response": response }));
    }

    fn think(&mut self, summary: &str) {
        let mut item = self.begin("rs", json!({"type": "reasoning", "summary": []}));
        for piece in split(summary, self.step.chunks.unwrap_or(1)) {
            self.delta("response.reasoning_summary_text.delta", &item, json!({"summary_index": 0, "delta": piece}));
        }
        item["summary"] = json!([{"type": "summary_text", "text": summary}]);
        item["encrypted_content"] = json!(format!("sealed-{}", self.id));
        self.end(item);
    }

    fn say(&mut self, text: &str) {
        let mut item = self.begin("msg", json!({"type": "message", "role": "assistant", "content": []}));
        for piece in split(text, self.step.chunks.unwrap_or(1)) {
            self.delta("response.output_text.delta", &item, json!({"content_index": 0, "delta": piece}));
            if let (Some(gap), Some(Beat::Send(delta))) = (self.step.repeats_after, self.beats.last()) {
                self.beats.push(Beat::Repeat(delta.clone(), gap));
            }
            self.beats.extend(self.hold.take());
            self.beats.extend(self.step.gap.map(Beat::Pause));
        }
        item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
        self.end(item);
    }

    fn search(&mut self, query: &str) {
        let mut item = self.begin("ws", json!({"type": "web_search_call", "status": "in_progress"}));
        item["status"] = json!("completed");
        item["action"] = json!({"type": "search", "query": query});
        self.end(item);
    }

    fn call(&mut self, kind: &str, name: &str, field: &str, input: &str) {
        let call_id = call_id(&self.id, self.output.len());
        let mut item = self.begin("fc", json!({"type": kind, "call_id": call_id, "name": name, field: ""}));
        // The other APIs wrap a patch in JSON, which takes it whole.
        let pieces = self.step.chunks.filter(|_| kind == "function_call").map(|count| split(input, count));
        for piece in pieces.unwrap_or(vec![input]) {
            self.delta(&format!("response.{kind}_{field}.delta"), &item, json!({ "delta": piece }));
        }
        item[field] = json!(input);
        self.end(item);
    }

    fn begin(&mut self, id_prefix: &str, mut item: Value) -> Value {
        item["id"] = json!(format!("{id_prefix}_{}_{}", self.id, self.output.len()));
        self.send("response.output_item.added", json!({"output_index": self.output.len(), "item": item}));
        item
    }

    fn delta(&mut self, kind: &str, item: &Value, mut event: Value) {
        event["item_id"] = item["id"].clone();
        event["output_index"] = json!(self.output.len());
        self.send(kind, event);
    }

    fn end(&mut self, item: Value) {
        self.send("response.output_item.done", json!({"output_index": self.output.len(), "item": item}));
        self.output.push(item);
    }

    fn send(&mut self, kind: &str, mut event: Value) {
        event["type"] = json!(kind);
        self.beats.extend(Some(self.api.render(&event)).filter(|it| !it.is_empty()).map(|it| Beat::Send(it.into())));
    }
}

/// Cuts a text into `count` nearly equal pieces, none of them empty.
fn split(text: &str, count: usize) -> Vec<&str> {
    let bounds: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    let characters = bounds.len() - 1;
    let count = count.max(1).min(characters);
    let bound = |piece: usize| bounds[piece * characters / count];
    (0..count).map(|piece| &text[bound(piece)..bound(piece + 1)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_between_characters() {
        assert_eq!(split("añb€c", 2), ["añ", "b€c"]);
        assert_eq!(split("añ", 9), ["a", "ñ"]);
        assert_eq!(split("ab", 0), ["ab"]);
        assert!(split("", 3).is_empty());
    }
}
