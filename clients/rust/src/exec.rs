//! `rookery exec`: one turn in a new thread.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use rookery_protocol::{AskForApproval, SandboxMode, SessionSource, ThreadOverrides, ThreadStartParams};

use crate::{
    Client, CommandError,
    flags::{folder, sandbox_modes},
    prompt::{self, PromptError},
    turn::{self, Work},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What the agent is to do. What is piped to stdin is added
    prompt: Option<String>,
    /// The model, in place of the configured one
    #[arg(short, long)]
    model: Option<String>,
    /// The provider, in place of the configured one
    #[arg(long, value_name = "ID", alias = "local-provider")]
    provider: Option<String>,
    /// Use a local server: the one that `oss_provider` names, or else one that is running
    #[arg(long)]
    oss: bool,
    /// What commands and patches may touch. Nobody is asked for more
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes())]
    sandbox: Option<SandboxMode>,
    /// The folder to work in
    #[arg(short = 'C', long, value_name = "FOLDER")]
    cd: Option<PathBuf>,
    /// An image to show the model. May be repeated
    #[arg(short, long = "image", value_name = "FILE")]
    images: Vec<PathBuf>,
    /// Keep nothing of the thread
    #[arg(long)]
    ephemeral: bool,
}

/// `client` has not shaken hands yet. Relative paths in `args` start at `cwd`.
pub async fn run(args: Args, client: Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    let input = turn::input(prompt::read(args.prompt)?.ok_or(PromptError::Missing)?, &args.images, cwd);
    let overrides = ThreadOverrides {
        cwd: Some(folder(cwd, args.cd.as_deref())),
        model: args.model,
        model_provider: args.provider.or(args.oss.then(|| "oss".to_owned())),
        sandbox: args.sandbox,
        approval_policy: Some(AskForApproval::Never),
        ..<_>::default()
    };
    let (ephemeral, source) = (Some(args.ephemeral), Some(SessionSource::Exec));
    client.initialize("rookery_exec").await?;
    let opened = client.request(ThreadStartParams { overrides, ephemeral, source, ..<_>::default() }).await?;
    turn::run(&client, &opened, Work::New(input)).await
}
