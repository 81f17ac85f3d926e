//! Seeing one turn through, by default with its progress on stderr and its answer on stdout.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use rookery_protocol::{
    ItemBody, ItemId, Notification, ReviewStartParams, ReviewTarget, SandboxPolicy, Text, ThreadId, ThreadOpenResponse,
    TokenUsageBreakdown, Turn, TurnId, TurnInterruptParams, TurnStartParams, TurnStatus, UserInput,
};
use serde_json::Value;

use crate::{
    Client, CommandError,
    layout::facts,
    listener::{Heard, Listener},
    progress,
    stopping::{Ended, Stopper},
    terminal::{print_line, printable, tell, tell_part},
    threads::is_parked,
};

/// Which turn to see through.
pub enum Work {
    /// With the JSON Schema of its answer.
    New(Vec<UserInput>, Option<Value>),
    Review(ReviewTarget),
    Unfinished(TurnId),
}

/// How a turn ended, unless it failed.
pub enum End {
    Answered(Option<Text>),
    /// By a signal, with the exit code for that.
    Stopped(ExitCode),
}

/// Whom a turn is shown to.
pub trait Audience {
    fn start(&mut self) -> io::Result<()>;

    fn show(&mut self, notification: &Notification) -> io::Result<()>;

    /// Comes before anything else is written to stderr.
    fn end_line(&mut self) {}
}

impl End {
    pub fn code(&self) -> ExitCode {
        match self {
            Self::Answered(_) => ExitCode::SUCCESS,
            Self::Stopped(code) => *code,
        }
    }
}

/// A prompt with its images, whose relative paths start at `cwd`.
pub fn input(prompt: String, images: &[PathBuf], cwd: &Path) -> Vec<UserInput> {
    let images = images.iter().map(|path| UserInput::LocalImage { path: cwd.join(path), detail: None });
    [UserInput::text(prompt)].into_iter().chain(images).collect()
}

/// A signal interrupts the turn.
pub async fn see_through(
    client: &Client,
    listener: Listener<'_>,
    opened: &ThreadOpenResponse,
    work: Work,
    audience: &mut impl Audience,
) -> Result<End, CommandError> {
    let stopper = Stopper::new()?;
    audience.start()?;
    let thread_id = opened.thread.id;
    let turn_id = match work {
        Work::New(input, output_schema) => {
            client.request(TurnStartParams { output_schema, ..TurnStartParams::new(thread_id, input) }).await?.turn.id
        }
        Work::Review(target) => client.request(ReviewStartParams { thread_id, target, delivery: None }).await?.turn.id,
        Work::Unfinished(turn_id) => turn_id,
    };
    let interrupt = || client.request(TurnInterruptParams { thread_id, turn_id: turn_id.to_string() });
    let ended = stopper.run(follow(client, listener, thread_id, turn_id, audience), interrupt()).await;
    audience.end_line();
    match ended {
        Ended::ByItself(Ok(turn)) => {
            // They would be parked, and take up their work with some later prompt.
            if interrupt().await.is_ok() {
                tell("interrupted the sub-agents that were still at work");
            }
            conclude(turn)
        }
        Ended::ByItself(Err(error @ CommandError::Stdout(_))) => {
            // Its reader has gone. This is refused only if the turn has just ended.
            let _ = interrupt().await;
            Err(error)
        }
        Ended::ByItself(Err(error)) if opened.thread.ephemeral => Err(error),
        Ended::ByItself(Err(error)) => Err(error.continued_by(format!("rookery threads resume {thread_id}"))),
        Ended::Stopped(code, end) => {
            end.inspect(|_| tell("interrupted"));
            Ok(End::Stopped(code))
        }
    }
}

fn heading(ThreadOpenResponse { thread, model, cwd, sandbox, .. }: &ThreadOpenResponse) -> String {
    let sandbox = match sandbox {
        SandboxPolicy::ReadOnly { .. } => "read-only (-s workspace-write allows changes)",
        SandboxPolicy::WorkspaceWrite { .. } => "workspace-write",
        SandboxPolicy::ExternalSandbox { .. } | SandboxPolicy::DangerFullAccess => "none",
    };
    let (thread, folder) = (thread.id.to_string(), cwd.display().to_string());
    facts([("thread", thread), ("model", model.clone()), ("folder", folder), ("sandbox", sandbox.into())]) + "\n"
}

