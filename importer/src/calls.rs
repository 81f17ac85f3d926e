//! A tool call of Codex's, as what it meant and how it ended.

use std::path::{Path, PathBuf};

use rookery_domain::{
    APPLY_PATCH, Action, Address, ChangeKind, Command, EXEC_COMMAND, Exit, FileChange, Json, KEPT_OUTPUT_BYTES, Lender,
    LentCall, Outcome, PatchPlan, Piece, Returned, ToolCall, VIEW_IMAGE, prompt,
};
use rookery_tools::images;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::format::{Change, Content, McpTool, Output, Patched};

/// Codex has had each of these at some time.
const COMMAND_TOOLS: [&str; 4] = [EXEC_COMMAND, "shell", "shell_command", LOCAL_SHELL];
pub const LOCAL_SHELL: &str = "local_shell";
const EXIT_CODE_LABELS: [&str; 2] = ["Process exited with code ", "Exit code: "];
const STILL_RUNNING: &str = "Process running";

pub struct Exchange {
    pub call: ToolCall,
    pub action: Action,
    /// Absent until the result is read.
    pub outcome: Option<Outcome>,
    has_failed: bool,
}

impl Exchange {
    pub fn new(call: ToolCall, cwd: &Path) -> Self {
        let arguments = serde_json::from_str(&call.input).map_or_else(|_| json!({"input": call.input}), Value::Object);
        let known = match &*call.name {
            VIEW_IMAGE => Action::view_image(&call.input, cwd).ok(),
            name if COMMAND_TOOLS.contains(&name) => command(&arguments, cwd).map(Action::Command),
            _ => None,
        };
        // Clients show a tool of their own by its name, arguments and result, which suits any tool.
        let action = known.unwrap_or_else(|| {
            Action::Lent(LentCall {
                lender: Lender::Client,
                address: Address { group: None, tool: call.name.clone() },
                read_only: false,
                consent: <_>::default(),
                arguments: Json::from(&arguments),
            })
        });
        Self { call, action, outcome: None, has_failed: false }
    }

    pub fn patched(&mut self, Patched { changes, status, success, .. }: Patched) {
        // A command may apply a patch too, and stays a command.
        if self.call.name == APPLY_PATCH {
            let changes = changes.into_iter().map(file_change).collect();
            self.action =
                Action::Patch(PatchPlan { changes, targets: Vec::new(), within_sandbox: false, merges: None });
            self.has_failed = !success.unwrap_or(status.as_deref() == Some("completed"));
        }
    }

    pub fn served_by(&mut self, McpTool { server, tool }: McpTool, succeeded: bool) {
        if let Action::Lent(call) = &mut self.action {
            (call.lender, call.address) = (Lender::Mcp, Address { group: Some(server), tool });
            self.has_failed = !succeeded;
        }
    }

    pub fn returned(&mut self, output: Output) {
        let piece = |part: Content| part.image_url.map(Piece::Image).or(part.text.map(Piece::Text));
        let pieces = match output {
            Output::Text(text) => vec![Piece::Text(text)],
            Output::Parts(parts) => parts.into_iter().filter_map(piece).collect(),
        };
        let returned = Returned { pieces, succeeded: !self.has_failed, duration_ms: 0 };
        let text = returned.texts().map(|text| &**text).collect::<Vec<_>>().join("\n");
        let failed = || Outcome::Failed(prompt::head_and_tail(&text, KEPT_OUTPUT_BYTES));
        self.outcome = Some(match (&self.action, exit(&text)) {
            (Action::Command(_), Some(exit)) => Outcome::Exited(exit),
            (Action::Command(_), None) if !text.contains(STILL_RUNNING) => failed(),
            (Action::Patch(_), _) if self.has_failed => failed(),
            (Action::Patch(_), _) => Outcome::Patched,
            (Action::ViewImage(_), _) if returned.images().next().is_none() => failed(),
            _ => Outcome::Returned(images::admitted(returned)),
        });
    }
}

fn command(arguments: &Value, cwd: &Path) -> Option<Command> {
    let given = arguments.get("cmd").or(arguments.get("command"))?;
    let words = Vec::<String>::deserialize(given).unwrap_or_default();
    let (shell, script) = match (given.as_str(), &words[..]) {
        (Some(script), _) => (arguments["shell"].as_str().unwrap_or("sh"), script.to_owned()),
        (None, [shell, flag, script]) if flag == "-lc" || flag == "-c" => (&**shell, script.clone()),
        (None, []) => return None,
        (None, words) => ("sh", shlex::try_join(words.iter().map(String::as_str)).ok()?),
    };
    let cwd = cwd.join(arguments["workdir"].as_str().unwrap_or_default()).components().collect();
    Some(Command::plain(script.into(), cwd, shell.into(), 0))
}

/// From the text that told the model of a command's end: some labelled lines and the output, or formerly JSON.
fn exit(text: &str) -> Option<Exit> {
    let exit = |code, seconds: Option<f64>, output: &str| Exit {
        code,
        output: prompt::head_and_tail(output, KEPT_OUTPUT_BYTES).into(),
        duration_ms: (seconds.unwrap_or_default() * 1000.0) as u64,
        killed: None,
        undone: Vec::new(),
    };
    if let Ok(report) = serde_json::from_str::<Value>(text) {
        let code = report["metadata"]["exit_code"].as_i64()?.try_into().ok()?;
        return Some(exit(code, report["metadata"]["duration_seconds"].as_f64(), report["output"].as_str()?));
    }
    let (head, output) = text.split_once("\nOutput:")?;
    let field = |label| head.lines().find_map(|line| line.strip_prefix(label)?.split(' ').next());
    let code = EXIT_CODE_LABELS.into_iter().find_map(field)?.parse().ok()?;
    Some(exit(code, field("Wall time: ").and_then(|it| it.parse().ok()), output.strip_prefix('\n').unwrap_or(output)))
}

fn file_change((path, change): (PathBuf, Change)) -> FileChange {
    let (kind, diff) = match change {
        Change::Add { content } => (ChangeKind::Add, content),
        Change::Delete { content } => (ChangeKind::Delete, content),
        Change::Update { unified_diff, move_path } => (ChangeKind::Update { move_to: move_path }, unified_diff),
    };
    FileChange { path, kind, diff }
}
