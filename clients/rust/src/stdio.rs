//! `app-server`: the protocol on this process's stdin and stdout.

use std::{
    io::{self, Read},
    net::Shutdown,
    sync::mpsc,
    thread,
};

use rookery_os::socket::{BlockingStream, LentStdio};
use rookery_protocol::attach::{GOODBYE, Hello};

use crate::{AttachError, Host};

#[derive(Debug, thiserror::Error)]
pub enum StdioError {
    #[error("cannot use stdin and stdout: {0}")]
    Unusable(#[from] io::Error),
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error("the host went away, or gave up on a client that stopped reading; start again and resume the threads")]
    Cut,
}

/// Lends stdin and stdout to the host, and waits until it is done with them.
pub fn serve(host: &Host, hello: &Hello) -> Result<(), StdioError> {
    let Some(loan) = LentStdio::lend()? else { return relay(host.attach(hello, None)?) };
    let mut attachment = host.attach(hello, Some(&loan))?;
    // This process only waits from here on, and apps run one for each agent.
    rookery_os::memory::return_free_pages();
    let mut last_word = [0];
    match attachment.read_exact(&mut last_word) {
        Ok(()) if last_word == [GOODBYE] => Ok(()),
        _ => Err(StdioError::Cut),
    }
}

/// Where nothing can be lent, each byte is copied.
fn relay(mut from_host: BlockingStream) -> Result<(), StdioError> {
    let (mut to_host, (ended, input_end)) = (from_host.try_clone()?, mpsc::channel());
    thread::spawn(move || {
        let _ = ended.send(io::copy(&mut io::stdin(), &mut to_host));
        to_host.shutdown(Shutdown::Write)
    });
    match (io::copy(&mut from_host, &mut io::stdout()), input_end.try_recv()) {
        (Ok(_), Ok(Ok(_))) => Ok(()),
        _ => Err(StdioError::Cut),
    }
}
