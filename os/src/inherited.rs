//! What a process takes from its starter unasked: the umask, resource limits, priority and ignored signals.

use std::{ffi::OsString, io, panic, thread};

use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};

use crate::native;

const USUAL_UMASK: u32 = 0o022;
const USUAL_STACK_BYTES: u64 = 8 << 20;
/// Systems leave these unlimited, so a limit was meant for the starter alone.
const USUALLY_UNLIMITED: [Resource; 4] = [Resource::Cpu, Resource::Fsize, Resource::As, Resource::Data];

/// The environment, under the names that Unix uses.
pub fn variables(given: impl Iterator<Item = (OsString, OsString)>) -> Vec<(OsString, OsString)> {
    given.collect()
}

/// Reading the umask sets it for a moment, so call this before any other thread makes files.
pub fn umask() -> Option<u32> {
    let mask = set_umask(USUAL_UMASK);
    set_umask(mask);
    Some(mask)
}

pub(crate) fn set_umask(mask: u32) -> u32 {
    native::mode_bits(rustix::process::umask(native::mode(mask & 0o777)))
}

/// Runs `work` under a umask that no other thread sees. Where the system forbids that, the process's own holds.
pub fn with_umask<T: Send>(mask: Option<u32>, work: impl FnOnce() -> T + Send) -> T {
    let Some(mask) = mask.filter(|mask| *mask != USUAL_UMASK) else { return work() };
    let apart = || {
        if native::unshare_umask() {
            set_umask(mask);
        }
        work()
    };
    thread::scope(|scope| scope.spawn(apart).join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Whether this process has a low priority or a hard limit, which it would pass on and only root can lift.
pub fn is_restricted() -> bool {
    getpriority_process(None).is_ok_and(|niceness| niceness > 0)
        || USUALLY_UNLIMITED.into_iter().any(|resource| getrlimit(resource).maximum.is_some())
}

/// Puts it all in a fixed state, as far as this user may. Call it before any thread starts.
#[allow(unsafe_code)]
pub(crate) fn reset() -> io::Result<()> {
    set_umask(USUAL_UMASK);
    let _ = setpriority_process(None, 0);
    for resource in USUALLY_UNLIMITED {
        let _ = setrlimit(resource, Rlimit { current: None, maximum: None });
    }
    // Each streaming agent holds a socket. Where that limit cannot be raised, fewer agents can stream.
    allow_many_files();
    for resource in USUALLY_UNLIMITED.into_iter().chain([Resource::Nproc]) {
        let _ = set_soft_limit(resource, u64::MAX);
    }
    let _ = set_soft_limit(Resource::Stack, USUAL_STACK_BYTES);
    let _ = set_soft_limit(Resource::Core, 0);

    crate::process::restore_default_signals()?;
    // A closed pipe and a file that may not grow are errors to handle.
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    Ok(())
}

/// To `wanted`, or to the hard limit if that is lower.
pub(crate) fn set_soft_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    let current = Some(maximum.unwrap_or(u64::MAX).min(wanted)).filter(|&limit| limit != u64::MAX);
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}

/// For a process that holds many connections.
pub fn allow_many_files() {
    /// macOS can refuse more than this, whatever its hard limit says.
    const OPEN_MAX: u64 = 10_240;
    let _ = set_soft_limit(Resource::Nofile, u64::MAX).or_else(|_| set_soft_limit(Resource::Nofile, OPEN_MAX));
}

/// How many descriptors this process may have open, if that is limited.
pub fn file_limit() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}
