//! Waiting for a child, and killing all that descends from this process.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpgrp, getpid, kill_process, kill_process_group, wait};

use super::broker::Broker;
use super::signals::Signals;

const KILLED: i32 = 128 + libc::SIGKILL;
/// A process that was forked during a sweep sends no signal, so sweeps repeat.
const BETWEEN_SWEEPS: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Gives `child`'s exit code, or that of a killed process as soon as the tree must die.
pub fn wait_for(child: Pid, lifeline: BorrowedFd, signals: &Signals, mut broker: Option<Broker>) -> i32 {
    loop {
        let sources = [lifeline, signals.as_fd()].into_iter().chain(broker.as_ref().map(Broker::as_fd));
        let mut sources: Vec<_> = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        if !matches!(poll(&mut sources, None), Ok(_) | Err(Errno::INTR)) {
            return KILLED;
        }
        let events = |index: usize| sources.get(index).map_or(PollFlags::empty(), PollFd::revents);
        let (cut_off, brokered) = (!events(0).is_empty(), events(2));

        // Pid 1 hears only from the command, whose signals are not orders.
        let asked_to_end = signals.take() && !getpid().is_init();
        while let Ok(Some((ended, status))) = wait(WaitOptions::NOHANG) {
            if ended == child {
                return status.exit_status().or(status.terminating_signal().map(|it| 128 + it)).unwrap_or(KILLED);
            }
        }
        if cut_off || asked_to_end {
            return KILLED;
        }
        match &broker {
            Some(broker) if brokered.contains(PollFlags::IN) => broker.answer_one(),
            _ if brokered.contains(PollFlags::HUP) => broker = None,
            _ => {}
        }
    }
}

/// Returns when this process has no child left. It adopts orphans, so then it has no descendant either.
pub fn kill_all(signals: &Signals) {
    loop {
        signals.take();
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => sweep(),
            Err(_) => return,
        }
        let _ = poll(&mut [PollFd::new(signals, PollFlags::IN)], Some(&BETWEEN_SWEEPS));
    }
}

fn sweep() {
    let mut doomed = children_of(getpid());
    while let Some(process) = doomed.pop() {
        doomed.extend(children_of(process));
        // A group dies in one step, which no fork can outrun. The command has its own session, so no group of its
        // holds a stranger.
        if let Some(group) = getpgid(Some(process)).ok().filter(|&group| group != getpgrp()) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = kill_process(process, Signal::KILL);
    }
}

fn children_of(parent: Pid) -> Vec<Pid> {
    let parse = |word: &str| Pid::from_raw(word.parse().ok()?);
    let entries = |folder: &str| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    if Path::new("/proc/thread-self/children").exists() {
        let threads = entries(&format!("/proc/{parent}/task"));
        let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
        return lists.split_whitespace().filter_map(parse).collect();
    }
    // Not every kernel is built with those lists.
    let child_in = |stat: Vec<u8>| {
        let stat = String::from_utf8_lossy(&stat);
        let its_parent = parse(stat.rsplit_once(") ")?.1.split(' ').nth(1)?)?;
        parse(stat.split(' ').next()?).filter(|_| its_parent == parent)
    };
    entries("/proc").filter_map(|process| child_in(fs::read(process.join("stat")).ok()?)).collect()
}
