//! The processes that stand between the host and a command.
//!
//! ```text
//! host
//! └── keeper           reports to the host, answers brokered calls, puts protected paths back
//!     └── reaper       in namespaces, pid 1
//!         └── command
//! ```
//!
//! The keeper and the reaper each adopt orphans, hold a lifeline to the process above, and kill all that is below
//! them when it breaks or their child ends. So the tree ends even if one of them is killed. Neither starts a thread.
//!
//! Only Linux lets a process adopt orphans. Elsewhere, and where Linux refuses, the `portable` keeper works alone.

#[cfg(target_os = "linux")]
mod bpf;
#[cfg(target_os = "linux")]
mod broker;
#[cfg(target_os = "linux")]
mod capabilities;
mod command;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod new_repository;
mod portable;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod start;
mod streams;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(target_os = "linux")]
mod tree;
#[cfg(target_os = "linux")]
mod undo;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use super::wire::{self, HELPER_FLAG, HELPER_NAME, Request, Start, Streams};
use crate::descriptors;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::restore_default_signals;
#[cfg(target_os = "linux")]
pub(crate) use signals::restore_defaults as restore_default_signals;
#[cfg(target_os = "linux")]
pub(super) use undo::changes;

/// Only Linux's keeper takes a plan, so elsewhere no command has anything to put back.
#[cfg(not(target_os = "linux"))]
pub(super) fn changes(_plan: &super::plan::Plan) -> Vec<super::real_path::RealPath> {
    Vec::new()
}

/// Call first thing in `main`, before any runtime or thread. Returns at once, unless this process was started as a
/// command's helper; then it never returns.
pub fn become_helper_if_asked() {
    if std::env::args_os().eq([HELPER_NAME, HELPER_FLAG]) {
        std::process::exit(i32::from(serve().is_err()));
    }
    super::seatbelt::make_attempts_if_asked();
}

fn serve() -> io::Result<()> {
    descriptors::close_inherited()?;
    // Out of reach of the host's terminal, and of signals to the host's process group.
    rustix::process::setsid()?;
    rustix::process::chdir("/")?;
    let host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    if rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok() {
        return keep(host);
    }
    portable::keep(host)
}

/// If the host is gone, the lifeline says so next.
fn report_start(host: &UnixStream, request: &Request, streams: Vec<OwnedFd>) {
    let _ = wire::send(host, &Start::Ok(()));
    if request.streams != Streams::Merged {
        let _ = wire::send_descriptors(host, streams);
    }
}

#[cfg(target_os = "linux")]
fn keep(host: UnixStream) -> io::Result<()> {
    use super::wire::{End, Ended};
    use broker::Broker;

    rustix::thread::set_name(&std::ffi::CString::new(HELPER_NAME)?)?;
    let signals = signals::Signals::block_all()?;
    let mut request: Request = wire::receive(&host)?;

    let scratch = files::make_scratch_folder(&mut request);
    let code = start::reaper(&request, &signals).map(|reaper| {
        report_start(&host, &request, reaper.streams);
        let broker = reaper.listener.zip(request.plan.as_ref()).map(|(listener, plan)| Broker::new(listener, plan));
        let code = tree::wait_for(reaper.pid, host.as_fd(), &signals, broker);
        drop(reaper.lifeline);
        code
    });
    tree::kill_all(&signals);
    drop(scratch);
    match code {
        Ok(code) => {
            let undone = request.plan.as_ref().map_or(Ok(Vec::new()), undo::put_back);
            let end: End = undone.map(|undone| Ended { code, undone });
            wire::send(&host, &end)
        }
        Err(failure) => wire::send(&host, &Start::Err(failure)),
    }
}
