//! `exec_command`.

use std::{
    io,
    pin::pin,
    time::{Duration, Instant},
};

use rookery_domain::{Command, Exit, Killed, Outcome};
use rookery_os::process::{self, Child};

use crate::{Site, Tools, output::Output};

const READ_BYTES: usize = 32 << 10;
const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";

impl Tools {
    /// Returns when the command's whole process tree is gone. `stop` resolves if it is to be killed.
    pub async fn run_command(
        &self,
        command: &Command,
        site: &Site,
        confined: bool,
        stop: impl Future<Output = ()>,
        stream: impl FnMut(&str),
    ) -> Outcome {
        let mut stop = pin!(stop);
        let _slot = tokio::select! {
            biased;
            () = &mut stop => return Outcome::NotRun,
            slot = self.commands.acquire() => slot,
        };
        let started = Instant::now();
        let child = match self.launcher.spawn(self.process(command, site, confined)).await {
            Ok(child) => child,
            Err(cause) => return Outcome::Failed(format!("The command could not be started: {cause}")),
        };
        let kill = async {
            let timeout = tokio::time::timeout(Duration::from_millis(command.timeout_ms), stop);
            timeout.await.map_or(Killed::TimedOut, |()| Killed::TurnStopped)
        };
        follow(child, started, kill, stream).await.map_or_else(
            |error| {
                tracing::error!(thread = %site.thread, %error, "lost track of a command");
                Outcome::Unknown
            },
            Outcome::Exited,
        )
    }

    fn process(&self, command: &Command, site: &Site, confined: bool) -> process::Command {
        let inherited = site.environment.variables.iter().filter(|(name, _)| name != THREAD_VARIABLE).cloned();
        process::Command {
            program: command.shell.clone(),
            args: vec![command.shell_flag().into(), (*command.script).into()],
            cwd: command.cwd.clone(),
            env: inherited.chain([(THREAD_VARIABLE.into(), site.thread.to_string().into())]).collect(),
            umask: site.environment.umask,
            confinement: confined.then(|| site.confinement(&self.paths)),
        }
    }
}

async fn follow(
    mut child: Child,
    started: Instant,
    kill: impl Future<Output = Killed>,
    mut stream: impl FnMut(&str),
) -> io::Result<Exit> {
    let (mut kill, mut killed) = (pin!(kill), None);
    let (mut output, mut buffer) = (Output::new(), vec![0; READ_BYTES]);
    loop {
        tokio::select! {
            biased;
            why = &mut kill, if killed.is_none() => {
                killed = Some(why);
                child.kill();
            }
            read = child.read(&mut buffer) => {
                let bytes = &buffer[..read?];
                stream(&output.push(bytes));
                if bytes.is_empty() {
                    break;
                }
            }
        }
    }
    let process::Exit { code, undone } = child.wait().await?;
    Ok(Exit {
        code,
        output: output.into_text().into(),
        duration_ms: started.elapsed().as_millis() as u64,
        killed,
        undone: undone.iter().map(|path| path.display().to_string()).collect(),
    })
}
