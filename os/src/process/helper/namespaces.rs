//! Entering the namespaces.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use crate::process::failure::{Result, Step, checked};
use crate::process::plan::Plan;

/// Keeps the user's own ids. The next child of this process becomes pid 1.
pub fn enter_user_and_pid(plan: &Plan) -> Result<()> {
    // In a user namespace, root would have no say over other users' files. It needs none to make the rest.
    if plan.ignores_file_modes && unshare(UnshareFlags::NEWPID).is_ok() {
        return Ok(());
    }
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWPID).step("create user and pid namespaces")?;
    fs::write("/proc/self/setgroups", "deny").step("fix the sandbox's groups")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1")).step("map the user into the sandbox")?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1")).step("map the group into the sandbox")
}

/// The keeper stays out of these, since it needs the real file system to put paths back.
pub fn enter_the_rest(network: bool) -> Result<()> {
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC).step("create mount and IPC namespaces")?;
    if !network {
        unshare(UnshareFlags::NEWNET).step("create a network namespace")?;
        raise_loopback().step("bring up the sandbox's loopback")?;
    }
    Ok(())
}

#[allow(unsafe_code)]
fn unshare(namespaces: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table between threads is unsafe, and these flags name namespaces.
    unsafe { rustix::thread::unshare_unsafe(namespaces) }
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request = libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
