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

mod bpf;
mod broker;
mod capabilities;
mod files;
mod mounts;
mod namespaces;
mod new_repository;
mod signals;
mod start;
mod streams;
mod syscalls;
mod tree;
mod undo;

use std::ffi::CString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::wire::{self, End, Ended, HELPER_FLAG, HELPER_NAME, Request, Start, Streams};
use broker::Broker;
use signals::Signals;
pub(crate) use signals::restore_defaults as restore_default_signals;
pub(super) use undo::changes;

/// Call first thing in `main`, before any runtime or thread. Returns at once, unless this process was started as a
/// command's helper; then it never returns.
pub fn become_helper_if_asked() {
    if std::env::args_os().eq([HELPER_NAME, HELPER_FLAG]) {
        std::process::exit(i32::from(serve().is_err()));
    }
}

fn serve() -> io::Result<()> {
    close_inherited_descriptors()?;
    // Out of reach of the host's terminal, and of signals to the host's process group.
    rustix::process::setsid()?;
    rustix::process::chdir("/")?;
    rustix::thread::set_name(&CString::new(HELPER_NAME)?)?;
    let signals = Signals::block_all()?;
    let host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut request: Request = wire::receive(&host)?;

    let scratch = files::make_scratch_folder(&mut request);
    let code = start::reaper(&request, &signals).map(|reaper| {
        // If the host is gone, the lifeline says so next.
        let _ = wire::send(&host, &Start::Ok(()));
        if request.streams != Streams::Merged {
            let _ = wire::send_descriptors(&host, reaper.streams);
        }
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

#[allow(unsafe_code)]
fn close_inherited_descriptors() -> io::Result<()> {
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed already, and fails.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
