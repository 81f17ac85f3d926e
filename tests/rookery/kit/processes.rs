//! Finding, signalling and restricting the processes that a test starts.

use std::{env::consts::ARCH, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The live processes that have such an argument.
pub fn processes_where(matches: impl Fn(&str) -> bool) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let arguments = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    pids.filter(|pid| arguments(pid).split('\0').any(&matches)).collect()
}

/// All processes below this one, at any depth.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let listed: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = listed.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}

/// Whether any of its threads may still hold a file. In a container nobody may reap it, so a zombie counts as gone.
pub fn is_running(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok()).any(|stat| !stat.contains(") Z "))
}

pub fn send_signal(pid: u32, signal: Signal) {
    // It may have just ended by itself.
    let _ = kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal);
}

/// What `spawn` starts cannot make namespaces, as in Docker.
pub fn without_namespaces<T: Send>(spawn: impl FnOnce() -> T + Send) -> T {
    without(libc::SYS_unshare, Vec::new(), spawn)
}

/// What `spawn` starts cannot adopt orphans, as on macOS, so a host uses the portable keeper.
pub fn without_adoption<T: Send>(spawn: impl FnOnce() -> T + Send) -> T {
    let option = libc::PR_SET_CHILD_SUBREAPER as u64;
    let adopts = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, option).unwrap();
    without(libc::SYS_prctl, vec![SeccompRule::new(vec![adopts]).unwrap()], spawn)
}

fn without<T: Send>(call: i64, when: Vec<SeccompRule>, spawn: impl FnOnce() -> T + Send) -> T {
    let (rules, refuse) = ([(call, when)].into(), SeccompAction::Errno(libc::EPERM as u32));
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, ARCH.try_into().unwrap()).unwrap();
    let runtime = tokio::runtime::Handle::current();
    // A filter stays on its thread for good.
    let filtered = || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        let _runtime = runtime.enter();
        spawn()
    };
    thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}
