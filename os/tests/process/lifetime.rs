//! No process outlives its owner.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Stdio;

use rookery_os::process::Command;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::site::{Site, read};
use crate::system::{BARE, EVERY_MODE, LANDLOCK, PORTABLE, UNCONFINED};

crate::cases! {
    EVERY_MODE => [
        the_tree_ends_with_its_first_process,
        kill_ends_the_tree,
        dropping_ends_the_tree,
        killing_the_host_ends_the_tree_and_undoes_its_changes,
        signalling_its_own_group_spares_the_helper,
    ],
    BARE => [killing_either_helper_ends_the_tree],
    UNCONFINED => [output_ends_though_a_daemon_holds_the_pipe, each_trace_of_descent_is_enough_and_others_are_spared],
    PORTABLE => [asking_the_keeper_to_end_ends_the_tree],
    LANDLOCK => [the_helpers_are_out_of_reach],
}

/// Leaves processes that hold the `Witness` open: a child, a new session, and an orphan in another.
const SCATTER: &str = "exec 9> witness; trap '' TERM HUP
    sleep 600 & setsid sleep 600 & (setsid sh -c 'sleep 600 &' &)";
const FIND_KEEPER: &str = "read _ _ _ keeper _ < /proc/$PPID/stat";

/// A named pipe, which hangs up when its last writer is gone.
struct Witness(File);

impl Witness {
    fn new(site: &Site) -> Witness {
        site.outside("rm -f witness; mkfifo witness");
        Witness(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(site.path("work/witness")).unwrap())
    }

    fn sees_all_gone_within(&self, seconds: i64) -> bool {
        is_readable_within(&self.0, seconds)
    }
}

fn is_readable_within(source: impl std::os::fd::AsFd, seconds: i64) -> bool {
    poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&Timespec { tv_sec: seconds, tv_nsec: 0 })).unwrap() == 1
}

async fn the_tree_ends_with_its_first_process(site: Site) {
    let witness = Witness::new(&site);
    let mut child = site.launcher.spawn(site.command(&format!("exec >&- 2>&-; {SCATTER}"))).await.unwrap();
    assert_eq!(child.read(&mut [0]).await.unwrap(), 0);
    assert!(witness.sees_all_gone_within(0));
    assert_eq!(child.wait().await.unwrap().code, 0);
}

async fn kill_ends_the_tree(site: Site) {
    let witness = Witness::new(&site);
    let mut child = site.start(&format!("{SCATTER}; echo ready; while :; do setsid sleep 600 & done")).await;
    assert!(!witness.sees_all_gone_within(0));
    child.kill();
    assert_eq!(child.wait().await.unwrap().code, 128 + libc::SIGKILL);
    assert!(witness.sees_all_gone_within(0));
}

async fn dropping_ends_the_tree(site: Site) {
    let witness = Witness::new(&site);
    drop(site.start(&format!("{SCATTER}; echo ready; wait")).await);
    assert!(witness.sees_all_gone_within(30));
}

async fn killing_the_host_ends_the_tree_and_undoes_its_changes(site: Site) {
    let witness = Witness::new(&site);
    let confined = site.confinement.is_some();
    let Command { cwd, env, .. } = site.command("");
    let script = format!("{SCATTER}; mkdir .codex; echo ready; wait");
    let mut host = std::process::Command::new(crate::this_binary());
    host.args(["--act", "host", &script, &confined.to_string()]).current_dir(cwd).envs(env);
    let mut host = host.stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(host.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    let keeper = site.outside(&format!("cat /proc/{}/task/*/children", host.id()));
    let keeper = pidfd_open(Pid::from_raw(keeper.trim().parse().unwrap()).unwrap(), PidfdFlags::empty()).unwrap();

    host.kill().unwrap();
    host.wait().unwrap();
    assert!(is_readable_within(keeper, 30) && witness.sees_all_gone_within(0));
    assert_eq!(site.path("work/.codex").exists(), !confined);
}

async fn signalling_its_own_group_spares_the_helper(site: Site) {
    let witness = Witness::new(&site);
    assert_eq!(site.run(&format!("{SCATTER}; kill -9 0")).await.code, 128 + libc::SIGKILL);
    assert!(witness.sees_all_gone_within(0));
}

async fn killing_either_helper_ends_the_tree(site: Site) {
    for (helper, reports) in [("$PPID", true), ("$keeper", false)] {
        let witness = Witness::new(&site);
        let script = format!("{SCATTER}; {FIND_KEEPER}; echo ready; read _ < gate; kill -9 {helper}; wait");
        site.outside("rm -f gate; mkfifo gate");
        let child = site.start(&script).await;
        site.outside("echo > gate");
        assert_eq!(child.wait().await.is_ok(), reports);
        assert!(witness.sees_all_gone_within(0));
    }
}

async fn each_trace_of_descent_is_enough_and_others_are_spared(site: Site) {
    let neighbour = site.pause("gate", "", "echo spared").await;
    let only_parent = "setsid env -i sh -c 'echo ready; exec sleep 600' & wait";
    let only_session = "env -i bash -mc 'sleep 600 &'; echo ready; sleep 600";
    let only_environment = "setsid sh -c '(echo ready; sleep 600; :) &'; sleep 600";
    for script in [only_parent, only_session, only_environment] {
        let witness = Witness::new(&site);
        let mut child = site.start(&format!("exec 9> witness 2> /dev/null; {script}")).await;
        child.kill();
        child.wait().await.unwrap();
        assert!(witness.sees_all_gone_within(0), "{script}");
    }
    assert_eq!(site.resume("gate", neighbour).await.output, "spared\n");
}

async fn asking_the_keeper_to_end_ends_the_tree(site: Site) {
    let witness = Witness::new(&site);
    assert_eq!(site.run(&format!("{SCATTER}; kill $PPID; wait")).await.code, 128 + libc::SIGKILL);
    assert!(witness.sees_all_gone_within(0));
}

async fn output_ends_though_a_daemon_holds_the_pipe(site: Site) {
    let child = site.pause("gate", "echo $$ > pid", "echo last").await;
    let pipe = format!("/proc/{}/fd/1", read(site.path("work/pid")).trim());
    let mut held = File::options().write(true).open(pipe).unwrap();
    held.write_all(b"first\n").unwrap();
    assert_eq!(site.resume("gate", child).await.output, "first\nlast\n");
}

async fn the_helpers_are_out_of_reach(site: Site) {
    for attack in ["kill -9 $PPID", "kill -9 $keeper", "kill -STOP $keeper", "kill -9 -$keeper", "$ACT starve $keeper"]
    {
        let ran = site.run(&format!("{FIND_KEEPER}; {attack}")).await;
        assert!(ran.code == 1 && ran.output.contains("not permitted"), "{attack}: {ran:?}");
    }
}
