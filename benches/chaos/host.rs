//! One life of a host process, and the proof that nothing outlives it.
//!
//! This process adopts every orphan below it. So the detached host is its child, a pid is never reused before it has
//! been waited for, and having no child left means that no process of the run is left.

use std::{
    fs,
    io::{self, Read},
    os::unix::process::CommandExt,
    path::Path,
    process::{ChildStderr, Command, Stdio},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rookery_protocol::attach::HOST_COMMAND;
use rustix::{
    io::Errno,
    process::{self, Pid, Signal, WaitOptions},
};

use crate::failure::{Failure, Outcome, require};

/// How long the host's commands may take to notice its death.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Dropping it ends all that is left of the run.
pub struct HostProcess {
    pid: Pid,
    stderr: Option<ChildStderr>,
    killer: Option<JoinHandle<()>>,
}

impl HostProcess {
    pub fn start(server: &Path, home: &Path) -> Outcome<Self> {
        let mut command = Command::new(server);
        command.arg(HOST_COMMAND).arg(home).env_clear().current_dir("/").process_group(0);
        let mut starter = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        starter.wait()?;
        let pid = *children()?.first().ok_or_else(|| Failure::Harness("the server started no host".into()))?;
        Ok(Self { pid, stderr: starter.stderr.take(), killer: None })
    }

    /// Returns once the host listens or is dead.
    pub fn await_start(&mut self) -> Outcome {
        let mut complaint = String::new();
        self.stderr.take().map(|mut stderr| stderr.read_to_string(&mut complaint)).transpose()?;
        require!(complaint.is_empty(), "the host does not start: {}", complaint.trim());
        Ok(())
    }

    /// From a thread of its own, so that the moment does not depend on what the clients are doing.
    pub fn kill_after(&mut self, delay: Duration) {
        let pid = self.pid;
        self.killer.get_or_insert_with(|| {
            thread::spawn(move || {
                thread::sleep(delay);
                let _ = process::kill_process(pid, Signal::KILL);
            })
        });
    }

    /// Kills the host, unless that is arranged already, and waits for every process of the run to end by itself.
    pub fn bury(mut self) -> Outcome {
        self.kill_after(Duration::ZERO);
        self.await_killer();
        let ended = process::waitpid(Some(self.pid), WaitOptions::empty()).map_err(io::Error::from)?;
        let signal = ended.and_then(|(_, status)| status.terminating_signal());
        require!(signal == Some(Signal::KILL.as_raw()), "the host ended by itself: {ended:?}");
        let deadline = Instant::now() + EXIT_PATIENCE;
        while reap() {
            require!(Instant::now() < deadline, "processes outlive the host: {:?}", command_lines(&children()?));
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn await_killer(&mut self) {
        let _ = self.killer.take().map(JoinHandle::join);
    }
}

impl Drop for HostProcess {
    fn drop(&mut self) {
        self.await_killer();
        while reap()
            && let Ok(children) = children()
        {
            for child in children {
                let _ = process::kill_process(child, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Waits for the children that have ended, and says whether any other is left.
fn reap() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Orphans go to the main thread.
fn children() -> io::Result<Vec<Pid>> {
    let listed = fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id()))?;
    Ok(listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect())
}

fn command_lines(pids: &[Pid]) -> Vec<String> {
    let read = |pid: &Pid| fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_nonzero())).unwrap_or_default();
    pids.iter().map(|pid| read(pid).replace('\0', " ")).collect()
}
