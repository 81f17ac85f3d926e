//! The host's side of starting a command.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::net::unix::pipe;
use tokio::sync::Semaphore;

use super::child::Starting;
use super::failure::Step;
use super::patrol::Patrol;
use super::plan::{Baselines, Mode, Plan};
use super::seatbelt::{SANDBOX_EXEC, Seatbelt};
use super::wire::{self, HELPER_FLAG, HELPER_NAME, Program, Request, Start, Streams};
use super::{Child, Command, Confinement, Piped, Sandbox, Tree, Window};
use crate::native;

/// Keeps a burst of commands from taking a blocking thread each.
const STARTS_AT_ONCE: usize = 4;

/// Those of all this process's commands, since whatever reads the disk for it must know of them.
static BASELINES: LazyLock<Mutex<Baselines>> = LazyLock::new(Mutex::default);

/// Reads a file, such as a project's configuration, without any change that will be undone when a running command
/// ends. Blocks.
pub fn read_protected(path: &Path) -> io::Result<Vec<u8>> {
    let baselines = BASELINES.lock();
    if baselines.is_unused() { std::fs::read(path) } else { baselines.read(&std::path::absolute(path)?) }
}

/// Starts commands. Use one for the whole process: it is what lets commands share a folder safely.
pub struct Launcher {
    means: Option<Means>,
    patrol: Arc<Patrol>,
    starts: Semaphore,
}

/// What confines a command.
#[derive(Clone)]
enum Means {
    Helper(Mode),
    Seatbelt(Seatbelt),
}

impl Launcher {
    /// Finds the strongest sandbox that works here, by trying each. Blocks for a few milliseconds.
    pub fn probe() -> Launcher {
        if cfg!(target_os = "macos") {
            return Self::probe_seatbelt(SANDBOX_EXEC.as_ref());
        }
        let mode = [Mode::Namespaces, Mode::Landlock].into_iter().find(|&mode| try_sandbox(mode).is_ok());
        Self::with(mode.map(Means::Helper))
    }

    /// Confines through this `sandbox-exec` if a trial shows that it confines, and else has no sandbox. Blocks.
    pub fn probe_seatbelt(sandbox_exec: &Path) -> Launcher {
        Self::with(Seatbelt::probe(sandbox_exec).map(Means::Seatbelt))
    }

    fn with(means: Option<Means>) -> Launcher {
        Launcher { means, patrol: Arc::default(), starts: Semaphore::new(STARTS_AT_ONCE) }
    }

    pub fn sandbox(&self) -> Sandbox {
        match self.means {
            Some(Means::Helper(Mode::Namespaces)) => Sandbox::Namespaces,
            Some(Means::Helper(Mode::Landlock)) => Sandbox::Landlock,
            Some(Means::Seatbelt(_)) => Sandbox::Seatbelt,
            None => Sandbox::None,
        }
    }

    /// Resolves once the program is running, with no input. Dropping the future kills whatever it started.
    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        let (output, helpers_output) = io::pipe().step("make the command's output pipe")?;
        let (tree, []) = self.start(command, Streams::Merged, helpers_output.into()).await?;
        Ok(Child { output: tree.output(pipe::Receiver::from_owned_fd(output.into())?), tree })
    }

    /// As `spawn`, with a pipe for each standard stream.
    pub async fn spawn_piped(&self, command: Command) -> io::Result<Piped> {
        let (tree, [stdin, stdout, stderr]) = self.start(command, Streams::Piped, Stdio::null()).await?;
        let (stdout, stderr) = (pipe::Receiver::from_owned_fd(stdout)?, pipe::Receiver::from_owned_fd(stderr)?);
        Ok(Piped { stdin: pipe::Sender::from_owned_fd(stdin)?, stdout, stderr, tree })
    }

    /// As `spawn`, on a new terminal that controls the command. Also gives the way to type on it.
    pub async fn spawn_on_terminal(&self, command: Command, window: Window) -> io::Result<(Child, pipe::Sender)> {
        let (tree, [terminal]) = self.start(command, Streams::Terminal(window), Stdio::null()).await?;
        rustix::io::ioctl_fionbio(&terminal, true)?;
        let input = pipe::Sender::from_owned_fd_unchecked(terminal.try_clone()?)?;
        Ok((Child { output: tree.output(pipe::Receiver::from_owned_fd_unchecked(terminal)?), tree }, input))
    }

    async fn start<const ENDS: usize>(
        &self,
        command: Command,
        streams: Streams,
        output: Stdio,
    ) -> io::Result<(Tree, [OwnedFd; ENDS])> {
        if command.confinement.is_none() {
            self.patrol.undo_changes().await?;
        }
        let (means, patrol) = (self.means.clone(), self.patrol.clone());
        let permit = self.starts.acquire().await.map_err(io::Error::other)?;
        let start = move || start_helper(|| request(command, streams, means), output, &patrol);
        let starting = tokio::task::spawn_blocking(start).await??;
        drop(permit);
        starting.started().await
    }

    /// Ends the commands that would take the host's own change to these real paths for theirs, and undo it.
    pub async fn make_way_for(&self, paths: &[PathBuf]) {
        self.patrol.make_way_for(paths).await;
    }
}

fn request(command: Command, streams: Streams, means: Option<Means>) -> io::Result<Request> {
    let Command { program, args, cwd, env, umask, confinement } = command;
    let cwd = std::path::absolute(&cwd).step(format_args!("enter the working folder {}", cwd.display()))?;
    let program = Program { path: program.into(), args, cwd: cwd.clone().into(), env, umask };
    let (program, plan) = match (confinement, means) {
        (None, _) => (program, None),
        (Some(confinement), Some(Means::Helper(mode))) => {
            (program, Some(Plan::new(&confinement, &cwd, mode, &mut BASELINES.lock())?))
        }
        (Some(confinement), Some(Means::Seatbelt(seatbelt))) => (seatbelt.around(program, &confinement)?, None),
        (Some(_), None) => {
            let reason = "cannot confine the command: no sandbox works on this system";
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
    };
    Ok(Request { program: Some(program), plan, streams })
}

/// The request is worked out while the helper loads.
fn start_helper(request: impl FnOnce() -> io::Result<Request>, output: Stdio, patrol: &Patrol) -> io::Result<Starting> {
    let (socket, helpers_socket) = UnixStream::pair().step("make the helper's socket")?;
    let helper = tokio::process::Command::from(helper_command(helpers_socket, output)?).spawn();
    Starting::new(helper.step("start the command's helper")?, socket, request()?, patrol)
}

fn try_sandbox(mode: Mode) -> io::Result<()> {
    let plan = Plan::new(&Confinement::default(), Path::new("/"), mode, &mut Baselines::default())?;
    let (socket, helpers_socket) = UnixStream::pair()?;
    let mut helper = helper_command(helpers_socket, Stdio::null())?.spawn()?;
    let start = wire::send(&socket, &Request { program: None, plan: Some(plan), streams: Streams::Merged })
        .and_then(|()| wire::receive::<Start>(&socket));
    drop(socket);
    helper.wait()?;
    Ok(start??)
}

/// Asks for nothing that would make the standard library `fork` the host rather than use `posix_spawn`.
pub(super) fn helper_command(socket: UnixStream, output: Stdio) -> io::Result<std::process::Command> {
    let mut helper = std::process::Command::new(native::own_program()?);
    helper.arg0(HELPER_NAME).arg(HELPER_FLAG).env_clear();
    helper.stdin(OwnedFd::from(socket)).stdout(output).stderr(Stdio::null());
    Ok(helper)
}
