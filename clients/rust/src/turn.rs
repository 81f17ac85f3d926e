//! Seeing one turn through, with its progress on stderr and its answer on stdout.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use rookery_protocol::{
    ItemBody, ItemId, Notification, SandboxPolicy, ThreadId, ThreadOpenResponse, Turn, TurnId, TurnInterruptParams,
    TurnStartParams, TurnStatus, UserInput,
};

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
    New(Vec<UserInput>),
    Unfinished(TurnId),
}

/// A prompt with its images, whose relative paths start at `cwd`.
pub fn input(prompt: String, images: &[PathBuf], cwd: &Path) -> Vec<UserInput> {
    let images = images.iter().map(|path| UserInput::LocalImage { path: cwd.join(path), detail: None });
    [UserInput::text(prompt)].into_iter().chain(images).collect()
}

/// A signal interrupts the turn.
pub async fn run(client: &Client, opened: &ThreadOpenResponse, work: Work) -> Result<ExitCode, CommandError> {
    let stopper = Stopper::new()?;
    tell(&heading(opened));
    let thread_id = opened.thread.id;
    let turn_id = match work {
        Work::New(input) => client.request(TurnStartParams::new(thread_id, input)).await?.turn.id,
        Work::Unfinished(turn_id) => turn_id,
    };
    let interrupt = || client.request(TurnInterruptParams { thread_id, turn_id: turn_id.to_string() });
    match stopper.run(follow(client, opened, turn_id), interrupt()).await {
        Ended::ByItself(Ok(turn)) => {
            // They would be parked, and take up their work with some later prompt.
            if interrupt().await.is_ok() {
                tell("interrupted the sub-agents that were still at work");
            }
            conclude(turn)
        }
        Ended::ByItself(Err(error)) if opened.thread.ephemeral => Err(error),
        Ended::ByItself(Err(error)) => Err(error.continued_by(format!("rookery threads resume {thread_id}"))),
        Ended::Stopped(code, end) => {
            end.inspect(|_| tell("interrupted"));
            Ok(code)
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
async fn follow(client: &Client, opened: &ThreadOpenResponse, turn_id: TurnId) -> Result<Turn, CommandError> {
    let thread_id = opened.thread.id;
    let mut screen = Screen { thread_id, cwd: &opened.cwd, streamed: Vec::new(), mid_line: false };
    let (mut listener, mut priced_usage) = (Listener::new(client), None);
    loop {
        match listener.next().await? {
            Heard::Notification(notification) => match *notification {
                Notification::TurnCompleted(ended) if ended.turn.id == turn_id => {
                    if let Some(usage) = priced_usage {
                        screen.end_line();
                        tell(&format!("the thread's tokens: {}", crate::units::tokens(&usage)));
                    }
                    return Ok(ended.turn);
                }
                Notification::TokenUsageUpdated(update) if update.thread_id == thread_id => {
                    priced_usage = Some(update.token_usage.total).filter(|usage| usage.cost_usd.is_some());
                }
                Notification::ThreadDeleted(gone) | Notification::ThreadClosed(gone) if gone.thread_id == thread_id => {
                    return Err(CommandError::Closed);
                }
                Notification::Warning(_) => {
                    screen.show(&notification);
                    if is_parked(client, thread_id).await? {
                        return Err(CommandError::Parked);
                    }
                }
                _ => screen.show(&notification),
            },
            Heard::Question(asker, question) => {
                screen.end_line();
                tell_part(&format!("{} {question}", if asker == thread_id { "The agent" } else { "A sub-agent" }));
            }
            Heard::Withdrawn => tell("(no longer asked)"),
            Heard::Nothing => {}
        }
    }
}

fn conclude(turn: Turn) -> Result<ExitCode, CommandError> {
    match turn.status {
        TurnStatus::Completed => {}
        TurnStatus::Interrupted => return Err(CommandError::Interrupted),
        _ => {
            return Err(CommandError::Failed(
                turn.error.map_or_else(|| "no reason given".into(), |error| error.message),
            ));
        }
    }
    if let Some(ItemBody::AgentMessage(answer)) = turn.items.last().map(|item| &item.body) {
        match (io::stdout().is_terminal(), io::stderr().is_terminal()) {
            // It has just streamed past on the same screen.
            (true, true) => Ok(()),
            (true, false) => print_line(&printable(&answer.text)),
            (false, _) => print_line(&answer.text),
        }
        .map_err(CommandError::Stdout)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Stderr, on which messages stream between whole lines of progress.
struct Screen<'a> {
    thread_id: ThreadId,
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
                let is_own = progress::thread(notification).is_none_or(|thread| thread == self.thread_id);
                for line in progress::lines(notification, self.cwd) {
                    self.end_line();
                    tell(&if is_own { line } else { format!("sub-agent │ {line}") });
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
