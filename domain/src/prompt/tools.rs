//! Rookery's own tools, as a model is told of them.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::{agents, terminals};
use crate::{APPLY_PATCH, EXEC_COMMAND, Json, REQUEST_USER_INPUT, ToolSpec, UPDATE_PLAN, VIEW_IMAGE};

const EXEC_DESCRIPTION: &str = "\
Runs a shell command to its end, and returns its exit code and its output (stdout and stderr together; the start and \
the end, if long). Each call is a fresh shell, and whatever it leaves running is ended when it exits. With \
yield_time_ms or tty, a command that takes longer runs on, and you get a session ID for write_stdin. Where there is \
no network, each command has its own localhost, so start a server and test it in the same command or session.";

const PATCH_DESCRIPTION: &str = "\
Adds, changes, moves and deletes files. Either the whole patch applies or none of it does. Write plain text, not JSON:

*** Begin Patch
*** Add File: docs/note.md
+each line of a new file starts with a plus
*** Update File: src/shapes.py
*** Move to: src/geometry.py
@@ def area(radius):
     \"\"\"The area of a circle.\"\"\"
-    return 3 * radius ** 2
+    return math.pi * radius ** 2
*** Delete File: old.txt
*** End Patch

Paths are relative to the working folder. `Move to` is optional. Each hunk starts with `@@`, optionally followed by an \
earlier line, such as the function's head, that tells it from similar places. Its lines start with a space (context), \
`-` or `+`. Give about three lines of context on each side, and put a file's hunks in order.";

pub(super) fn field(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}

fn tool(name: &str, description: &str, parameters: Option<&Value>) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters.map(Json::from) }
}

pub(super) fn function(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    tool(name, description, Some(&object(properties, required)))
}

pub(super) fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub(super) fn list_of(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

/// Whether any thread has a tool of Rookery's own by this name.
pub fn is_built_in(name: &str) -> bool {
    tools(true).iter().chain(&*super::goal_tools()).any(|tool| tool.name == name)
}

pub fn tools(can_delegate: bool) -> Arc<[ToolSpec]> {
    static WITH_AGENTS: LazyLock<Arc<[ToolSpec]>> =
        LazyLock::new(|| TOOLS.iter().cloned().chain(agents::tools()).collect());
    static TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
        let parameters = json!({
            "type": "object",
            "properties": {
                "cmd": field("string", "The command."),
                "workdir": field("string", "Where to run it. By default, the working folder."),
                "timeout_ms": field("integer", "When to kill it. By default after five minutes, unless it can run on."),
                "yield_time_ms": field("integer", "Return after this long, and leave it running."),
                "tty": field("boolean", "Run it on a terminal, to type into it. It then yields after 10000 by default."),
                "max_output_tokens": field("integer", "How much output to return. By default 8000."),
                "login": field("boolean", "Load the user's profile first. Try this if a program is not on PATH."),
                "sandbox_permissions": {
                    "type": "string",
                    "enum": ["use_default", "require_escalated"],
                    "description": "require_escalated asks the user to run it outside the sandbox.",
                },
                "justification": field("string", "With require_escalated: one sentence that tells the user why."),
                "prefix_rule": {
                    "type": "array",
                    "items": { "type": "string" },
                    "description": "With require_escalated: first words that the user may allow from now on.",
                },
            },
            "required": ["cmd"],
            "additionalProperties": false,
        });
        [
            tool(EXEC_COMMAND, EXEC_DESCRIPTION, Some(&parameters)),
            terminals::write_stdin(),
            tool(APPLY_PATCH, PATCH_DESCRIPTION, None),
            super::approvals::request_permissions(),
            view_image(),
            update_plan(),
            request_user_input(),
        ]
        .into()
    });
    if can_delegate { WITH_AGENTS.clone() } else { TOOLS.clone() }
}

fn view_image() -> ToolSpec {
    let path = field("string", "A PNG, JPEG, GIF or WebP file.");
    function(VIEW_IMAGE, "Shows you an image.", json!({"path": path}), &["path"])
}

fn update_plan() -> ToolSpec {
    let status = json!({"type": "string", "enum": ["pending", "in_progress", "completed"]});
    let step = object(json!({"step": {"type": "string"}, "status": status}), &["step", "status"]);
    function(
        UPDATE_PLAN,
        "Shows the user your checklist, in place of the last one. Use it for work of several steps, and keep it current.",
        json!({"explanation": field("string", "Why it changed."), "plan": list_of(step)}),
        &["plan"],
    )
}

fn request_user_input() -> ToolSpec {
    let option = object(json!({"label": {"type": "string"}, "description": {"type": "string"}}), &["label"]);
    let question = json!({
        "id": {"type": "string"},
        "header": field("string", "A word or two."),
        "question": {"type": "string"},
        "options": list_of(option),
    });
    function(
        REQUEST_USER_INPUT,
        "Asks the user up to three questions, and waits. Only for a choice that is theirs and that you cannot look up. \
         Never ask for a secret.",
        json!({"questions": list_of(object(question, &["id", "header", "question"]))}),
        &["questions"],
    )
}