/// Shows the thread's progress until the turn ends.
async fn follow(
    client: &Client,
    mut listener: Listener<'_>,
    thread_id: ThreadId,
    turn_id: TurnId,
    audience: &mut impl Audience,
) -> Result<Turn, CommandError> {
    loop {
        match listener.next().await? {
            Heard::Notification(notification) => match *notification {
                Notification::TurnCompleted(ended) if ended.turn.id == turn_id => return Ok(ended.turn),
                Notification::ThreadDeleted(gone) | Notification::ThreadClosed(gone) if gone.thread_id == thread_id => {
                    return Err(CommandError::Closed);
                }
                Notification::Warning(_) => {
                    audience.show(&notification)?;
                    if is_parked(client, thread_id).await? {
                        return Err(CommandError::Parked);
                    }
                }
                _ => audience.show(&notification)?,
            },
            Heard::Question(asker, question) => {
                audience.end_line();
                tell_part(&format!("{} {question}", if asker == thread_id { "The agent" } else { "A sub-agent" }));
            }
            Heard::Withdrawn => tell("(no longer asked)"),
            Heard::Nothing => {}
        }
    }
}

fn conclude(mut turn: Turn) -> Result<End, CommandError> {
    match (turn.status, turn.items.pop().map(|item| item.body)) {
        (TurnStatus::Completed, Some(ItemBody::AgentMessage(answer))) => Ok(End::Answered(Some(answer.text))),
        (TurnStatus::Completed, _) => Ok(End::Answered(None)),
        (TurnStatus::Interrupted, _) => Err(CommandError::Interrupted),
        _ => Err(CommandError::Failed(turn.error.map_or_else(|| "no reason given".into(), |error| error.message))),
    }
}

/// Stderr, on which messages stream between whole lines of progress.
pub struct Screen<'a> {
    opened: &'a ThreadOpenResponse,
    streamed: Vec<ItemId>,
    mid_line: bool,
    priced_usage: Option<TokenUsageBreakdown>,
}

impl<'a> Screen<'a> {
    pub fn new(opened: &'a ThreadOpenResponse) -> Self {
        Self { opened, streamed: Vec::new(), mid_line: false, priced_usage: None }
    }

    /// Sees the turn through, and prints its answer.
    pub async fn present(mut self, client: &Client, listener: Listener<'_>, work: Work) -> Result<End, CommandError> {
        let end = see_through(client, listener, self.opened, work, &mut self).await;
        self.priced_usage.inspect(|usage| tell(&format!("the thread's tokens: {}", crate::units::tokens(usage))));
        if let Ok(End::Answered(Some(answer))) = &end {
            match (io::stdout().is_terminal(), io::stderr().is_terminal()) {
                // It has just streamed past on the same screen.
                (true, true) => {}
                (true, false) => print_line(&printable(answer))?,
                (false, _) => print_line(answer)?,
            }
        }
        end
    }
}

impl Audience for Screen<'_> {
    fn start(&mut self) -> io::Result<()> {
        tell(&heading(self.opened));
        Ok(())
    }

    fn show(&mut self, notification: &Notification) -> io::Result<()> {
        let thread_id = self.opened.thread.id;
        match notification {
            Notification::TokenUsageUpdated(update) if update.thread_id == thread_id => {
                self.priced_usage = Some(update.token_usage.total).filter(|usage| usage.cost_usd.is_some());
            }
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
                let is_own = progress::thread(notification).is_none_or(|thread| thread == thread_id);
                for line in progress::lines(notification, &self.opened.cwd) {
                    self.end_line();
                    tell(&if is_own { line } else { format!("sub-agent │ {line}") });
                }
            }
        }
        Ok(())
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            tell_part("\n");
        }
    }
}
