//! `rookery exec`: one turn for a script, with nobody to ask.

mod args;
mod events;
mod settings;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

pub use args::Args;
use args::{Command, Options};
use events::Events;
use rookery_protocol::{
    ForkWorkspace, SessionSource, ThreadDeleteParams, ThreadForkParams, ThreadId, ThreadOpenResponse, ThreadOverrides,
    ThreadStartParams,
};
use serde_json::Value;

use crate::{
    Client, CommandError,
    flags::folder,
    listener::Listener,
    prompt::{self, PromptError},
    terminal::print_line,
    threads::{catalog, resume},
    turn::{self, End, Screen, Work},
};

/// `client` has not shaken hands yet. Relative paths in `args` start at `cwd`.
pub async fn run(args: Args, client: Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    let Args { prompt, images, add_dir, options, command } = args;
    if let (Some(prompt), Some(_)) = (&prompt, &command) {
        return Err(usage(format!("the prompt {prompt:?} belongs after the subcommand")));
    }
    if options.worktree && options.ephemeral {
        return Err(usage("--ephemeral would lose the files of --worktree: give only one of them"));
    }
    if let Some(file) = options.output_last_message.as_ref().map(|file| cwd.join(file))
        && (file.is_dir() || !file.parent().is_some_and(Path::is_dir))
    {
        return Err(usage(format!(
            "cannot write the answer to {}: name a file in a folder that exists",
            file.display()
        )));
    }
    let output_schema = options.output_schema.as_ref().map(|file| read_schema(&cwd.join(file))).transpose()?;
    let work = |prompt, more_images: Vec<PathBuf>| -> Result<_, CommandError> {
        let images: Vec<_> = images.files.iter().chain(&more_images).flat_map(|it| listed_files(it, cwd)).collect();
        match prompt::read(prompt)? {
            None if !images.is_empty() || output_schema.is_some() => Err(PromptError::Missing.into()),
            None => Ok(None),
            Some(text) => Ok(Some(Work::New(turn::input(text, &images, cwd), output_schema.clone()))),
        }
    };
    client.initialize("rookery_exec").await?;
    let named = settings::named(&client, &options, &add_dir, cwd).await?;

    let (opened, work) = match command {
        None => {
            let work = work(prompt, Vec::new())?.ok_or(PromptError::Missing)?;
            (start(&client, named, &options).await?, work)
        }
        Some(Command::Review { subject, title, .. }) => {
            if output_schema.is_some() || !images.files.is_empty() {
                return Err(usage("a review takes neither --output-schema nor --image"));
            }
            let target = subject.target(title)?;
            (start(&client, named, &options).await?, Work::Review(target))
        }
        Some(Command::Resume { thread, prompt, last, all, images, .. }) => {
            let (thread_id, prompt) = match thread {
                Some(thread) if !last => (catalog::find_by_id_or_name(&client, &thread).await?, prompt),
                prompt => {
                    let within = (!all).then(|| folder(cwd, options.cd.as_deref()));
                    (catalog::last_used(&client, within).await?, prompt)
                }
            };
            let work = work(prompt, images.files)?;
            if options.ephemeral || options.worktree {
                let work = work.ok_or(PromptError::Missing)?;
                (fork(&client, thread_id, named, &options).await?, work)
            } else {
                resume::open(&client, thread_id, named, work).await?
            }
        }
        Some(Command::Fork { thread, prompt, images, .. }) => {
            let (parent, work) = (catalog::find_by_id_or_name(&client, &thread).await?, work(prompt, images.files)?);
            let opened = fork(&client, parent, named, &options).await?;
            match work {
                Some(work) => (opened, work),
                None if options.json => return Ok(Events::begin(&opened).map(|_| ExitCode::SUCCESS)?),
                None => return Ok(print_line(&opened.thread.id.to_string()).map(|()| ExitCode::SUCCESS)?),
            }
        }
    };

    let end = report(&client, &opened, work, options.json).await?;
    if let (End::Answered(answer), Some(file)) = (&end, options.output_last_message) {
        let written = fs::write(cwd.join(&file), answer.as_deref().unwrap_or_default());
        written.map_err(|cause| usage(format!("cannot write the answer to {}: {cause}", file.display())))?;
    }
    Ok(end.code())
}

async fn report(client: &Client, opened: &ThreadOpenResponse, work: Work, json: bool) -> Result<End, CommandError> {
    let listener = Listener::unattended(client);
    if !json {
        return Screen::new(opened).present(client, listener, work).await;
    }
    let mut events = Events::begin(opened)?;
    let end = turn::see_through(client, listener, opened, work, &mut events).await;
    let failure = match &end {
        Ok(End::Answered(_)) => None,
        Ok(End::Stopped(_)) => Some("the turn was interrupted by a signal".to_owned()),
        Err(CommandError::Failed(reason)) => Some(reason.clone()),
        Err(error) => Some(error.to_string()),
    };
    let printed = events.end(failure.as_deref());
    end.and_then(|end| Ok(printed.map(|()| end)?))
}

async fn start(client: &Client, named: ThreadOverrides, options: &Options) -> Result<ThreadOpenResponse, CommandError> {
    let params = ThreadStartParams {
        overrides: settings::for_new_thread(named.clone()),
        ephemeral: Some(options.ephemeral),
        thread_source: options.thread_source.clone(),
        source: Some(SessionSource::Exec),
        ..<_>::default()
    };
    let opened = client.request(params).await?;
    if !options.worktree {
        return Ok(opened);
    }
    // Only a fork can have a folder of its own.
    let forked = fork(client, opened.thread.id, named, options).await;
    client.request(ThreadDeleteParams { thread_id: opened.thread.id }).await?;
    forked
}

async fn fork(
    client: &Client,
    thread_id: ThreadId,
    overrides: ThreadOverrides,
    options: &Options,
) -> Result<ThreadOpenResponse, CommandError> {
    let params = ThreadForkParams {
        thread_id,
        overrides,
        last_turn_id: None,
        before_turn_id: None,
        exclude_turns: Some(true),
        ephemeral: Some(options.ephemeral),
        thread_source: options.thread_source.clone(),
        idempotency_key: None,
        defer_goal_continuation: None,
        workspace: options.worktree.then_some(ForkWorkspace::Isolated),
    };
    Ok(client.request(params).await?)
}

/// Commas part the names, unless they are in the name of a file.
fn listed_files(argument: &Path, cwd: &Path) -> Vec<PathBuf> {
    match argument.to_str() {
        Some(list) if !cwd.join(argument).exists() => list.split(',').map(PathBuf::from).collect(),
        _ => vec![argument.to_owned()],
    }
}

fn read_schema(file: &Path) -> Result<Value, CommandError> {
    let cannot = |cause: String| usage(format!("cannot use the output schema {}: {cause}", file.display()));
    let text = fs::read_to_string(file).map_err(|cause| cannot(cause.to_string()))?;
    let schema = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    schema.map(Value::Object).map_err(|cause| cannot(cause.to_string()))
}

fn usage(message: impl Into<String>) -> CommandError {
    CommandError::Usage(message.into())
}
