//! Small programs for commands to run, where the shell has no tool for the job.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::process::ExitCode;

use rookery_os::process::{Command, Confinement, Launcher};
use rustix::process::{Pid, Resource, Rlimit};

pub fn perform(act: &str, args: &[&str]) -> ExitCode {
    match attempt(act, args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{act}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn attempt(act: &str, args: &[&str]) -> io::Result<()> {
    match (act, args) {
        ("tcp", [address]) => TcpStream::connect(address).map(drop),
        ("udp", []) => UdpSocket::bind("127.0.0.1:0").map(drop),
        ("own-tcp", []) => {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            TcpStream::connect(listener.local_addr()?).map(drop)
        }
        ("unix", [path]) => UnixStream::connect(path).map(drop),
        ("abstract", [name]) => UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop),
        ("datagram-from-pair", [path]) => UnixDatagram::pair()?.0.send_to(b"x", path).map(drop),
        ("own-unix", [path]) => UnixListener::bind(path).and_then(|_listener| UnixStream::connect(path).map(drop)),
        ("pair", []) => {
            let (mut near, mut far) = UnixStream::pair()?;
            near.write_all(b"x").and_then(|()| far.read_exact(&mut [0]))
        }
        ("rename", [from, to]) => fs::rename(from, to),
        ("truncate", [path]) => truncate(path),
        ("fchmod", [path]) => Ok(rustix::fs::fchmod(File::open(path)?, rustix::fs::Mode::RWXU)?),
        ("chmod-by-handle", [path]) => {
            let file = File::open(path)?;
            Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", file.as_raw_fd()), rustix::fs::Mode::RWXU)?)
        }
        ("xattr", [path]) => Ok(rustix::fs::setxattr(*path, "user.mark", b"x", rustix::fs::XattrFlags::empty())?),
        ("unmount", [path]) => Ok(rustix::mount::unmount(*path, rustix::mount::UnmountFlags::DETACH)?),
        ("starve", [pid]) => {
            let none = Rlimit { current: Some(0), maximum: Some(0) };
            Ok(rustix::process::prlimit(Pid::from_raw(pid.parse().unwrap()), Resource::Nofile, none).map(drop)?)
        }
        ("pty", []) => use_pty(),
        ("host", [script, confined]) => host(script, confined.parse().unwrap()),
        _ => panic!("no act {act} {args:?}"),
    }
}

#[allow(unsafe_code)]
fn truncate(path: &str) -> io::Result<()> {
    // SAFETY: the path is a C string.
    succeeded(unsafe { libc::truncate(CString::new(path)?.as_ptr(), 0) })
}

#[allow(unsafe_code)]
fn use_pty() -> io::Result<()> {
    let mut master = File::options().read(true).write(true).open("/dev/ptmx")?;
    // SAFETY: the descriptor is open.
    succeeded(unsafe { libc::unlockpt(master.as_raw_fd()) })?;
    fs::write("/dev/pts/0", "x")?;
    master.read_exact(&mut [0])
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Runs a script in the current folder and relays its output, as a host that the test can kill.
fn host(script: &str, confined: bool) -> io::Result<()> {
    let cwd = std::env::current_dir()?;
    let confinement = confined.then(|| Confinement {
        writable: vec![cwd.clone()],
        temporary: std::env::var_os("TMPDIR").into_iter().map(Into::into).collect(),
        protected_names: vec![".codex".into()],
        ..Confinement::default()
    });
    let (args, env) = (vec!["-c".into(), script.into()], std::env::vars_os().collect());
    crate::runtime().block_on(async {
        let mut child =
            Launcher::probe().spawn(Command { program: "sh".into(), args, cwd, env, umask: None, confinement }).await?;
        let mut buffer = [0; 256];
        while let length @ 1.. = child.read(&mut buffer).await? {
            io::stdout().write_all(&buffer[..length])?;
        }
        Ok(())
    })
}
