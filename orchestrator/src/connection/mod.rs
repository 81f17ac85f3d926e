//! One client's JSON lines, in and out.

mod session;

use std::{io, sync::Arc};

use rookery_actors::Outbox;
use rookery_protocol::rpc::{self, MAX_LINE_BYTES};
pub use session::{ConfigMap, Session};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};

/// A longer line is parsed off the runtime's thread, where it would hold up every agent's stream.
const MAX_QUICK_LINE_BYTES: usize = 256 << 10;
const WRITE_BUFFER_BYTES: usize = 64 << 10;

pub enum Ending {
    ByClient,
    /// The client stopped reading, and lines were lost.
    Overflow,
}

/// At the end of the input, the requests that came before it are still answered.
pub async fn serve(session: &Arc<Session>, input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) -> Ending {
    let reading = async {
        let _ = read(session, BufReader::new(input)).await;
        session.finish_requests().await;
        session.close();
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = session.outbox.overflowed() => {
            tracing::warn!(client = session.client_name(), "a client that stopped reading is cut off");
            Ending::Overflow
        }
        ending = reading => ending,
        _ = write(&session.outbox, output) => Ending::ByClient,
    }
}

async fn read(session: &Arc<Session>, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
    loop {
        let mut line = read_line(&mut input, MAX_LINE_BYTES + 1).await?;
        if line.is_empty() {
            return Ok(());
        } else if line.len() > MAX_LINE_BYTES {
            let error = rpc::Error::invalid(format!("a line may be {} MiB long at most", MAX_LINE_BYTES >> 20));
            session.outbox.push(rpc::error_line(rpc::leading_id(&line[..MAX_QUICK_LINE_BYTES]).as_ref(), &error));
            while !line.is_empty() && !line.ends_with(b"\n") {
                line = read_line(&mut input, MAX_QUICK_LINE_BYTES).await?;
            }
        } else if line.len() > MAX_QUICK_LINE_BYTES {
            let session = session.clone();
            tokio::task::spawn_blocking(move || session.receive(&line)).await?;
        } else {
            session.receive(&line);
            // A flood of buffered lines must not keep the other connections waiting.
            tokio::task::consume_budget().await;
        }
    }
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(limit as u64).read_until(b'\n', &mut line).await?;
    Ok(line)
}

async fn write(outbox: &Outbox, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(WRITE_BUFFER_BYTES, output);
    while let Some(lines) = outbox.take().await {
        for line in lines {
            output.write_all(&line).await?;
        }
        output.flush().await?;
    }
    Ok(())
}
