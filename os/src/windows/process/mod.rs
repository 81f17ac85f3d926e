//! Commands on Windows. Each runs unconfined in a job, which the system ends with the host, so there is no helper.

mod job;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::io::OwnedHandle;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::sync::{oneshot, watch};

use super::failure::Step;
use super::{Access, Child, Command, Confinement, Exit, Output, Piped, Sandbox, Tree, Window};
use crate::files::fold_case;
use job::Job;

/// Anonymous pipes cannot be polled, so each read and write waits on a thread of the blocking pool.
pub mod pipe {
    pub type Receiver = tokio::fs::File;
    pub type Sender = tokio::fs::File;
}

pub(super) type Lifeline = oneshot::Sender<()>;

pub fn become_helper_if_asked() {}

pub fn read_protected(path: &Path) -> io::Result<Vec<u8>> {
    std::fs::read(path)
}

pub struct Launcher(());

impl Launcher {
    pub fn probe() -> Launcher {
        Launcher(())
    }

    pub fn sandbox(&self) -> Sandbox {
        Sandbox::None
    }

    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        let (output, theirs) = io::pipe()?;
        let tree = start(command, [Stdio::null(), theirs.try_clone()?.into(), theirs.into()]).await?;
        Ok(Child { output: tree.output(ours(output)), tree })
    }

    pub async fn spawn_piped(&self, command: Command) -> io::Result<Piped> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let tree = start(command, [input.0.into(), output.1.into(), errors.1.into()]).await?;
        Ok(Piped { stdin: ours(input.1), stdout: ours(output.0), stderr: ours(errors.0), tree })
    }

    pub async fn spawn_on_terminal(&self, _command: Command, _window: Window) -> io::Result<(Child, pipe::Sender)> {
        Err(no_terminals())
    }

    /// Nothing is undone here, so nothing is in the way.
    pub async fn make_way_for(&self, _paths: &[PathBuf]) {}
}

impl Window {
    pub fn apply_to(self, _input: &pipe::Sender) -> io::Result<()> {
        Err(no_terminals())
    }
}

impl Output {
    /// Gives 0 once the whole tree is gone. Cancel-safe.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.pipe.read(buffer).await?;
        if length == 0 && !buffer.is_empty() {
            let _ = self.alive.changed().await;
        }
        Ok(length)
    }
}

impl Confinement {
    /// Nothing is writable, so every edit needs approval: a protected path has too many other spellings here.
    pub fn reach(&self, cwd: &Path) -> io::Result<impl Fn(&Path) -> Access + use<>> {
        let real = |path: &Path| fold_case(&path.canonicalize().unwrap_or_else(|_| path.into()));
        let hidden: Vec<_> = self.hidden.iter().map(|path| real(&cwd.join(path))).collect();
        Ok(move |path: &Path| {
            let path = real(path);
            if hidden.iter().any(|it| path.starts_with(it)) { Access::Hidden } else { Access::ReadOnly }
        })
    }
}

async fn start(command: Command, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Tree> {
    let Command { program, args, cwd, env, umask: _, confinement: None } = command else {
        return Err(io::Error::new(
            ErrorKind::Unsupported,
            "cannot confine the command: Rookery has no sandbox for Windows",
        ));
    };
    let mut first = tokio::process::Command::new(&program);
    first.args(args).current_dir(&cwd).env_clear().envs(env).stdin(stdin).stdout(stdout).stderr(stderr);
    let started = tokio::task::spawn_blocking(move || Job::start(first)).await?;
    let (job, mut first) = started.step(format_args!("run {} in {}", program.display(), cwd.display()))?;
    let ((lifeline, cut_off), (living, alive)) = (oneshot::channel(), watch::channel(()));
    let follower = tokio::spawn(async move {
        tokio::select! {
            _ = first.wait() => {}
            _ = cut_off => {}
        }
        job.kill().await?;
        let code = first.wait().await?.code().unwrap_or(1);
        drop(living);
        Ok(Exit { code, undone: Vec::new() })
    });
    Ok(Tree { lifeline: Some(lifeline), follower, alive })
}

fn ours(end: impl Into<OwnedHandle>) -> tokio::fs::File {
    File::from(end.into()).into()
}

fn no_terminals() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "Rookery has no terminals on Windows: run the command without one")
}
