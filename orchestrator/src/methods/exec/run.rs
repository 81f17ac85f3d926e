//! Following a client's program to its end.

use std::{future::pending, pin::pin, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use rookery_actors::Reply;
use rookery_os::process::{Output, Window, pipe};
use rookery_protocol::{Empty, ExecOutputNotification, ExecResponse, ExecStream, Notification, rpc};
use rookery_tools::Started;
use tokio::{
    io::AsyncWriteExt,
    sync::{Notify, mpsc},
    time::timeout,
};

use super::plan::Plan;
use crate::methods::{Call, Handled};

const READ_BYTES: usize = 32 << 10;
/// Of each output that is not streamed.
const MAX_HELD_BYTES: usize = 16 << 20;
/// As `timeout` exits with.
const TIMED_OUT: i32 = 124;
const END_OF_INPUT: &[u8] = b"\x04";

pub struct Controls {
    pub queue: mpsc::UnboundedReceiver<Control>,
    /// Apart from the queue, where a write may be stuck.
    pub kill: Arc<Notify>,
}

pub struct Control {
    pub act: Act,
    pub reply: Reply,
}

pub enum Act {
    Write { bytes: Vec<u8>, closes: bool },
    Resize(Window),
}

/// Does nothing to a request that has its answer.
impl Drop for Control {
    fn drop(&mut self) {
        self.reply.fail(&rpc::Error::invalid("the command ended first"));
    }
}

pub struct Ended {
    code: i32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Ended {
    pub fn into_response(self) -> ExecResponse {
        let [stdout, stderr] = [self.stdout, self.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ExecResponse { exit_code: self.code, stdout, stderr }
    }
}

pub async fn run(call: &Call, plan: Plan, Controls { queue, kill }: Controls) -> Result<Ended, rpc::Error> {
    let Plan { program, settings, environment, takes_input, streams_as, timeout: limit, cap } = plan;
    let is_terminal = program.window.is_some();
    let started = call.agents().tools().start_program(program, &settings, &environment).await;
    let Started { mut tree, input, output, errors } = started.map_err(rpc::Error::invalid)?;

    let outputs = Outputs { call, streams_as: streams_as.as_deref(), cap };
    let (stdout, stderr) = (outputs.read(Some(output), ExecStream::Stdout), outputs.read(errors, ExecStream::Stderr));
    let mut reading = pin!(async { tokio::try_join!(stdout, stderr) });
    let mut obeying = pin!(Input { pipe: takes_input.then_some(input), is_terminal, is_open: takes_input }.obey(queue));
    let mut stopping = pin!(timeout(limit, kill.notified()));
    let mut timed_out = None;
    let (stdout, mut stderr) = loop {
        tokio::select! {
            biased;
            stop = &mut stopping, if timed_out.is_none() => {
                timed_out = Some(stop.is_err());
                tree.kill();
            }
            () = &mut obeying => {}
            read = &mut reading => break read?,
        }
    };
    let exit = tree.wait().await.map_err(rpc::Error::internal)?;
    let mut code = if timed_out == Some(true) { TIMED_OUT } else { exit.code };
    if !exit.undone.is_empty() {
        stderr.extend(format!("Changes to these protected paths were undone: {:?}\n", exit.undone).as_bytes());
        code = code.max(1);
    }
    Ok(Ended { code, stdout, stderr })
}

struct Outputs<'a> {
    call: &'a Call,
    streams_as: Option<&'a str>,
    cap: u64,
}

impl Outputs<'_> {
    /// Reads to the end, and gives what was not streamed.
    async fn read(&self, output: Option<Output>, stream: ExecStream) -> Result<Vec<u8>, rpc::Error> {
        let (Some(mut output), mut held) = (output, Vec::new()) else { return Ok(Vec::new()) };
        let (mut buffer, mut room) = (vec![0; READ_BYTES], Some(self.cap));
        loop {
            // Or a flood would hold up every other client.
            tokio::task::yield_now().await;
            let length = output.read(&mut buffer).await.map_err(rpc::Error::internal)? as u64;
            let left = match room {
                _ if length == 0 => return Ok(held),
                Some(left) => left,
                None => continue,
            };
            let bytes = &buffer[..length.min(left) as usize];
            room = left.checked_sub(length);
            if let Some(name) = self.streams_as {
                let (process_id, delta_base64) = (name.to_owned(), BASE64_STANDARD.encode(bytes));
                let delta = ExecOutputNotification { process_id, stream, delta_base64, cap_reached: room.is_none() };
                self.call.peer.notify(&Notification::ExecOutput(delta));
                // A client that reads slowly slows its own program.
                self.call.session.outbox.room().await;
            } else if held.len() + bytes.len() > MAX_HELD_BYTES {
                return Err(rpc::Error::invalid(format!(
                    "the command was killed, as it printed more than {} MiB: use `streamStdoutStderr`",
                    MAX_HELD_BYTES >> 20
                )));
            } else {
                held.extend_from_slice(bytes);
            }
        }
    }
}

struct Input {
    pipe: Option<pipe::Sender>,
    is_terminal: bool,
    is_open: bool,
}

impl Input {
    /// Never returns.
    async fn obey(mut self, mut queue: mpsc::UnboundedReceiver<Control>) {
        while let Some(control) = queue.recv().await {
            match self.apply(&control.act).await {
                Ok(()) => control.reply.send(&Empty {}),
                Err(error) => control.reply.fail(&error),
            }
        }
        pending().await
    }

    async fn apply(&mut self, act: &Act) -> Handled {
        let refused = |cause| rpc::Error::invalid(format!("the command takes no input: {cause}"));
        match (act, &mut self.pipe) {
            (Act::Resize(window), Some(pipe)) if self.is_terminal => {
                window.apply_to(pipe).map_err(rpc::Error::internal)
            }
            (Act::Resize(_), _) => Err(rpc::Error::invalid("the command was started without `tty`")),
            (Act::Write { bytes, closes }, Some(pipe)) if self.is_open => {
                pipe.write_all(bytes).await.map_err(refused)?;
                self.is_open = !closes;
                match closes {
                    true if self.is_terminal => pipe.write_all(END_OF_INPUT).await.map_err(refused)?,
                    true => self.pipe = None,
                    false => {}
                }
                Ok(())
            }
            (Act::Write { .. }, _) => {
                Err(rpc::Error::invalid("the command's input is closed, or it was started without `streamStdin`"))
            }
        }
    }
}
