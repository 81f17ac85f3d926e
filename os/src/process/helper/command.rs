//! How a new process becomes the command, and how its keeper learns whether it did.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::exit;

use rustix::process::{Pid, Resource};

use super::{restore_default_signals, streams};
use crate::inherited;
use crate::process::failure::{Failure, Result, Step, checked};
use crate::process::plan::Plan;
use crate::process::wire::{self, Program, Request};

/// Programs that use `select`, or loop over every descriptor, break under the host's raised limit.
const USUAL_DESCRIPTOR_LIMIT: u64 = 1024;

/// Runs in the keeper, until the command is running. Gives any listener, and the host's ends of the streams.
pub fn follow_start(progress: &UnixStream) -> Result<(Option<OwnedFd>, Vec<OwnedFd>)> {
    let receive = || wire::receive_descriptors(progress).step("set up the command's process");
    let handed_over = (receive()?.pop(), receive()?);
    // A successful `execve` closes the socket with nothing more said.
    match wire::receive::<Failure>(progress) {
        Ok(failure) => Err(failure),
        Err(_) => Ok(handed_over),
    }
}

/// Runs in a new process. `confine` gives the listener for brokered system calls, if there are any.
pub fn take_over(
    request: &Request,
    reporter: &UnixStream,
    confine: impl FnOnce(&Plan) -> Result<Option<OwnedFd>>,
) -> ! {
    let ready = clean_up()
        .and_then(|()| streams::connect(request.streams))
        .and_then(|streams| Ok((request.plan.as_ref().map_or(Ok(None), confine)?, streams)));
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

pub fn give_up(reporter: &UnixStream, failure: Failure) -> ! {
    let _ = hand_over(reporter, None, Vec::new()).and_then(|()| wire::send(reporter, &failure));
    exit(1)
}

fn hand_over(reporter: &UnixStream, listener: Option<OwnedFd>, streams: Vec<OwnedFd>) -> io::Result<()> {
    wire::send_descriptors(reporter, listener).and_then(|()| wire::send_descriptors(reporter, streams))
}

fn clean_up() -> Result<()> {
    rustix::process::setsid().step("start a session")?;
    inherited::set_soft_limit(Resource::Nofile, USUAL_DESCRIPTOR_LIMIT).step("lower the descriptor limit")?;
    restore_default_signals().step("reset signals")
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

/// Gives the child's id in the parent, and nothing in the child.
#[allow(unsafe_code)]
pub fn fork() -> Result<Option<Pid>> {
    // SAFETY: the helper has one thread, so the child inherits no lock that is held.
    let pid = checked(unsafe { libc::fork() }).step("start a process")?;
    Ok(Pid::from_raw(pid as i32))
}
