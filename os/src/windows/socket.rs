//! Local sockets. Windows has Unix sockets, and reads, writes and polls them as it does TCP's, whose types hold them
//! here. They cannot carry a handle, so nothing is lent.
#![allow(unsafe_code)]

use std::{
    io::{self, Write},
    os::windows::io::{AsRawHandle, AsRawSocket},
    path::Path,
    ptr::{null, null_mut},
    time::Duration,
};

use socket2::{Domain, SockAddr, SockRef, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, Interest};
use windows_sys::Win32::{
    Networking::WinSock::{IPPROTO_TCP, SIO_AF_UNIX_GETPEERPID, SOCKET, TCP_MAXRT, WSAIoctl, setsockopt},
    Security::{EqualSid, GetTokenInformation, TOKEN_QUERY, TOKEN_USER, TokenUser},
    System::Threading::{OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION},
};

use crate::win32::{self, checked};

pub type BlockingStream = std::net::TcpStream;
pub type Stream = tokio::net::TcpStream;
pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

const BACKLOG: i32 = 1024;

/// Accepts the connections of this user alone. Tokio's own listener would expect an IP address of each.
pub struct Listener(Stream);

impl Listener {
    /// Replaces whatever is at `path`, so the caller must hold the lock that guards it.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_file(path);
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&SockAddr::unix(path)?)?;
        socket.listen(BACKLOG)?;
        into_async(socket.into()).map(Self)
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        loop {
            let stream = self.0.async_io(Interest::READABLE, || SockRef::from(&self.0).accept()).await?.0.into();
            if is_ours(&stream) {
                return into_async(stream);
            }
        }
    }
}

/// Connects to a listener of this user's. Another user's would be handed our keys.
pub fn connect(path: &Path) -> io::Result<BlockingStream> {
    // Winsock would report a missing folder as a dead network.
    path.parent().map(Path::metadata).transpose()?;
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.connect(&SockAddr::unix(path)?)?;
    Some(socket.into())
        .filter(is_ours)
        .ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, "it is served by another user"))
}

/// The process at the other end.
pub fn peer_pid(stream: &BlockingStream) -> io::Result<u32> {
    let (socket, mut pid) = (stream.as_raw_socket() as SOCKET, 0_u32);
    // SAFETY: the request reads nothing, and writes one such number.
    let result = unsafe {
        WSAIoctl(socket, SIO_AF_UNIX_GETPEERPID, null(), 0, (&raw mut pid).cast(), 4, &mut 0, null_mut(), None)
    };
    checked((result == 0).into()).map(|()| pid)
}

pub fn into_async(stream: BlockingStream) -> io::Result<Stream> {
    stream.set_nonblocking(true)?;
    Stream::from_std(stream)
}

/// Has the system close a connection whose peer leaves what is sent unacknowledged for this long.
pub fn give_up_after(stream: &tokio::net::TcpStream, patience: Duration) -> io::Result<()> {
    let seconds = u32::try_from(patience.as_secs()).unwrap_or(u32::MAX).to_ne_bytes();
    // SAFETY: the value is as long as is claimed.
    let result = unsafe { setsockopt(stream.as_raw_socket() as SOCKET, IPPROTO_TCP, TCP_MAXRT, seconds.as_ptr(), 4) };
    checked((result == 0).into())
}

/// There never is one.
pub enum LentStdio {}

impl LentStdio {
    pub fn lend() -> io::Result<Option<Self>> {
        Ok(None)
    }
}

pub fn send_line(mut stream: &BlockingStream, line: &[u8], _loan: Option<&LentStdio>) -> io::Result<()> {
    stream.write_all(line)
}

/// Receives what [`send_line`] sent. The sender must wait for an answer before it sends more.
pub async fn receive_line(stream: &Stream, limit: usize) -> io::Result<(Vec<u8>, Option<(Reader, Writer)>)> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        stream.readable().await?;
        match stream.try_read_buf(&mut line) {
            Ok(1..) if line.len() <= limit => {}
            Ok(_) => return Err(io::Error::new(io::ErrorKind::InvalidData, "the first line is cut off or too long")),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok((line, None))
}

fn is_ours(stream: &BlockingStream) -> bool {
    let (Ok(theirs), Ok(ours)) = (peer_pid(stream).and_then(user_of), user_of(std::process::id())) else {
        return false;
    };
    // SAFETY: each starts with a `TOKEN_USER`, which points further into it.
    unsafe { EqualSid(theirs[0].User.Sid, ours[0].User.Sid) != 0 }
}

/// The first entry is the answer, and the rest is room for the id that it points to.
fn user_of(pid: u32) -> io::Result<Vec<TOKEN_USER>> {
    let (mut user, mut token) = (vec![TOKEN_USER::default(); 16], null_mut());
    let bytes = size_of_val(&user[..]) as u32;
    // SAFETY: the first two calls give new handles, and the buffer is as long as is claimed.
    unsafe {
        let process = win32::owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid))?;
        checked(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token))?;
        let token = win32::owned(token)?;
        checked(GetTokenInformation(token.as_raw_handle(), TokenUser, user.as_mut_ptr().cast(), bytes, &mut 0))?;
    }
    Ok(user)
}
