//! Commands that go on after the call that started them, and typing into them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Action, ItemId, Outcome, Sandbox, Settings, Text, ThreadState, TurnId, action, prompt};

pub const WRITE_STDIN: &str = "write_stdin";

/// How many of a thread's commands may run on between calls.
pub const MAX_TERMINALS: usize = 16;
const MAX_TYPED_BYTES: usize = 64 << 10;
const MIN_YIELD_MS: u64 = 250;
const MAX_YIELD_MS: u64 = 5 * 60 * 1000;
const STARTING_YIELD_MS: u64 = 10_000;
const TYPING_YIELD_MS: u64 = 1000;
const POLLING_YIELD_MS: u64 = 5000;
const CONTROL_C: &str = "\u{3}";

/// The model's `session_id`, and the client's `processId`.
pub type TerminalId = u32;

/// What makes a command a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: TerminalId,
    /// Without a PTY it has no input.
    pub tty: bool,
    /// How long the call waits for it to end.
    pub yield_ms: u64,
}

impl Session {
    pub(crate) fn asked_for(id: TerminalId, tty: bool, yield_ms: Option<f64>) -> Option<Self> {
        (tty || yield_ms.is_some()).then(|| Self { id, tty, yield_ms: yield_time(yield_ms, STARTING_YIELD_MS) })
    }
}

fn yield_time(asked: Option<f64>, default: u64) -> u64 {
    asked.map_or(default, |ms| (ms as u64).clamp(MIN_YIELD_MS, MAX_YIELD_MS))
}

/// A terminal whose end the model has not been told of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub id: TerminalId,
    /// The call that started it.
    pub item: ItemId,
    /// Its command, shortened.
    pub title: Text,
    pub cwd: PathBuf,
    pub tty: bool,
    /// Absent if nothing confines it.
    pub reach: Option<Reach>,
    /// The last turn that started it or typed into it.
    pub driven_by: TurnId,
}

/// The rights that a process was started with. It keeps them, whatever becomes of its thread's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    folders: Vec<PathBuf>,
    tmpdir: bool,
    slash_tmp: bool,
    network: bool,
}

impl Reach {
    /// That of a command which is confined under these settings.
    pub(crate) fn of(settings: &Settings) -> Self {
        let Sandbox::WorkspaceWrite(workspace) = &settings.sandbox else {
            let network = settings.sandbox == Sandbox::ReadOnly { network: true };
            return Self { folders: Vec::new(), tmpdir: false, slash_tmp: false, network };
        };
        let cwd = (!workspace.only_extra_roots).then_some(&settings.cwd);
        Self {
            folders: cwd.into_iter().chain(settings.further_roots()).cloned().collect(),
            tmpdir: !workspace.exclude_tmpdir,
            slash_tmp: !workspace.exclude_slash_tmp,
            network: workspace.network,
        }
    }
}

impl Terminal {
    /// Whether it can do nothing that a command could not, if that were started in the sandbox of `settings`.
    pub fn is_within(&self, settings: &Settings) -> bool {
        let now = Reach::of(settings);
        self.reach.as_ref().is_some_and(|then| {
            then.network <= now.network
                && then.tmpdir <= now.tmpdir
                && then.slash_tmp <= now.slash_tmp
                && then.folders.iter().all(|folder| now.folders.contains(folder))
        })
    }

    pub fn may_write(&self) -> bool {
        self.reach.as_ref().is_none_or(|reach| !reach.folders.is_empty())
    }
}

/// A call of `write_stdin`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Typing {
    pub terminal: Terminal,
    pub chars: Text,
    pub kills: bool,
    pub yield_ms: u64,
    pub output_limit: usize,
}

