//! Finding a command's processes among all of the system's, and killing them.
//!
//! An orphan gets a new parent, so a process counts as the command's if its parent does, or the leader of its session,
//! or if its environment has the command's mark. Only an orphan that has shed both session and mark gets away.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const MARK_NAME: &str = "ROOKERY_COMMAND";
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);
/// A process that has become another user cannot be stopped, and could keep either step going.
const PATIENCE: Duration = Duration::from_secs(5);

/// A value that no other command's environment has.
pub struct Mark(String);

impl Mark {
    pub fn new() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(format!("{}-{}", std::process::id(), now.as_nanos()))
    }

    pub fn variable(&self) -> (OsString, OsString) {
        (MARK_NAME.into(), self.0.clone().into())
    }
}

/// Returns when they are gone. `first` leads a session.
pub fn kill(first: Pid, mark: &Mark) -> io::Result<()> {
    let first = sysinfo::Pid::from_u32(first.as_raw_nonzero().get().unsigned_abs());
    let system = System::new().map_err(io::Error::other).inspect_err(|_| signal(first, Signal::KILL))?;
    let mut family = Family { system, members: HashSet::new() };
    family.adopt(first);
    let mark = OsString::from(format!("{MARK_NAME}={}", mark.0));
    // A process shows no environment while it is starting a program, so one look that finds nothing is not enough.
    let mut quiet_looks = 0;
    repeat_until(|| {
        quiet_looks = if family.grow(&mark) { 0 } else { quiet_looks + 1 };
        quiet_looks == 2
    });
    family.members.iter().for_each(|&member| signal(member, Signal::KILL));
    repeat_until(|| family.is_gone());
    Ok(())
}

struct Family {
    system: System,
    members: HashSet<sysinfo::Pid>,
}

impl Family {
    /// Once stopped, it starts no more processes, and stays the parent of those that it has.
    fn adopt(&mut self, member: sysinfo::Pid) {
        signal(member, Signal::STOP);
        self.members.insert(member);
    }

    /// Says whether it found anyone new.
    fn grow(&mut self, mark: &OsString) -> bool {
        self.system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            basics().with_environ(UpdateKind::OnlyIfNotSet),
        );
        let before = self.members.len();
        loop {
            let is_member = |pid: Option<sysinfo::Pid>| pid.is_some_and(|pid| self.members.contains(&pid));
            let belongs =
                |it: &&Process| is_member(it.parent()) || is_member(it.session_id()) || it.environ().contains(mark);
            let strangers = self.system.processes().values().filter(|it| !is_member(Some(it.pid())));
            let found: Vec<_> = strangers.filter(belongs).map(Process::pid).collect();
            if found.is_empty() {
                return self.members.len() > before;
            }
            found.into_iter().for_each(|member| self.adopt(member));
        }
    }

    fn is_gone(&mut self) -> bool {
        let members: Vec<_> = self.members.iter().copied().collect();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&members), true, basics());
        // Some systems list a process that has ended, and say only that it has no session.
        let is_alive = |it: &Process| it.status() != ProcessStatus::Zombie && it.session_id().is_some();
        !members.iter().filter_map(|&member| self.system.process(member)).any(is_alive)
    }
}

fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

/// Also to the group that it leads, if any: a group gets a signal in one step, which no fork can outrun.
fn signal(process: sysinfo::Pid, signal: Signal) {
    // To `kill`, group 1 means every process.
    if let Some(process) = process.as_u32().try_into().ok().and_then(Pid::from_raw).filter(|it| !it.is_init()) {
        let _ = kill_process_group(process, signal);
        let _ = kill_process(process, signal);
    }
}

fn repeat_until(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_done() && Instant::now() < deadline {
        sleep(BETWEEN_LOOKS);
    }
}
