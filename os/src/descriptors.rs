//! Passing descriptors between processes, and closing those that came unasked.

use std::{
    fs,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage, recvmsg, sendmsg},
};

use crate::native;

const SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// Sends up to three descriptors with the first of `bytes`. Gives how many bytes went.
pub fn send(socket: impl AsFd, bytes: &[u8], descriptors: &[OwnedFd]) -> io::Result<usize> {
    let descriptors: Vec<BorrowedFd> = descriptors.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    }
    Ok(sendmsg(socket, &[IoSlice::new(bytes)], &mut attached, native::SEND_FLAGS)?)
}

/// Gives how many bytes came, and adds the descriptors that came with them.
pub fn receive(socket: impl AsFd, buffer: &mut [u8], descriptors: &mut Vec<OwnedFd>) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let received = recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut attached, native::RECEIVE_FLAGS)?.bytes;
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    if native::RECEIVE_FLAGS.is_empty() {
        descriptors.iter().try_for_each(close_on_exec)?;
    }
    Ok(received)
}

pub fn close_on_exec(descriptor: impl AsFd) -> io::Result<()> {
    Ok(fcntl_setfd(descriptor, FdFlags::CLOEXEC)?)
}

/// Keeps only the standard streams. Call it before any thread starts or any file is opened.
#[allow(unsafe_code)]
pub fn close_inherited() -> io::Result<()> {
    let names = fs::read_dir(native::OPEN_DESCRIPTORS)?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed already, and fails.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
