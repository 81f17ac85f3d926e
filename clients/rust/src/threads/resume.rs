//! `rookery threads resume`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use rookery_protocol::{SandboxMode, ThreadId, ThreadOpenResponse, ThreadOverrides, ThreadResumeParams, TurnStatus};

use super::catalog;
use crate::{
    Client, CommandError,
    flags::sandbox_modes,
    listener::Listener,
    prompt,
    turn::{self, Screen, Work},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The thread's id, or a unique start of it
    id: String,
    /// What the agent is to do next. What is piped to stdin is added
    prompt: Option<String>,
    /// The thread's model from now on
    #[arg(short, long)]
    model: Option<String>,
    /// What the thread's commands and patches may touch from now on
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes())]
    sandbox: Option<SandboxMode>,
    /// An image to show the model. May be repeated
    #[arg(short, long = "image", value_name = "FILE", requires = "prompt")]
    images: Vec<PathBuf>,
}

/// Follows a thread, continues what is parked in it, and changes none of its settings.
pub fn following(thread_id: ThreadId) -> ThreadResumeParams {
    ThreadResumeParams {
        thread_id,
        overrides: <_>::default(),
        exclude_turns: Some(true),
        initial_turns_page: None,
        after_seq: None,
        continue_turn: None,
    }
}

pub async fn run(args: Args, client: &Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    let thread_id = catalog::find(client, &args.id).await?;
    let overrides = ThreadOverrides { model: args.model, sandbox: args.sandbox, ..<_>::default() };
    let work = prompt::read(args.prompt)?.map(|prompt| Work::New(turn::input(prompt, &args.images, cwd), None));
    let (opened, work) = open(client, thread_id, overrides, work).await?;
    Ok(Screen::new(&opened).present(client, Listener::new(client), work).await?.code())
}

/// Resumes the thread. Without new work, the work is its unfinished turn.
pub async fn open(
    client: &Client,
    thread_id: ThreadId,
    overrides: ThreadOverrides,
    work: Option<Work>,
) -> Result<(ThreadOpenResponse, Work), CommandError> {
    let mut params = ThreadResumeParams { overrides, ..following(thread_id) };
    let work = if let Some(work) = work {
        // The prompt itself continues a parked turn, which so cannot end without having seen it.
        params.continue_turn = Some(false);
        work
    } else {
        // From this cursor on, the turn's end cannot be missed.
        params.after_seq = catalog::read(client, thread_id).await?.seq;
        let unfinished =
            catalog::last_turn(client, thread_id).await?.filter(|turn| turn.status == TurnStatus::InProgress);
        let idle = || CommandError::Usage("the thread has no unfinished turn: give a prompt to start one".into());
        Work::Unfinished(unfinished.ok_or_else(idle)?.id)
    };
    Ok((client.request(params).await?, work))
}
