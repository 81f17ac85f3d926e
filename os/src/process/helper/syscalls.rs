//! The seccomp rules: the ways out that neither mounts nor Landlock close.

use std::io;
use std::os::fd::OwnedFd;

use libc::*;
use rustix::process::Pid;

use super::bpf::Verdict::{self, Allow, AskListener, Fail};
use super::bpf::{Condition, Filter};
use super::broker;
use super::files::Scoping;
use crate::process::plan::{Mode, Plan};

// Too new for the `libc` crate, and the same on every architecture.
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;
const F_SETSIG: c_int = 10;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
const FS_IOC_ENABLE_VERITY: u32 = 0x4080_6685;

/// Gives the listener for brokered calls, if this mode has any.
pub fn restrict(plan: &Plan, scoping: Scoping, helpers: [Pid; 2]) -> io::Result<Option<OwnedFd>> {
    let filter = |brokered: Verdict| {
        let mut filter = Filter::new();
        close_kernel_side_doors(&mut filter);
        limit_sockets(&mut filter, plan.network || plan.mode == Mode::Namespaces, scoping);
        if plan.mode == Mode::Landlock {
            limit_metadata(&mut filter, brokered);
            shield_other_processes(&mut filter, scoping, helpers);
        }
        filter
    };
    if plan.mode == Mode::Landlock {
        match filter(AskListener).install_with_listener() {
            // A process can have one listener, and some container managers have taken it.
            Err(error) if error.raw_os_error() == Some(EBUSY) => {}
            listener => return listener.map(Some),
        }
    }
    filter(Fail(EPERM)).install().map(|()| None)
}

fn close_kernel_side_doors(filter: &mut Filter) {
    // A filter cannot see what these ask for. Programs fall back to older calls when told that they do not exist.
    filter.always(&[SYS_io_uring_setup, SYS_clone3], Fail(ENOSYS));
    // A new user namespace would bring new capabilities.
    let new_user = Condition { argument: 0, mask: CLONE_NEWUSER as u32, value: CLONE_NEWUSER as u32 };
    filter.when(SYS_clone, &[new_user], Fail(EPERM));
    filter.when(SYS_unshare, &[new_user], Fail(EPERM));
    // The kernel's keyrings hold the user's secrets.
    filter.always(&[SYS_keyctl, SYS_add_key, SYS_request_key, SYS_bpf, SYS_setns], Fail(EPERM));
    filter.when(SYS_ioctl, &[is(1, TIOCSTI as c_int)], Fail(EPERM));
}

fn limit_sockets(filter: &mut Filter, internet: bool, scoping: Scoping) {
    if internet {
        filter.when(SYS_socket, &[is(0, AF_INET)], Allow);
        filter.when(SYS_socket, &[is(0, AF_INET6)], Allow);
    }
    // For listing network interfaces.
    filter.when(SYS_socket, &[is(0, AF_NETLINK), is(2, NETLINK_ROUTE)], Allow);
    if scoping.unix_sockets {
        filter.when(SYS_socket, &[is(0, AF_UNIX)], Allow);
        filter.when(SYS_socketpair, &[is(0, AF_UNIX)], Allow);
    } else {
        // Not datagrams: either end of such a pair can send to any address.
        for connected in [SOCK_STREAM, SOCK_SEQPACKET] {
            let of_type = Condition { mask: !(SOCK_CLOEXEC | SOCK_NONBLOCK) as u32, ..is(1, connected) };
            filter.when(SYS_socketpair, &[is(0, AF_UNIX), of_type], Allow);
        }
    }
    filter.always(&[SYS_socket, SYS_socketpair], Fail(EACCES));
}

/// Landlock does not cover a file's mode, owner, times or attributes.
fn limit_metadata(filter: &mut Filter, brokered: Verdict) {
    filter.always(broker::CALLS, brokered);
    #[cfg(target_arch = "x86_64")]
    filter.always(&[SYS_utime, SYS_utimes, SYS_futimesat], Fail(ENOSYS));
    // Programs that copy attributes carry on quietly when the file system seems to have none.
    filter.always(&[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_SETXATTRAT, SYS_FILE_SETATTR], Fail(EOPNOTSUPP));
    filter.always(&[SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_REMOVEXATTRAT], Fail(EOPNOTSUPP));
    for request in [FS_IOC_SETFLAGS as u32, FS_IOC_SETVERSION as u32, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY] {
        filter.when(SYS_ioctl, &[is(1, request as c_int)], Fail(EOPNOTSUPP));
    }
}

/// Stands in for pid and IPC namespaces.
fn shield_other_processes(filter: &mut Filter, scoping: Scoping, helpers: [Pid; 2]) {
    filter.always(&[SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl], Fail(EPERM));
    filter.always(&[SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink], Fail(EPERM));
    // A low limit kills a process as surely as a signal.
    filter.when(SYS_prlimit64, &[is(0, 0)], Allow);
    filter.always(&[SYS_prlimit64], Fail(EPERM));
    if scoping.signals {
        return;
    }
    let helpers = helpers.map(|helper| helper.as_raw_pid());
    for call in [SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo] {
        helpers.iter().for_each(|&helper| filter.when(call, &[is(0, helper)], Fail(EPERM)));
    }
    let (everyone, helpers_group) = (-1, -helpers[0]);
    filter.when(SYS_kill, &[is(0, everyone)], Fail(EPERM));
    filter.when(SYS_kill, &[is(0, helpers_group)], Fail(EPERM));
    // These name their target where a filter cannot see it.
    filter.always(&[SYS_pidfd_send_signal], Fail(ENOSYS));
    filter.when(SYS_fcntl, &[is(1, F_SETSIG)], Fail(EPERM));
}

fn is(argument: u32, value: c_int) -> Condition {
    Condition { argument, mask: u32::MAX, value: value as u32 }
}
