//! What a tool call means, and how it ended.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    AgentReport, Delegation, FileChange, Lender, LentCall, Order, Question, Returned, Sandbox, Session, Settings,
    TerminalId, Text, ThreadId, Typing, Yield,
};

pub const EXEC_COMMAND: &str = "exec_command";
pub const APPLY_PATCH: &str = "apply_patch";
pub const VIEW_IMAGE: &str = "view_image";

const DEFAULT_TIMEOUT_MS: u64 = 5 * 60 * 1000;
const MAX_TIMEOUT_MS: u64 = 12 * 60 * 60 * 1000;
pub const BYTES_PER_TOKEN: usize = 4;
pub(crate) const DEFAULT_OUTPUT_TOKENS: usize = 8_000;
/// How much of a command's output is kept, half from its start and half from its end.
pub const KEPT_OUTPUT_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Command(Command),
    Typing(Box<Typing>),
    Patch(PatchPlan),
    Permissions(crate::PermissionRequest),
    Delegation(Delegation),
    Lent(LentCall),
    Inquiry(Vec<Question>),
    ViewImage(PathBuf),
}

impl Action {
    /// Whether running it can change the workspace's files.
    pub fn may_write(&self, settings: &Settings, confined: bool) -> bool {
        match self {
            // A sub-agent that is set to work in the same folder counts as a command does.
            Self::Command(_)
            | Self::Delegation(Delegation {
                order: Order::Spawn { isolated: false, .. } | Order::Send { .. }, ..
            }) => !(confined && matches!(settings.sandbox, Sandbox::ReadOnly { .. })),
            Self::Typing(typing) => typing.terminal.may_write(),
            Self::Patch(_) => true,
            Self::Permissions(_) => false,
            // A client changes files as the user does, on its own account.
            Self::Lent(call) => call.lender != Lender::Client && !call.read_only,
            Self::Delegation(_) | Self::Inquiry(_) | Self::ViewImage(_) => false,
        }
    }

    /// Whether it does no harm to cut it off, and to start it again.
    pub fn is_repeatable(&self) -> bool {
        matches!(self, Self::Delegation(_) | Self::Inquiry(_) | Self::ViewImage(_))
    }

    /// The terminal that it starts.
    pub fn session(&self) -> Option<Session> {
        if let Self::Command(command) = self { command.session } else { None }
    }

