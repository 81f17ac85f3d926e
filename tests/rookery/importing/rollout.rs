//! Threads as Codex stores them.

use std::{fs, path::PathBuf};

use crate::kit::*;

pub struct Rollout {
    pub id: String,
    pub path: PathBuf,
    pub lines: Vec<Value>,
    first_ordinal: usize,
    cwd: PathBuf,
}

pub fn id(number: u64) -> String {
    format!("01900000-0000-7000-8000-{number:012}")
}

pub fn codex_home(world: &World) -> PathBuf {
    world.home.with_file_name(".codex")
}

/// Reading everything, and these entries besides.
pub fn profile(entries: &[(Value, &str)]) -> Value {
    let root = (json!({"type": "special", "value": {"kind": "root"}}), "read");
    let entries: Value = [&root].into_iter().chain(entries).map(|it| json!({"path": it.0, "access": it.1})).collect();
    json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}, "network": "restricted"})
}

pub fn path(path: impl Into<PathBuf>) -> Value {
    json!({"type": "path", "path": path.into()})
}

impl Rollout {
    pub fn new(world: &World, number: u64) -> Self {
        let path =
            codex_home(world).join(format!("sessions/2026/03/04/rollout-2026-03-04T05-06-07-{}.jsonl", id(number)));
        let mut rollout = Self { id: id(number), path, lines: Vec::new(), first_ordinal: 0, cwd: world.work.clone() };
        let header = json!({"id": rollout.id, "timestamp": "2026-03-04T05:06:07.000Z", "cwd": world.work,
            "originator": "an_app", "source": "cli", "model_provider": "openai", "git": {"branch": "trunk"},
            "base_instructions": {"text": "The other program's prompt."}});
        rollout.line("session_meta", header).rights(profile(&[(self::path(&world.work), "write")]));
        rollout
    }

    /// A file that holds only what follows the first `lines` of this one: a fork's, or with `is_revert` its own.
    pub fn branch(&self, world: &World, number: u64, lines: usize, is_revert: bool) -> Self {
        let (mut branch, end) = (Self::new(world, number), self.first_ordinal + lines);
        let header = &mut branch.lines[0]["payload"];
        header["history_base"] = json!({"thread_id": self.id, "end_ordinal_exclusive": end});
        header[if is_revert { "id" } else { "forked_from_id" }] = json!(self.id);
        if is_revert {
            branch.path.set_file_name(format!("rollout-2026-03-04T05-06-08-{}_{}.jsonl", self.id, branch.id));
        }
        Self { first_ordinal: end, ..branch }
    }

    pub fn line(&mut self, kind: &str, payload: Value) -> &mut Self {
        self.lines.push(json!({"timestamp": "2026-03-04T05:06:09.000Z", "type": kind, "payload": payload}));
        self
    }

    pub fn item(&mut self, item: Value) -> &mut Self {
        self.line("response_item", item)
    }

    pub fn event(&mut self, event: Value) -> &mut Self {
        self.line("event_msg", event)
    }

    pub fn shown(&mut self, item: Value) -> &mut Self {
        self.event(json!({"type": "item_completed", "item": item}))
    }

    pub fn rights(&mut self, profile: Value) -> &mut Self {
        let cwd = self.cwd.clone();
        let context =
            json!({"cwd": cwd, "model": "their-model", "approval_policy": "never", "permission_profile": profile});
        self.line("turn_context", context)
    }

    pub fn message(&mut self, role: &str, text: &str) -> &mut Self {
        self.item(json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
    }

    pub fn ask(&mut self, turn: u64, text: &str) -> &mut Self {
        self.event(json!({"type": "task_started", "turn_id": id(turn)}))
            .message("developer", "The other program's rules.")
            .message("user", "<environment_context>elsewhere</environment_context>")
            .message("user", text)
            .shown(json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]}))
    }

    pub fn call(&mut self, call_id: &str, name: &str, arguments: Value) -> &mut Self {
        self.item(
            json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string()}),
        )
    }

    pub fn result(&mut self, call_id: &str, output: impl Into<Value>) -> &mut Self {
        self.item(json!({"type": "function_call_output", "call_id": call_id, "output": output.into()}))
    }

    pub fn answer(&mut self, text: &str) -> &mut Self {
        self.message("assistant", text).event(json!({"type": "task_complete"}))
    }

    /// A whole turn: `qN`, answered by `aN`.
    pub fn turn(&mut self, number: u64) -> &mut Self {
        self.ask(number, &format!("q{number}")).answer(&format!("a{number}"))
    }

    pub fn text(&self) -> String {
        let numbered = |(ordinal, mut line): (usize, Value)| {
            line["ordinal"] = ordinal.into();
            format!("{line}\n")
        };
        (self.first_ordinal..).zip(self.lines.clone()).map(numbered).collect()
    }

    pub fn save(&self) {
        self.save_as(self.text());
    }

    pub fn save_as(&self, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path.parent().unwrap()).unwrap();
        fs::write(&self.path, content).unwrap();
    }
}
