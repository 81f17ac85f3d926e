//! The steps from the keeper to the running command.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::exit;

use rustix::process::{Pid, getpid, set_child_subreaper};

use super::command::{self, fork, give_up};
use super::signals::Signals;
use super::{capabilities, files, mounts, namespaces, syscalls, tree};
use crate::process::failure::{Result, Step};
use crate::process::plan::{Mode, Plan};
use crate::process::wire::Request;

pub struct Reaper {
    pub pid: Pid,
    pub lifeline: PipeWriter,
    /// Where the command's brokered system calls arrive.
    pub listener: Option<OwnedFd>,
    /// The host's ends of the command's streams.
    pub streams: Vec<OwnedFd>,
}

/// Runs in the keeper, and returns once the command is running.
pub fn reaper(request: &Request, signals: &Signals) -> Result<Reaper> {
    let keeper = getpid();
    if let Some(plan) = namespaced(request) {
        namespaces::enter_user_and_pid(plan)?;
    }
    let (reapers_lifeline, lifeline) = io::pipe().step("make a lifeline")?;
    let (progress, reporter) = UnixStream::pair().step("make a socket")?;
    let Some(pid) = fork()? else {
        drop(lifeline);
        exit(run_reaper(request, keeper, reporter, reapers_lifeline, signals))
    };
    drop(reporter);

    let (listener, streams) = command::follow_start(&progress)?;
    Ok(Reaper { pid, lifeline, listener, streams })
}

fn run_reaper(request: &Request, keeper: Pid, reporter: UnixStream, lifeline: PipeReader, signals: &Signals) -> i32 {
    let helpers = [keeper, getpid()];
    let ready = match namespaced(request) {
        Some(plan) => namespaces::enter_the_rest(plan.network).and_then(|()| mounts::arrange(plan)),
        None => set_child_subreaper(Some(getpid())).step("adopt orphans"),
    };
    let command = match ready.and_then(|()| fork()) {
        Ok(Some(command)) => command,
        Ok(None) => command::take_over(request, &reporter, |plan| confine(plan, helpers)),
        Err(failure) => give_up(&reporter, failure),
    };
    drop(reporter);
    let code = tree::wait_for(command, lifeline.as_fd(), signals, None);
    // When pid 1 exits, the kernel kills the rest.
    if namespaced(request).is_none() {
        tree::kill_all(signals);
    }
    code
}

fn confine(plan: &Plan, helpers: [Pid; 2]) -> Result<Option<OwnedFd>> {
    rustix::thread::set_no_new_privs(true).step("give up gaining privileges")?;
    let scoping = files::restrict(plan)?;
    capabilities::drop_for_good(plan).step("drop capabilities")?;
    syscalls::restrict(plan, scoping, helpers).step("install the seccomp filter")
}

fn namespaced(request: &Request) -> Option<&Plan> {
    request.plan.as_ref().filter(|plan| plan.mode == Mode::Namespaces)
}
