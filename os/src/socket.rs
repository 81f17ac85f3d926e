//! Local sockets, and lending one's stdin and stdout through them.

use std::{
    fs::File,
    io::{self, Read, Write},
    mem,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net,
    },
    path::Path,
    thread::{self, JoinHandle},
};

use rustix::{
    fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat},
    stdio::{stdin, stdout},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, Interest},
    net::unix::pipe,
};

use crate::{descriptors, native, widening_pipe::WideningPipe};

pub type BlockingStream = net::UnixStream;
pub type Stream = tokio::net::UnixStream;
pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Accepts the connections of this user alone.
pub struct Listener(tokio::net::UnixListener);

impl Listener {
    /// Replaces whatever is at `path`, so the caller must hold the lock that guards it.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_file(path);
        with_short_path(path, |path| tokio::net::UnixListener::bind(path)).map(Self)
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        loop {
            let (stream, _) = self.0.accept().await?;
            if stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw() {
                return Ok(stream);
            }
        }
    }
}

/// Connects to a listener of this user's. Another user's would be handed our keys.
pub fn connect(path: &Path) -> io::Result<BlockingStream> {
    let stream = with_short_path(path, |path| net::UnixStream::connect(path))?;
    if native::peer_uid(&stream)? != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is served by another user"));
    }
    Ok(stream)
}

/// The process at the other end.
pub fn peer_pid(stream: &BlockingStream) -> io::Result<u32> {
    native::peer_pid(stream)
}

pub fn into_async(stream: BlockingStream) -> io::Result<Stream> {
    stream.set_nonblocking(true)?;
    Stream::from_std(stream)
}

/// Has the system close a connection whose peer leaves what is sent unacknowledged for this long.
pub fn give_up_after(stream: &tokio::net::TcpStream, patience: std::time::Duration) -> io::Result<()> {
    native::give_up_after(stream, patience)
}

/// A socket's address holds about 100 bytes, and a home may lie deeper than that.
fn with_short_path<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > 100 => {
            let (shortcut, _held) = native::shortcut_to(folder)?;
            open(&shortcut.join(name))
        }
        _ => open(path),
    }
}

/// This process's stdin and stdout, on loan to another, which spares every byte a copy and two context switches.
/// Only pipes and sockets can be polled, so a terminal or a file is relayed through a pipe.
pub struct LentStdio {
    descriptors: Vec<OwnedFd>,
    /// The borrower makes what it gets non-blocking, and dropping this puts that right.
    flags: [OFlags; 2],
    output_relay: Option<JoinHandle<io::Result<u64>>>,
}

impl LentStdio {
    /// Gives nothing on a system that cannot lend.
    pub fn lend() -> io::Result<Option<Self>> {
        let flags = [fcntl_getfl(stdin())?, fcntl_getfl(stdout())?];
        let [mut input, mut output] = [stdin().try_clone_to_owned()?, stdout().try_clone_to_owned()?];
        let mut output_relay = None;
        if !is_pollable(&input) {
            let (reader, mut writer) = io::pipe()?;
            let mut source = File::from(mem::replace(&mut input, reader.into()));
            thread::spawn(move || relay(&mut source, &mut writer));
        }
        if !is_pollable(&output) {
            let (mut reader, writer) = io::pipe()?;
            let mut sink = File::from(mem::replace(&mut output, writer.into()));
            output_relay = Some(thread::spawn(move || relay(&mut reader, &mut sink)));
        }
        Ok(Some(Self { descriptors: vec![input, output], flags, output_relay }))
    }
}

impl Drop for LentStdio {
    fn drop(&mut self) {
        self.descriptors.clear();
        let _ = self.output_relay.take().map(JoinHandle::join);
        let _ = fcntl_setfl(stdin(), self.flags[0]);
        let _ = fcntl_setfl(stdout(), self.flags[1]);
    }
}

/// Through trait objects, because `io::copy` would splice, which holds the pipe's lock while it waits for a terminal.
fn relay(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<u64> {
    io::copy(from, to)
}

fn is_pollable(fd: impl AsFd) -> bool {
    fstat(fd).is_ok_and(|stat| matches!(FileType::from_raw_mode(stat.st_mode), FileType::Fifo | FileType::Socket))
}

/// Sends `line`, and with it the loan.
pub fn send_line(mut stream: &BlockingStream, line: &[u8], loan: Option<&LentStdio>) -> io::Result<()> {
    let sent = descriptors::send(stream, line, loan.map_or(&[], |loan| &loan.descriptors))?;
    stream.write_all(&line[sent..])
}

/// Receives what [`send_line`] sent. The sender must wait for an answer before it sends more.
pub async fn receive_line(stream: &Stream, limit: usize) -> io::Result<(Vec<u8>, Option<(Reader, Writer)>)> {
    let (mut line, mut descriptors) = (Vec::new(), Vec::new());
    while !line.ends_with(b"\n") {
        let received = stream.async_io(Interest::READABLE, || receive(stream, &mut line, &mut descriptors)).await?;
        if received == 0 || line.len() > limit {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the first line is cut off or too long"));
        }
    }
    let Ok([input, output]) = <[OwnedFd; 2]>::try_from(descriptors) else { return Ok((line, None)) };
    let reader: Reader = if is_pipe(&input)? {
        Box::new(pipe::Receiver::from_owned_fd(input)?)
    } else {
        Box::new(into_async(input.into())?)
    };
    let writer: Writer = if is_pipe(&output)? {
        Box::new(WideningPipe(pipe::Sender::from_owned_fd(output)?))
    } else {
        Box::new(into_async(output.into())?)
    };
    Ok((line, Some((reader, writer))))
}

fn is_pipe(fd: impl AsFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(fd)?.st_mode) == FileType::Fifo)
}

fn receive(stream: &Stream, line: &mut Vec<u8>, lent: &mut Vec<OwnedFd>) -> io::Result<usize> {
    let mut buffer = [0; 8192];
    let received = descriptors::receive(stream, &mut buffer, lent)?;
    line.extend_from_slice(&buffer[..received]);
    Ok(received)
}
