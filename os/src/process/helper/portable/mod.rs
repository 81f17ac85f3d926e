//! The keeper for systems where no process can adopt orphans. It uses only what POSIX has, and confines nothing.

mod family;
mod signals;

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::{command, report_start};
use crate::process::failure::{Failure, Result, Step};
use crate::process::wire::{self, End, Ended, Request, Start};
use family::Mark;
#[cfg(not(target_os = "linux"))]
pub use signals::restore_defaults as restore_default_signals;

const KILLED: i32 = 128 + libc::SIGKILL;

pub fn keep(host: UnixStream) -> io::Result<()> {
    signals::block_all()?;
    let mut request: Request = wire::receive(&host)?;
    let mark = Mark::new();
    if let Some(program) = &mut request.program {
        program.env.push(mark.variable());
    }
    let first = match start(&request) {
        Ok((first, streams)) => {
            report_start(&host, &request, streams);
            first
        }
        Err(failure) => return wire::send(&host, &Start::Err(failure)),
    };
    let code = wait_for(first, &host).step("watch the command");
    let killed = family::kill(first, &mark).step("list the command's processes");
    let end: End = killed.and(code).map(|code| Ended { code, undone: Vec::new() });
    wire::send(&host, &end)
}

fn start(request: &Request) -> Result<(Pid, Vec<OwnedFd>)> {
    let (progress, reporter) = UnixStream::pair().step("make a socket")?;
    let Some(first) = command::fork()? else {
        let refusal = "cannot confine the command: this system does not let its keeper adopt orphans";
        command::take_over(request, &reporter, |_| Err(Failure::new(refusal)))
    };
    drop(reporter);
    Ok((first, command::follow_start(&progress)?.1))
}

/// Gives the exit code of `first`, or that of a killed process as soon as the tree must die.
fn wait_for(first: Pid, host: &UnixStream) -> io::Result<i32> {
    let mut lifeline = host.try_clone()?;
    let (report, reports) = mpsc::channel();
    let watch = |ending: Box<dyn FnOnce() -> Option<i32> + Send>| {
        let report = report.clone();
        thread::Builder::new().spawn(move || report.send(ending().unwrap_or(KILLED)))
    };
    watch(Box::new(move || exit_code(first)))?;
    watch(Box::new(move || lifeline.read_exact(&mut [0]).ok().and(None)))?;
    watch(Box::new(|| signals::wait_until_asked_to_end().ok().and(None)))?;
    reports.recv().map_err(io::Error::other)
}

/// Leaves the process unreaped, so that its id, which is also its session's, cannot become a stranger's.
fn exit_code(process: Pid) -> Option<i32> {
    let status =
        retry_on_intr(|| waitid(WaitId::Pid(process), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)).ok()??;
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
}
