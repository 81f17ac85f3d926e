//! A server on a fresh home, for the benchmarks.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod app;
pub mod gateway;
pub mod processes;
pub mod prose;
pub mod report;
pub mod site;

use std::{error::Error, fs, path::Path, process::Stdio, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
use rookery_client::{Client, ClientError};
use rookery_protocol::{ServerStatusParams, ThreadId, ThreadStartParams, TurnId, TurnStartParams, UserInput};
use rookery_scripted::ScriptedModel;
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const REQUESTS_AT_ONCE: usize = 64;

pub struct Server {
    pub client: Arc<Client>,
    /// The host's pid.
    pub host: u32,
    child: Child,
    home: TempDir,
}

impl Server {
    pub async fn start(program: &Path, model: &ScriptedModel) -> Outcome<Self> {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut command = Command::new(program);
        command.arg("app-server").env_clear().env("ROOKERY_HOME", home.path());
        command.env("OPENAI_BASE_URL", model.base_url()).env("OPENAI_API_KEY", "scripted");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("the server has no pipes")?;
        let client = Arc::new(Client::new(output, input));
        client.initialize("bench").await?;
        Ok(Self { host: client.request(ServerStatusParams {}).await?.pid, client, child, home })
    }

    pub async fn threads(&self, count: usize) -> Result<Vec<ThreadId>, ClientError> {
        let starts = stream::iter(0..count).map(|_| self.client.request(ThreadStartParams::default()));
        starts.buffered(REQUESTS_AT_ONCE).map_ok(|opened| opened.thread.id).try_collect().await
    }

    pub async fn begin_all(&self, threads: &[ThreadId], prompt: &str) -> Result<Vec<TurnId>, ClientError> {
        let begin =
            |thread: &ThreadId| self.client.request(TurnStartParams::new(*thread, vec![UserInput::text(prompt)]));
        stream::iter(threads)
            .map(begin)
            .buffered(REQUESTS_AT_ONCE)
            .map_ok(|started| started.turn.id)
            .try_collect()
            .await
    }

    pub async fn stop(mut self) -> Outcome {
        self.child.kill().await?;
        rookery_os::signals::ask_to_stop(self.host)?;
        Ok(fs::File::open(self.home.path().join("rookery/host/lock"))?.lock()?)
    }
}
