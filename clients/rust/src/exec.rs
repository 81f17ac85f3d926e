//! `rookery exec`: one turn, with its progress on stderr and its answer on stdout.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rookery_os::signals::StopSignals;
use rookery_protocol::{
    AskForApproval, ItemBody, ItemId, Notification, SandboxMode, SandboxPolicy, SessionSource, ThreadOpenResponse,
    ThreadOverrides, ThreadStartParams, Turn, TurnInterruptParams, TurnStartParams, TurnStatus, UserInput,
};

use crate::{
    Client, ClientError, Event, progress,
    prompt::{self, PromptError},
    terminal::{print_line, printable, tell, tell_part},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What the agent is to do. What is piped to stdin is added
    prompt: Option<String>,
    /// The model, in place of the configured one
    #[arg(short, long)]
    model: Option<String>,
    /// What commands and patches may touch. Nobody is asked for more
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes())]
    sandbox: Option<SandboxMode>,
    /// The folder to work in
    #[arg(short = 'C', long, value_name = "FOLDER")]
    cd: Option<PathBuf>,
    /// An image to show the model. May be repeated
    #[arg(short, long = "image", value_name = "FILE")]
    images: Vec<PathBuf>,
    /// Keep nothing of the thread
    #[arg(long)]
    ephemeral: bool,
}

fn sandbox_modes() -> impl TypedValueParser<Value = SandboxMode> {
    PossibleValuesParser::new(["read-only", "workspace-write", "danger-full-access"])
        .try_map(|name| serde_json::from_value::<SandboxMode>(name.into()))
}

#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("cannot write the answer: {0}")]
    Stdout(io::Error),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    #[error("the turn failed: {0}")]
    Failed(String),
    #[error("the turn was interrupted by another client")]
    Interrupted,
    #[error("the thread was closed before its turn ended")]
    Closed,
    #[error(transparent)]
    Client(#[from] ClientError),
}

/// `client` has not shaken hands yet. Relative paths in `args` start at `cwd`.
pub async fn run(args: Args, client: Client, cwd: &Path) -> Result<ExitCode, ExecError> {
    let mut input = vec![UserInput::text(prompt::read(args.prompt)?)];
    input.extend(args.images.iter().map(|path| UserInput::LocalImage { path: cwd.join(path), detail: None }));
    let overrides = ThreadOverrides {
        cwd: Some(cwd.join(args.cd.unwrap_or_default()).components().collect()),
        model: args.model,
        sandbox: args.sandbox,
        approval_policy: Some(AskForApproval::Never),
        ..<_>::default()
    };
    let (ephemeral, source) = (Some(args.ephemeral), Some(SessionSource::Exec));
    client.initialize("rookery_exec").await?;
    let opened = client.request(ThreadStartParams { overrides, ephemeral, source, ..<_>::default() }).await?;
    tell(&heading(&opened));

    let mut signals = StopSignals::listen().map_err(ExecError::Signals)?;
    let thread_id = opened.thread.id;
    let turn_id = client.request(TurnStartParams::new(thread_id, input)).await?.turn.id.to_string();
    let mut ended = Box::pin(follow(&client, &opened));
    let code = tokio::select! {
        turn = &mut ended => return conclude(turn?),
        code = signals.next() => code,
    };
    // The request is refused if the turn has just ended, and then its end is on the way too.
    let interrupted = async { tokio::join!(client.request(TurnInterruptParams { thread_id, turn_id }), ended) };
    tokio::select! {
        _ = interrupted => tell("interrupted"),
        _ = signals.next() => {}
    }
    Ok(code)
}

fn heading(ThreadOpenResponse { thread, model, cwd, sandbox, .. }: &ThreadOpenResponse) -> String {
    let sandbox = match sandbox {
        SandboxPolicy::ReadOnly { .. } => "read-only (-s workspace-write allows changes)",
        SandboxPolicy::WorkspaceWrite { .. } => "workspace-write",
        SandboxPolicy::ExternalSandbox { .. } | SandboxPolicy::DangerFullAccess => "none",
    };
    format!("thread   {}\nmodel    {model}\nfolder   {}\nsandbox  {sandbox}\n", thread.id, cwd.display())
}

/// Shows the thread's progress until its turn ends.
async fn follow(client: &Client, opened: &ThreadOpenResponse) -> Result<Turn, ExecError> {
    let mut screen = Screen { cwd: &opened.cwd, streamed: Vec::new(), mid_line: false };
    loop {
        match client.next().await? {
            Event::Notification(notification) => match *notification {
                Notification::TurnCompleted(ended) if ended.thread_id == opened.thread.id => return Ok(ended.turn),
                Notification::ThreadDeleted(gone) | Notification::ThreadClosed(gone)
                    if gone.thread_id == opened.thread.id =>
                {
                    return Err(ExecError::Closed);
                }
                notification => screen.show(&notification),
            },
            Event::Request(id, _) => client.refuse(&id, "rookery exec has nobody to ask").await?,
            Event::Other(message) if message["method"] == "turn/completed" => {
                return Err(ClientError::Unreadable(message.to_string()).into());
            }
            Event::Other(_) => {}
        }
    }
}

fn conclude(turn: Turn) -> Result<ExitCode, ExecError> {
    match turn.status {
        TurnStatus::Completed => {}
        TurnStatus::Interrupted => return Err(ExecError::Interrupted),
        _ => return Err(ExecError::Failed(turn.error.map_or_else(|| "no reason given".into(), |error| error.message))),
    }
    if let Some(ItemBody::AgentMessage(answer)) = turn.items.last().map(|item| &item.body) {
        match (io::stdout().is_terminal(), io::stderr().is_terminal()) {
            // It has just streamed past on the same screen.
            (true, true) => Ok(()),
            (true, false) => print_line(&printable(&answer.text)),
            (false, _) => print_line(&answer.text),
        }
        .map_err(ExecError::Stdout)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Stderr, on which messages stream between whole lines of progress.
struct Screen<'a> {
    cwd: &'a Path,
    streamed: Vec<ItemId>,
    mid_line: bool,
}

impl Screen<'_> {
    fn show(&mut self, notification: &Notification) {
        match notification {
            Notification::AgentMessageDelta(text) => {
                if self.streamed.last() != Some(&text.item_id) {
                    self.end_line();
                    self.streamed.push(text.item_id);
                }
                tell_part(&text.delta);
                self.mid_line = !text.delta.ends_with('\n');
            }
            Notification::ItemCompleted(completed) if self.streamed.contains(&completed.item.id) => {
                self.streamed.retain(|item| *item != completed.item.id);
                self.end_line();
            }
            _ => {
                for line in progress::lines(notification, self.cwd) {
                    self.end_line();
                    tell(&line);
                }
            }
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            tell_part("\n");
        }
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.end_line();
    }
}
