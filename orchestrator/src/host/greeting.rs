//! The host's side of attaching.

use std::{ffi::OsString, io, sync::Arc, time::Duration};

use rookery_os::{
    inherited,
    socket::{self, Stream},
};
use rookery_protocol::{
    VERSION,
    attach::{GOODBYE, Hello, Welcome},
    rpc,
};
use semver::Version;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Host;
use crate::connection::{self, Ending, Session};

/// More than any system lets a process have of environment and arguments.
const MAX_HELLO_BYTES: usize = 16 << 20;
const HELLO_PATIENCE: Duration = Duration::from_secs(30);

/// A session that the host counts. However its connection ends, dropping this parks its turns.
struct Attached(Arc<Session>);

pub async fn welcome(host: Arc<Host>, stream: Stream) {
    if let Err(error) = attach(host, stream).await {
        tracing::debug!(%error, "a connection broke off");
    }
}

async fn attach(host: Arc<Host>, mut stream: Stream) -> io::Result<()> {
    let (line, loan) = tokio::time::timeout(HELLO_PATIENCE, socket::receive_line(&stream, MAX_HELLO_BYTES)).await??;
    let attached = match admit(&host, line) {
        Ok(attached) => attached,
        Err(refusal) => return stream.write_all(&rpc::line(&refusal)).await,
    };
    stream.write_all(&rpc::line(&Welcome::Attached)).await?;

    let Some((input, output)) = loan else {
        let (input, output) = stream.split();
        connection::serve(&attached.0, input, output).await;
        return Ok(());
    };
    // The lender sends nothing more, so this read ends when it does.
    let ending = tokio::select! {
        ending = connection::serve(&attached.0, input, output) => ending,
        _ = stream.read_u8() => return Ok(()),
    };
    drop(attached);
    match ending {
        Ending::ByClient => stream.write_u8(GOODBYE).await,
        Ending::Overflow => Ok(()),
    }
}

fn admit(host: &Arc<Host>, line: Vec<u8>) -> Result<Attached, Welcome> {
    let refuse = |reason: String| Welcome::Refused { reason };
    // Serde would quote what it cannot read, and that may be a key.
    let hello: Hello = serde_json::from_slice(&line).map_err(|_| refuse("the first line is not a greeting".into()))?;
    let is_better = would_start_a_better_host(&hello);
    host.agents.tools().hide(hello.secrets.iter().map(|path| OsString::from(path.clone()).into()));
    let session = Arc::new(Session::new(host.clone(), hello).map_err(|error| refuse(error.to_string()))?);
    let mut sessions = host.sessions.lock();
    if sessions.take_if(|sessions| is_better && sessions.is_empty()).is_some() {
        host.superseded.notify_one();
    }
    sessions.as_mut().ok_or(Welcome::Leaving)?.push(session.clone());
    Ok(Attached(session))
}

fn would_start_a_better_host(hello: &Hello) -> bool {
    let [Ok(theirs), Ok(ours)] = [&*hello.version, VERSION].map(Version::parse) else { return false };
    theirs > ours || (theirs == ours && hello.unrestricted && inherited::is_restricted())
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.0.close();
        if let Some(sessions) = &mut *self.0.host.sessions.lock() {
            sessions.retain(|session| !Arc::ptr_eq(session, &self.0));
        }
    }
}
