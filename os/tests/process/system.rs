//! Makes this process and its descendants see a more limited system than the real one.

use std::sync::atomic::{AtomicPtr, Ordering};

use libc::{SYS_landlock_create_ruleset, c_long};
use rookery_os::process::Sandbox;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Open,
    /// Namespaces, on a kernel without Landlock.
    OpenWithoutLandlock,
    /// `unshare` fails.
    Container,
    /// `unshare` succeeds but grants nothing, and Landlock scopes neither signals nor sockets.
    Ubuntu2404,
    /// Neither namespaces nor Landlock.
    Bare,
    /// No process can adopt orphans, as on macOS, so the portable keeper runs.
    Portable,
}

pub const NAMESPACES: &[System] = &[System::Open, System::OpenWithoutLandlock];
pub const LANDLOCK: &[System] = &[System::Container, System::Ubuntu2404];
pub const SANDBOXES: &[System] = &[System::Open, System::OpenWithoutLandlock, System::Container, System::Ubuntu2404];
pub const BARE: &[System] = &[System::Bare];
pub const PORTABLE: &[System] = &[System::Portable];
pub const UNCONFINED: &[System] = &[System::Bare, System::Portable];
/// Where there is no sandbox, commands run unconfined.
pub const EVERY_MODE: &[System] =
    &[System::Open, System::Container, System::Ubuntu2404, System::Bare, System::Portable];

impl System {
    pub fn sandbox(self) -> Sandbox {
        match self {
            System::Open | System::OpenWithoutLandlock => Sandbox::Namespaces,
            System::Container | System::Ubuntu2404 => Sandbox::Landlock,
            System::Bare | System::Portable => Sandbox::None,
        }
    }

    /// Found without the code under test, so that a broken probe fails cases rather than skips them.
    pub fn possible_for(user: Option<u32>) -> Vec<System> {
        let namespaces = if crate::succeeds_for(user, "unshare -Urnpf --mount-proc true") { NAMESPACES } else { &[] };
        [namespaces, if landlock_version() >= 3 { LANDLOCK } else { &[] }, UNCONFINED].concat()
    }

    pub fn imitate(self) {
        if matches!(self, System::Container | System::Bare) {
            fail(libc::SYS_unshare, vec![], libc::EPERM);
        }
        if matches!(self, System::OpenWithoutLandlock | System::Bare) {
            fail(SYS_landlock_create_ruleset, vec![], libc::ENOSYS);
        }
        if self == System::Portable {
            let option = libc::PR_SET_CHILD_SUBREAPER as u64;
            let adopts = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, option).unwrap();
            fail(libc::SYS_prctl, vec![SeccompRule::new(vec![adopts]).unwrap()], libc::EINVAL);
        }
        if self == System::Ubuntu2404 {
            fail(libc::SYS_mount, vec![], libc::EACCES);
            let asks_version = SeccompCondition::new(2, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, 1).unwrap();
            let rules = vec![SeccompRule::new(vec![asks_version]).unwrap()];
            fail(SYS_landlock_create_ruleset, rules, VERSION_AS_ERRNO + landlock_version().min(4) as i32);
        }
    }
}

fn fail(call: c_long, rules: Vec<SeccompRule>, errno: i32) {
    let (action, architecture) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new([(call, rules)].into(), SeccompAction::Allow, action, architecture).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

#[allow(unsafe_code)]
pub fn landlock_version() -> c_long {
    // SAFETY: asking for the version reads no memory.
    unsafe { syscall(SYS_landlock_create_ruleset, 0, 0, 1, 0, 0, 0) }
}

/// A filter can fake only an error, so it gives the version as one, counted from here.
const VERSION_AS_ERRNO: i32 = 1000;

/// Replaces the C library's `syscall` throughout this binary, to turn that error back into a version.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(call: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long {
    static REAL: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: the symbol is the C library's `syscall`, and the caller vouches for the arguments.
    let result = unsafe {
        if REAL.load(Ordering::Relaxed).is_null() {
            REAL.store(libc::dlsym(libc::RTLD_NEXT, c"syscall".as_ptr()), Ordering::Relaxed);
        }
        let real: unsafe extern "C" fn(c_long, ...) -> c_long = std::mem::transmute(REAL.load(Ordering::Relaxed));
        real(call, a, b, c, d, e, f)
    };
    match std::io::Error::last_os_error().raw_os_error() {
        Some(errno) if result == -1 && errno > VERSION_AS_ERRNO => (errno - VERSION_AS_ERRNO).into(),
        _ => result,
    }
}
