//! The steps from the keeper to the running command.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::exit;

use rustix::process::{Pid, Resource, getpid, set_child_subreaper};

use super::signals::{self, Signals};
use super::{capabilities, files, mounts, namespaces, streams, syscalls, tree};
use crate::inherited;
use crate::process::failure::{Failure, Result, Step, checked};
use crate::process::plan::{Mode, Plan};
use crate::process::wire::{self, Program, Request};

/// Programs that use `select`, or loop over every descriptor, break under the host's raised limit.
const USUAL_DESCRIPTOR_LIMIT: u64 = 1024;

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
    set_child_subreaper(Some(keeper)).step("adopt orphans")?;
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

    let receive = || wire::receive_descriptors(&progress).step("set up the command's process");
    let (listener, streams) = (receive()?.pop(), receive()?);
    // A successful `execve` closes the socket with nothing more said.
    match wire::receive::<Failure>(&progress) {
        Ok(failure) => Err(failure),
        Err(_) => Ok(Reaper { pid, lifeline, listener, streams }),
    }
}

fn run_reaper(request: &Request, keeper: Pid, reporter: UnixStream, lifeline: PipeReader, signals: &Signals) -> i32 {
    let helpers = [keeper, getpid()];
    let ready = match namespaced(request) {
        Some(plan) => namespaces::enter_the_rest(plan.network).and_then(|()| mounts::arrange(plan)),
        None => set_child_subreaper(Some(getpid())).step("adopt orphans"),
    };
    let command = match ready.and_then(|()| fork()) {
        Ok(Some(command)) => command,
        Ok(None) => become_command(request, helpers, &reporter),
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

fn become_command(request: &Request, helpers: [Pid; 2], reporter: &UnixStream) -> ! {
    let ready = clean_up()
        .and_then(|()| streams::connect(request.streams))
        .and_then(|streams| Ok((request.plan.as_ref().map_or(Ok(None), |plan| confine(plan, helpers))?, streams)));
    match ready {
        Ok((listener, streams)) => {
            if hand_over(reporter, listener, streams).is_err() {
                exit(1)
            }
        }
        Err(failure) => give_up(reporter, failure),
    }
    if let Some(Err(failure)) = request.program.as_ref().map(execute) {
        let _ = wire::send(reporter, &failure);
    }
    exit(0)
}

fn give_up(reporter: &UnixStream, failure: Failure) -> ! {
    let _ = hand_over(reporter, None, Vec::new()).and_then(|()| wire::send(reporter, &failure));
    exit(1)
}

fn hand_over(reporter: &UnixStream, listener: Option<OwnedFd>, streams: Vec<OwnedFd>) -> io::Result<()> {
    wire::send_descriptors(reporter, listener).and_then(|()| wire::send_descriptors(reporter, streams))
}

fn clean_up() -> Result<()> {
    rustix::process::setsid().step("start a session")?;
    inherited::set_soft_limit(Resource::Nofile, USUAL_DESCRIPTOR_LIMIT).step("lower the descriptor limit")?;
    signals::restore_defaults().step("reset signals")
}

fn confine(plan: &Plan, helpers: [Pid; 2]) -> Result<Option<OwnedFd>> {
    rustix::thread::set_no_new_privs(true).step("give up gaining privileges")?;
    let scoping = files::restrict(plan)?;
    capabilities::drop_for_good(plan).step("drop capabilities")?;
    syscalls::restrict(plan, scoping, helpers).step("install the seccomp filter")
}

/// Returns only if it fails.
fn execute(program: &Program) -> Result<()> {
    rustix::process::chdir(&program.cwd).step(format_args!("enter the working folder {}", program.cwd.display()))?;
    if let Some(mask) = program.umask {
        inherited::set_umask(mask);
    }
    let mut command = std::process::Command::new(&program.path);
    command.args(&program.args).env_clear().envs(program.env.iter().map(|(name, value)| (name, value)));
    Err(command.exec()).step(format_args!("run {}", program.path.display()))
}

fn namespaced(request: &Request) -> Option<&Plan> {
    request.plan.as_ref().filter(|plan| plan.mode == Mode::Namespaces)
}

/// Gives the child's id in the parent, and nothing in the child.
#[allow(unsafe_code)]
fn fork() -> Result<Option<Pid>> {
    // SAFETY: the helper has one thread, so the child inherits no lock that is held.
    let pid = checked(unsafe { libc::fork() }).step("start a process")?;
    Ok(Pid::from_raw(pid as i32))
}
