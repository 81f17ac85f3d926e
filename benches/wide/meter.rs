//! What a piece of work costs, and what it costs the host's other clients.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use crate::{Outcome, site::Site, support::processes::Runs};

const BETWEEN_PINGS: Duration = Duration::from_millis(2);
/// The host trusts no file's status within a tick of its change, and a user's files are older than that.
const CLOCK_TICK: Duration = Duration::from_millis(25);
const HANDSHAKE: &str = r#"{"id":0,"method":"initialize","params":{"clientInfo":{"name":"bystander","version":"1"}}}"#;
const PING: &str = r#"{"id":0,"method":"thread/loaded/list"}"#;

pub struct Cost {
    pub time: Duration,
    /// Of the processes that are still there at the end: the host and its front ends, but no command.
    pub cpu: Duration,
    /// The longest that another client waited for a trivial answer.
    pub stall: Duration,
}

impl Site<'_> {
    pub async fn time<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<(T, Cost)> {
        tokio::time::sleep(CLOCK_TICK).await;
        let mut bystander = Bystander::attach(self.command(&["app-server"]).into_std())?;
        let (working, done) = mpsc::channel::<()>();
        // On a thread of its own, since the model and the client keep this one busy.
        let pinging = thread::spawn(move || {
            let mut stall = Duration::ZERO;
            while done.recv_timeout(BETWEEN_PINGS) == Err(mpsc::RecvTimeoutError::Timeout) {
                stall = stall.max(bystander.ask(PING)?);
            }
            io::Result::Ok(stall)
        });
        let (runs, began) = (Runs::so_far(), Instant::now());
        let outcome = work.await;
        let (time, cpu) = (began.elapsed(), Runs::so_far().since(&runs).0);
        drop(working);
        let stall = pinging.join().map_err(|_| "the bystander panicked")??;
        Ok((outcome?, Cost { time, cpu, stall }))
    }
}

struct Bystander(Child);

impl Bystander {
    fn attach(mut server: Command) -> io::Result<Self> {
        let mut bystander = Self(server.stdin(Stdio::piped()).spawn()?);
        bystander.ask(HANDSHAKE)?;
        Ok(bystander)
    }

    fn ask(&mut self, request: &str) -> io::Result<Duration> {
        let (input, output) = self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
        let began = Instant::now();
        input.write_all(format!("{request}\n").as_bytes())?;
        let answer = BufReader::new(output).lines().map_while(Result::ok).find(|line| line.starts_with(r#"{"id":0"#));
        answer.map(|_| began.elapsed()).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