    /// Reads the arguments of `view_image`. The error is for the model.
    pub fn view_image(input: &str, cwd: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Arguments {
            path: PathBuf,
        }
        arguments(VIEW_IMAGE, input).map(|Arguments { path }| Self::ViewImage(cwd.join(path).components().collect()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub script: Text,
    pub shell: PathBuf,
    pub login: bool,
    pub cwd: PathBuf,
    pub timeout_ms: u64,
    /// How many bytes of output the model is shown.
    pub output_limit: usize,
    /// Present if it may run on after its call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// The user ran it in the thread, and the model only learns of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
    /// Present when the model asks to leave the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Escalation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub justification: Option<String>,
    /// First words that the model proposes to allow from now on.
    pub prefix: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PatchPlan {
    pub changes: Vec<FileChange>,
    /// The real paths that it writes. The patch fails if these differ when it runs.
    pub targets: Vec<PathBuf>,
    /// Whether the sandbox would let a command write them all.
    pub within_sandbox: bool,
    /// The sub-agent whose work this is, if it is no patch of the model's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merges: Option<ThreadId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A command's process tree is gone.
    Exited(Exit),
    /// A command runs on.
    Yielded(Yield),
    Patched,
    Delegated(Vec<AgentReport>),
    Returned(Returned),
    /// It could not be done, and changed nothing unless the reason says so.
    Failed(String),
    /// The user or the policy said no.
    Declined(String),
    /// The turn ended first.
    NotRun,
    /// It started, and its result was lost.
    Unknown,
}

impl Outcome {
    /// The URLs of what the model is to see, besides the text of the result.
    pub fn images(&self) -> Vec<&Text> {
        if let Self::Returned(returned) = self { returned.images().collect() } else { Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    pub output: Text,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub killed: Option<Killed>,
    /// Protected paths that it changed, and that were put back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Killed {
    TimedOut,
    TurnStopped,
    /// The user or the model asked for it.
    Stopped,
    /// It outlasted its call, and too many terminals were open.
    NoRoom,
}

impl Exit {
    pub fn was_stopped(&self) -> bool {
        self.killed == Some(Killed::TurnStopped)
    }

    pub fn succeeded(&self) -> bool {
        self.code == 0 && self.killed.is_none() && self.undone.is_empty()
    }
}

/// The arguments of `exec_command`. Models fill unused ones with null.
#[derive(Deserialize)]
struct Arguments {
    cmd: Text,
    workdir: Option<PathBuf>,
    login: Option<bool>,
    timeout_ms: Option<f64>,
    tty: Option<bool>,
    yield_time_ms: Option<f64>,
    max_output_tokens: Option<f64>,
    sandbox_permissions: Option<String>,
    justification: Option<String>,
    prefix_rule: Option<Vec<String>>,
}

impl Command {
    /// Reads a call's arguments. It gets the id `terminal` if it asks for one. The error is for the model.
    pub fn parse(input: &str, cwd: &Path, shell: &Path, terminal: TerminalId) -> Result<Self, String> {
        let arguments: Arguments = arguments(EXEC_COMMAND, input)?;
        if arguments.cmd.trim().is_empty() || arguments.cmd.contains('\0') {
            return Err("`cmd` must be a shell command, not empty and without NUL characters.".into());
        }
        let session = Session::asked_for(terminal, arguments.tty.unwrap_or_default(), arguments.yield_time_ms);
        let default_timeout = if session.is_some() { MAX_TIMEOUT_MS } else { DEFAULT_TIMEOUT_MS };
        let timeout_ms = arguments.timeout_ms.filter(|ms| *ms >= 1.0).map_or(default_timeout, |ms| ms as u64);
        Ok(Self {
            script: arguments.cmd,
            shell: shell.to_owned(),
            login: arguments.login.unwrap_or(false),
            cwd: cwd.join(arguments.workdir.unwrap_or_default()).components().collect(),
            timeout_ms: timeout_ms.min(MAX_TIMEOUT_MS),
            output_limit: output_limit(arguments.max_output_tokens),
            session,
            by_user: false,
            escalation: (arguments.sandbox_permissions.as_deref() == Some("require_escalated"))
                .then_some(Escalation { justification: arguments.justification, prefix: arguments.prefix_rule }),
        })
    }

    /// A command of the user's own, such as a comparison's check.
    pub fn plain(script: Text, cwd: PathBuf, shell: PathBuf, timeout_ms: u64) -> Self {
        let timeout_ms = timeout_ms.min(MAX_TIMEOUT_MS);
        Self {
            script,
            shell,
            login: false,
            cwd,
            timeout_ms,
            output_limit: KEPT_OUTPUT_BYTES,
            session: None,
            by_user: false,
            escalation: None,
        }
    }

    pub fn shell_flag(&self) -> &'static str {
        if self.login { "-lc" } else { "-c" }
    }

    /// The command line, as a user could paste it.
    pub fn display(&self) -> String {
        shlex::try_join([&*self.shell.to_string_lossy(), self.shell_flag(), &self.script])
            .unwrap_or_else(|_| self.script.to_string())
    }
}

pub(crate) fn output_limit(tokens: Option<f64>) -> usize {
    let tokens = tokens.map_or(DEFAULT_OUTPUT_TOKENS, |tokens| tokens as usize);
    tokens.saturating_mul(BYTES_PER_TOKEN).clamp(256, KEPT_OUTPUT_BYTES)
}

pub(crate) fn arguments<T: DeserializeOwned>(tool: &str, input: &str) -> Result<T, String> {
    serde_json::from_str(input)
        .map_err(|cause| format!("The arguments of {tool} are not valid: {:.300}", cause.to_string()))
}

/// The patch in a call of `apply_patch`. Some models wrap it in JSON although the tool takes plain text.
pub fn patch_text(input: &Text) -> Text {
    #[derive(Deserialize)]
    struct Wrapped {
        #[serde(alias = "patch")]
        input: Text,
    }
    serde_json::from_str::<Wrapped>(input).map_or_else(|_| input.clone(), |wrapped| wrapped.input)
}
