//! What the host and its helper say over the socket that is the helper's standard input.
//!
//! The host sends one `Request`. The helper answers with a `Start` and, if that is `Ok`, the host's ends of any streams
//! that it made and an `End`. The socket is also the lifeline: when the host's side closes, for whatever reason, the
//! helper kills the tree.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Window;
use super::failure::Result;
use super::plan::Plan;
use super::real_path::RealPath;
use crate::descriptors;

/// The helper's only argument.
pub const HELPER_FLAG: &str = "--keep-process-tree";
/// Leaves out the product's name, so that killing the host by name spares the helpers that clean up after it.
pub const HELPER_NAME: &str = "command-keeper";

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Without one, the helper only tries the sandbox.
    pub program: Option<Program>,
    pub plan: Option<Plan>,
    pub streams: Streams,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Streams {
    /// No input, and both outputs on the helper's own.
    Merged,
    Piped,
    Terminal(Window),
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub path: OsString,
    pub args: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub umask: Option<u32>,
}

pub type Start = Result<()>;
pub type End = Result<Ended>;

#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub code: i32,
    pub undone: Vec<RealPath>,
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&length.to_le_bytes()[..], &body].concat())
}

pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}

pub fn receive<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

pub async fn receive_async<T: DeserializeOwned>(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let mut body = vec![0; socket.read_u32_le().await? as usize];
    socket.read_exact(&mut body).await?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Sends one byte, even with no descriptor, so that the receiver can tell that from the sender's death.
pub fn send_descriptors(socket: impl AsFd, sent: impl IntoIterator<Item = OwnedFd>) -> io::Result<()> {
    descriptors::send(socket, &[0], &Vec::from_iter(sent)).map(drop)
}

pub fn receive_descriptors(socket: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut received = Vec::new();
    match descriptors::receive(socket, &mut [0], &mut received)? {
        0 => Err(io::Error::other("it died")),
        _ => Ok(received),
    }
}
