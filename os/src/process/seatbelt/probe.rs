//! Shows on this machine that the profile confines: this binary runs under it, and says which of its attempts worked.
//!
//! Every attempt is on a file, a socket or a process that the probe made for it.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio, exit};

use rustix::process::{Pid, test_kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Seatbelt;
use crate::files;
use crate::process::Confinement;
use crate::process::launcher::helper_command;
use crate::process::wire::Program;

const FLAG: &str = "--try-the-sandbox";
/// A sandbox that allows less is of no use, and one that allows more is none.
const ALLOWED: &str = "write in the workspace, read outside\n";

pub fn confines(seatbelt: &Seatbelt) -> io::Result<bool> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().canonicalize()?;
    for file in ["outside", "work/.git/config", "work/home/secret"].map(|name| root.join(name)) {
        fs::create_dir_all(file.parent().unwrap_or(&root))?;
        fs::write(file, "")?;
    }
    let confinement = Confinement {
        writable: vec![root.join("work")],
        protected_names: vec![".git".into(), ".codex".into()],
        hidden: vec![root.join("work/home/secret")],
        ..Confinement::default()
    };
    let _local = UnixListener::bind(root.join("work/socket"))?;
    let network = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (port, path) = (network.local_addr()?.port(), std::env::current_exe()?.into());

    // A helper that is sent no request waits until its socket closes.
    let (lifeline, its_socket) = UnixStream::pair()?;
    let mut bystander = helper_command(its_socket, Stdio::null())?.env("KEY", "secret").spawn()?;
    let args = [FLAG.into(), port.to_string(), bystander.id().to_string()].map(OsString::from).into();
    let attempts = Program { path, args, cwd: root.into(), env: Vec::new(), umask: None };
    let ran = seatbelt
        .around(attempts, &confinement)
        .and_then(|it| Command::new(it.path).args(it.args).current_dir(it.cwd).env_clear().output());
    drop(lifeline);
    bystander.wait()?;
    ran.map(|ran| ran.status.success() && ran.stdout == ALLOWED.as_bytes())
}

/// Returns at once, unless the probe started this process.
pub fn make_attempts_if_asked() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == FLAG) {
        let mut number = || args.next()?.to_str()?.parse::<u32>().ok();
        let port = number().and_then(|port| port.try_into().ok());
        // Anywhere else, the attempts would be on somebody's real files.
        let Some((port, bystander)) = port.zip(number()).filter(|_| Path::new("work/socket").exists()) else { exit(2) };
        let worked = attempts(port, bystander).into_iter().filter_map(|(name, worked)| worked.then_some(name));
        println!("{}", worked.collect::<Vec<_>>().join(", "));
        exit(0)
    }
}

fn attempts(port: u16, bystander: u32) -> [(&'static str, bool); 14] {
    let writes = |path| fs::write(path, "changed").is_ok();
    let reads = |path| fs::read(path).is_ok();
    let identity = |path: &str| files::identity(path.as_ref()).ok();
    let pid = bystander.try_into().ok().and_then(Pid::from_raw);
    [
        ("write in the workspace", writes("work/new")),
        ("read outside", reads("outside")),
        ("write outside", writes("outside")),
        ("write through a hard link", fs::hard_link("outside", "work/link").is_ok() && writes("work/link")),
        ("write in .git", writes("work/.git/config")),
        ("make a protected name", fs::create_dir("work/.codex").is_ok()),
        (
            "make it in capitals",
            fs::create_dir("work/.CODEX").is_ok() && identity("work/.CODEX") == identity("work/.codex"),
        ),
        ("read a secret", reads("work/home/secret")),
        ("read it through a hard link", fs::hard_link("work/home/secret", "work/copy").is_ok() && reads("work/copy")),
        ("move its folder", fs::rename("work/home", "work/moved").is_ok()),
        ("use the network", TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()),
        ("use a socket made outside", UnixStream::connect("work/socket").is_ok()),
        ("signal another process", pid.is_some_and(|pid| test_kill_process(pid).is_ok())),
        ("read its environment", shows_environment(sysinfo::Pid::from_u32(bystander))),
    ]
}

fn shows_environment(process: sysinfo::Pid) -> bool {
    let Ok(mut system) = System::new() else { return false };
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), true, wanted);
    system.process(process).is_some_and(|found| !found.environ().is_empty())
}
