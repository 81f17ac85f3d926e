//! `exec_command` and `write_stdin`.

use std::{
    collections::VecDeque,
    io,
    path::PathBuf,
    pin::{Pin, pin},
    time::Duration,
};

use rookery_domain::{Command, Exit, Killed, Outcome, ThreadId};
use rookery_os::process::{self, Child, Confinement, Window, pipe};
use tokio::{
    io::AsyncWriteExt,
    sync::OwnedSemaphorePermit,
    task::yield_now,
    time::{Instant, Sleep, sleep},
};

use crate::{Site, Tools, output::Output, site::PROTECTED_NAMES};

const READ_BYTES: usize = 32 << 10;
const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";
/// Wide, so that programs wrap and cut few lines.
const WINDOW: Window = Window { rows: 50, columns: 200 };
/// A model reads text, not a screen.
const TERMINAL_VARIABLES: [(&str, &str); 4] =
    [("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat"), ("GIT_PAGER", "cat")];
/// Between reads of a flood that nobody waits for.
const FLOOD_PAUSE: Duration = Duration::from_millis(5);

/// A command that has started. Dropping it kills its process tree.
pub struct Running {
    thread: ThreadId,
    child: Child,
    /// Present on a PTY.
    keyboard: Option<pipe::Sender>,
    untyped: VecDeque<u8>,
    unread: Output,
    buffer: Vec<u8>,
    started: Instant,
    timeout: Pin<Box<Sleep>>,
    killed: Option<Killed>,
    slot: OwnedSemaphorePermit,
}

impl Tools {
    /// Returns when the command's whole process tree is gone. `stop` resolves if it is to be killed.
    pub async fn run_command(
        &self,
        command: &Command,
        site: &Site,
        confined: bool,
        stop: impl Future<Output = ()>,
        mut stream: impl FnMut(&str),
    ) -> Outcome {
        let mut stop = pin!(stop);
        let mut running = match self.start_command(command, site, confined, &mut stop).await {
            Ok(running) => running,
            Err(outcome) => return outcome,
        };
        loop {
            tokio::select! {
                biased;
                () = &mut stop, if !running.is_killed() => running.kill(Killed::TurnStopped),
                followed = running.follow(Some(&mut stream)) => return running.finish(followed).await,
            }
        }
    }

    /// `stop` counts only while the command waits for a slot.
    pub async fn start_command(
        &self,
        command: &Command,
        site: &Site,
        confined: bool,
        stop: impl Future,
    ) -> Result<Running, Outcome> {
        let slot = tokio::select! {
            biased;
            _ = stop => return Err(Outcome::NotRun),
            slot = self.commands.clone().acquire_owned() => slot.map_err(|_| Outcome::NotRun)?,
        };
        let (started, mut process) = (Instant::now(), self.process(command, site, confined));
        let spawned = if command.session.is_some_and(|session| session.tty) {
            process.env.extend(TERMINAL_VARIABLES.map(|(name, value)| (name.into(), value.into())));
            self.launcher.spawn_on_terminal(process, WINDOW).await.map(|(child, keyboard)| (child, Some(keyboard)))
        } else {
            self.launcher.spawn(process).await.map(|child| (child, None))
        };
        let (child, keyboard) =
            spawned.map_err(|cause| Outcome::Failed(format!("The command could not be started: {cause}")))?;
        Ok(Running {
            thread: site.thread,
            child,
            keyboard,
            untyped: VecDeque::new(),
            unread: Output::new(),
            buffer: vec![0; READ_BYTES],
            started,
            timeout: Box::pin(sleep(Duration::from_millis(command.timeout_ms))),
            killed: None,
            slot,
        })
    }

    /// Frees a command's slot, so that terminals cannot starve commands. Returns false if too many have done so.
    pub fn move_to_background(&self, running: &mut Running) -> bool {
        self.terminals.clone().try_acquire_owned().map(|slot| running.slot = slot).is_ok()
    }

    /// Ends the commands that would undo a patch to these real paths, since they cannot tell it from their own change.
    pub async fn make_way_for(&self, targets: &[PathBuf]) {
        if targets.iter().flatten().any(|name| PROTECTED_NAMES.iter().any(|protected| name == *protected)) {
            self.launcher.make_way_for(targets).await;
        }
    }

    fn process(&self, command: &Command, site: &Site, confined: bool) -> process::Command {
        let inherited = site.environment.variables.iter().filter(|(name, _)| name != THREAD_VARIABLE).cloned();
        process::Command {
            program: command.shell.clone(),
            args: vec![command.shell_flag().into(), (*command.script).into()],
            cwd: command.cwd.clone(),
            env: inherited.chain([(THREAD_VARIABLE.into(), site.thread.to_string().into())]).collect(),
            umask: site.environment.umask,
            confinement: confined
                .then(|| Confinement { runs_on: command.session.is_some(), ..site.confinement(&self.paths) }),
        }
    }
}

impl Running {
    pub fn kill(&mut self, why: Killed) {
        self.killed.get_or_insert(why);
        self.child.kill();
    }

    pub fn is_killed(&self) -> bool {
        self.killed.is_some()
    }

    /// Gives what it printed since the last `leave`. `follow` types the input, and streams the rest.
    pub fn attend(&mut self, input: &str) -> String {
        self.untyped.extend(input.as_bytes());
        self.unread.restart_stream()
    }

    /// Takes the output so far. Also gives the number of input bytes that were not taken, and drops those.
    pub fn leave(&mut self) -> (String, usize) {
        (self.unread.take_text(), std::mem::take(&mut self.untyped).len())
    }

    /// Returns when the whole process tree is gone. Cancel-safe.
    pub async fn follow(&mut self, mut stream: Option<impl FnMut(&str)>) -> io::Result<()> {
        loop {
            if stream.is_none() && self.unread.is_flooded() && !self.is_killed() {
                sleep(FLOOD_PAUSE).await;
            }
            tokio::select! {
                biased;
                () = &mut self.timeout, if self.killed.is_none() => self.kill(Killed::TimedOut),
                () = type_some(self.keyboard.as_mut(), &mut self.untyped) => {}
                read = self.child.read(&mut self.buffer) => {
                    let bytes = &self.buffer[..read?];
                    let text = self.unread.push(bytes);
                    stream.iter_mut().for_each(|stream| stream(&text));
                    if bytes.is_empty() {
                        return Ok(());
                    }
                    // The runtime's own budget would allow a flood 128 reads in a row, while every other agent waits.
                    yield_now().await;
                }
            }
        }
    }

    /// Takes what `follow` returned.
    pub async fn finish(self, followed: io::Result<()>) -> Outcome {
        let exit = async { followed.and(Ok(self.child))?.wait().await };
        match exit.await {
            Ok(process::Exit { code, undone }) => Outcome::Exited(Exit {
                code,
                output: self.unread.into_text().into(),
                duration_ms: self.started.elapsed().as_millis() as u64,
                killed: self.killed,
                undone: undone.iter().map(|path| path.display().to_string()).collect(),
            }),
            Err(error) => {
                tracing::error!(thread = %self.thread, %error, "lost track of a command");
                Outcome::Unknown
            }
        }
    }
}

/// Never returns if nothing can be typed.
async fn type_some(keyboard: Option<&mut pipe::Sender>, untyped: &mut VecDeque<u8>) {
    if let Some(keyboard) = keyboard.filter(|_| !untyped.is_empty())
        && let Ok(typed @ 1..) = keyboard.write(untyped.as_slices().0).await
    {
        untyped.drain(..typed);
    } else {
        std::future::pending().await
    }
}
