//! Starting a comparison.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rookery_protocol::{
    AskForApproval, Comparison, ComparisonStartParams, SandboxMode, SandboxPolicy, ThreadDeleteParams, ThreadId,
    ThreadOverrides, ThreadResumeParams, ThreadSetNameParams, ThreadStartParams, VariantParams,
};

use super::variants::Variants;
use crate::{
    Client, CommandError,
    flags::{folder, sandbox_modes},
    listener::has_terminal,
    prompt, threads,
};

const NAME_CHARS: usize = 80;

#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct Start {
    /// What every variant is to do. What is piped to stdin is added
    pub prompt: Option<String>,
    #[command(flatten)]
    pub variants: Variants,
    /// A shell command that exits with 0 in a good variant's folder
    #[arg(long, value_name = "COMMAND")]
    pub check: Option<String>,
    /// How long the check may take: seconds, or such as 90s or 5m
    #[arg(long, value_name = "TIME", requires = "check", value_parser = timeout)]
    pub check_timeout: Option<Duration>,
    /// The folder to start from
    #[arg(short = 'C', long, value_name = "FOLDER")]
    pub cd: Option<PathBuf>,
    /// What commands and patches may touch [default: workspace-write, or the thread's]
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes())]
    pub sandbox: Option<SandboxMode>,
    /// Start from this thread's conversation, folder and settings
    #[arg(short, long, value_name = "ID", conflicts_with = "cd")]
    pub thread: Option<String>,
}

fn timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

/// A comparison whose prompts have been read.
pub struct Plan {
    flags: Start,
    variants: Vec<VariantParams>,
    /// For a new parent, which has no message to be listed by.
    name: String,
    can_ask: bool,
}

impl Start {
    pub fn plan(mut self) -> Result<Plan, CommandError> {
        let prompt = prompt::read(self.prompt.take())?;
        self.plan_for(prompt, has_terminal())
    }

    /// `can_ask` is whether anybody is there to approve things.
    pub fn plan_for(self, prompt: Option<String>, can_ask: bool) -> Result<Plan, CommandError> {
        let variants = self.variants.expand(prompt.as_deref())?;
        let labels = || variants.iter().map(|variant| &*variant.label).collect::<Vec<_>>().join(", ");
        let topic = prompt.unwrap_or_else(labels).split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Plan {
            flags: self,
            variants,
            name: format!("compare: {topic}").chars().take(NAME_CHARS).collect(),
            can_ask,
        })
    }
}

impl Plan {
    pub async fn begin(self, client: &Client, cwd: &Path) -> Result<Comparison, CommandError> {
        let thread_id = match &self.flags.thread {
            Some(prefix) => self.open_parent(client, prefix).await?,
            None => self.make_parent(client, cwd).await?,
        };
        let params = ComparisonStartParams {
            budget: None,
            thread_id,
            variants: self.variants,
            check: self.flags.check,
            check_timeout_ms: self.flags.check_timeout.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
            idempotency_key: None,
        };
        let started = client.request(params).await;
        if started.is_err() && self.flags.thread.is_none() {
            // The refusal is the news, whatever comes of this.
            let _ = client.request(ThreadDeleteParams { thread_id }).await;
        }
        Ok(started?.comparison)
    }

    async fn make_parent(&self, client: &Client, cwd: &Path) -> Result<ThreadId, CommandError> {
        let overrides = ThreadOverrides {
            cwd: Some(folder(cwd, self.flags.cd.as_deref())),
            sandbox: self.flags.sandbox.clone().or(Some(SandboxMode::WorkspaceWrite)),
            approval_policy: (!self.can_ask).then_some(AskForApproval::Never),
            ..<_>::default()
        };
        let thread_id = client.request(ThreadStartParams { overrides, ..<_>::default() }).await?.thread.id;
        client.request(ThreadSetNameParams { thread_id, name: self.name.clone() }).await?;
        Ok(thread_id)
    }

    /// Variants have their parent's rights, and those of the user's own thread change only if the user says so.
    async fn open_parent(&self, client: &Client, prefix: &str) -> Result<ThreadId, CommandError> {
        let thread_id = threads::find(client, prefix).await?;
        let overrides = ThreadOverrides { sandbox: self.flags.sandbox.clone(), ..<_>::default() };
        let params = ThreadResumeParams { overrides, continue_turn: Some(false), ..threads::following(thread_id) };
        match (client.request(params).await?.sandbox, &self.flags.sandbox) {
            (SandboxPolicy::ReadOnly { .. }, None) => Err(CommandError::Usage(
                "the thread is read-only, so no variant could change a file: \
                 `-s workspace-write` changes that for the thread too, and `-s read-only` goes ahead"
                    .into(),
            )),
            _ => Ok(thread_id),
        }
    }
}
