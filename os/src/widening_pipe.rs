//! A pipe that takes a large answer in few pieces, since each piece wakes both of its ends.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::{io::AsyncWrite, net::unix::pipe};

use crate::native;

const WIDE_BYTES: usize = 256 << 10;

/// It widens only once it is given that much, because a user's pipes share one allowance.
pub struct WideningPipe(pub pipe::Sender);

impl AsyncWrite for WideningPipe {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if bytes.len() >= WIDE_BYTES {
            native::widen_pipe(&self.0, WIDE_BYTES);
        }
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