impl Typing {
    /// Reads a call's arguments. The error is for the model.
    pub fn parse(input: &str, open: &[Terminal]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Arguments {
            session_id: serde_json::Value,
            chars: Option<Text>,
            terminate: Option<bool>,
            yield_time_ms: Option<f64>,
            max_output_tokens: Option<f64>,
        }
        let Arguments { session_id, chars, terminate, yield_time_ms, max_output_tokens } =
            action::arguments(WRITE_STDIN, input)?;
        let id = session_id.as_f64().or_else(|| session_id.as_str()?.parse().ok());
        let terminal = open.iter().find(|terminal| Some(terminal.id.into()) == id);
        let terminal = terminal.ok_or_else(|| prompt::no_such_terminal(&session_id.to_string(), open))?.clone();
        let chars = chars.unwrap_or_default();
        let kills = terminate.unwrap_or_default() || (!terminal.tty && *chars == *CONTROL_C);
        let chars = if kills { Text::default() } else { chars };
        if !terminal.tty && !chars.is_empty() {
            return Err("That command has no input. To type into a command, start it with `tty`.".into());
        }
        if chars.len() > MAX_TYPED_BYTES {
            return Err(format!("`chars` may hold {MAX_TYPED_BYTES} bytes at most. Put more in a file."));
        }
        let yield_ms = yield_time(yield_time_ms, if chars.is_empty() { POLLING_YIELD_MS } else { TYPING_YIELD_MS });
        Ok(Self { terminal, chars, kills, yield_ms, output_limit: action::output_limit(max_output_tokens) })
    }

    /// Reading, interrupting and killing set nothing new in motion.
    pub fn gives_orders(&self) -> bool {
        !matches!(&*self.chars, "" | CONTROL_C)
    }

    /// What it does, for the user. Control characters are spelt out.
    pub fn display(&self) -> String {
        let Terminal { id, title, .. } = &self.terminal;
        match &*self.chars {
            "" if self.kills => format!("stop terminal {id} ({title})"),
            "" => format!("wait for terminal {id} ({title})"),
            chars => format!("type {chars:?} into terminal {id} ({title})"),
        }
    }
}

/// What a terminal that is still running has printed since the last call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Yield {
    pub terminal: TerminalId,
    pub output: Text,
    pub duration_ms: u64,
    /// How many bytes of the input it did not take. They are dropped.
    #[serde(default, skip_serializing_if = "crate::content::is_zero")]
    pub untyped: usize,
}

/// Why terminals ended without a call to report it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closure {
    ByUser,
    Interrupted,
    /// The thread was parked, unloaded or archived, or whatever ran it died.
    Lost,
    /// They belong to the thread as it was before a fork or a revert.
    Branched,
    /// The turn of a sub-agent or a variant ended.
    TaskDone,
    /// They had exited, and too many waited to be read.
    Unread,
}

impl ThreadState {
    pub fn terminal(&self, id: TerminalId) -> Option<&Terminal> {
        self.terminals.iter().find(|terminal| terminal.id == id)
    }

    pub(crate) fn note_typing(&mut self, item: ItemId) {
        let typed_into = self.typing(item).filter(|typing| typing.gives_orders()).map(|typing| typing.terminal.id);
        for terminal in self.terminals.iter_mut().filter(|terminal| Some(terminal.id) == typed_into) {
            terminal.driven_by = self.turn.as_ref().map_or(terminal.driven_by, |turn| turn.id);
        }
    }

    /// Forgets the terminal whose end this result tells of.
    pub(crate) fn hear_of_terminal(&mut self, item: ItemId, outcome: &Outcome) {
        if !matches!(outcome, Outcome::Yielded(_)) {
            let was_visited = !matches!(outcome, Outcome::Declined(_) | Outcome::NotRun);
            let visited = self.typing(item).filter(|_| was_visited).map(|typing| typing.terminal.id);
            self.terminals.retain(|terminal| terminal.item != item && Some(terminal.id) != visited);
        }
    }

    fn typing(&self, item: ItemId) -> Option<&Typing> {
        if let Action::Typing(typing) = &*self.call(item)?.plan.as_ref()?.1 { Some(typing) } else { None }
    }
}
