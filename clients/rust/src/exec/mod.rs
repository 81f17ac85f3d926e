//! `rookery exec`: one turn for a script, with nobody to ask.

mod args;
mod events;
mod images;
mod settings;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

pub use args::{Args, Setup};
use args::{Command, Options};
use events::Events;
pub use images::flag_each_image;
use images::{embed, listed_files};
use rookery_protocol::{
    ForkWorkspace, SessionSource, ThreadDeleteParams, ThreadForkParams, ThreadId, ThreadOpenResponse, ThreadOverrides,
    ThreadStartParams,
};
use serde_json::{Map, Value};

use crate::{
    Client, CommandError,
    dial::Place,
    listener::Listener,
    prompt::{self, PromptError},
    terminal::print_line,
    threads::{catalog, resume},
    turn::{self, End, Screen, Work},
};

pub const CLIENT_NAME: &str = "rookery_exec";

/// What `exec` is told beside its own arguments.
pub struct Surroundings {
    /// Where the paths of this machine's files start.
    pub cwd: PathBuf,
    /// Where the agent works.
    pub place: Place,
    /// The values of the `-c` flags.
    pub flags: Map<String, Value>,
}

/// `client` has shaken hands, and there is no [objection](Args::objection) to `args`.
pub async fn run(args: Args, client: Client, around: Surroundings) -> Result<ExitCode, CommandError> {
    let Args { prompt, images, add_dir, options, command, .. } = args;
    let Surroundings { cwd, place, flags } = &around;
    if let (Some(prompt), Some(_)) = (&prompt, &command) {
        return Err(usage(format!("the prompt {prompt:?} belongs after the subcommand")));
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
            Some(text) => {
                let mut input = turn::input(text, &images, cwd);
                if let Place::Remote { .. } = place {
                    embed(&mut input)?;
                }
                Ok(Some(Work::New(input, output_schema.clone())))
            }
        }
    };
    let named = settings::named(&options, &add_dir, flags, place)?;

    let (opened, work) = match command {
        None => {
            let work = work(prompt, Vec::new())?.ok_or(PromptError::Missing)?;
            (start(&client, named, &options, place).await?, work)
        }
        Some(Command::Review { subject, title, .. }) => {
            if output_schema.is_some() || !images.files.is_empty() {
                return Err(usage("a review takes neither --output-schema nor --image"));
            }
            let target = subject.target(title)?;
            (start(&client, named, &options, place).await?, Work::Review(target))
        }
        Some(Command::Resume { thread, prompt, last, all, images, .. }) => {
            let (thread_id, prompt) = match thread {
                Some(thread) if !last => (catalog::find_by_id_or_name(&client, &thread).await?, prompt),
                prompt => {
                    let within = (!all).then(|| settings::folder_in(place, options.cd.as_deref()));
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

    let end = report(&client, &opened, work, options.json, place).await?;
    if let (End::Answered(answer), Some(file)) = (&end, options.output_last_message) {
        let written = fs::write(cwd.join(&file), answer.as_deref().unwrap_or_default());
        written.map_err(|cause| usage(format!("cannot write the answer to {}: {cause}", file.display())))?;
    }
    Ok(end.code())
}

async fn report(
    client: &Client,
    opened: &ThreadOpenResponse,
    work: Work,
    json: bool,
    place: &Place,
) -> Result<End, CommandError> {
    let explained = |error| match (error, place) {
        (CommandError::HostGone { .. }, Place::Remote { url }) => {
            let url = shlex::try_quote(url).unwrap_or_default();
            CommandError::ServerGone { command: format!("rookery exec --remote {url} resume {}", opened.thread.id) }
        }
        (error, _) => error,
    };
    let listener = Listener::unattended(client);
    if !json {
        return Screen::new(opened).present(client, listener, work).await.map_err(explained);
    }
    let mut events = Events::begin(opened)?;
    let end = turn::see_through(client, listener, opened, work, &mut events).await.map_err(explained);
    let failure = match &end {
        Ok(End::Answered(_)) => None,
        Ok(End::Stopped(_)) => Some("the turn was interrupted by a signal".to_owned()),
        Err(CommandError::Failed(reason)) => Some(reason.clone()),
        Err(error) => Some(error.to_string()),
    };
    let printed = events.end(failure.as_deref());
    end.and_then(|end| Ok(printed.map(|()| end)?))
}

async fn start(
    client: &Client,
    named: ThreadOverrides,
    options: &Options,
    place: &Place,
) -> Result<ThreadOpenResponse, CommandError> {
    let params = ThreadStartParams {
        overrides: settings::for_new_thread(named.clone(), place),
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

fn read_schema(file: &Path) -> Result<Value, CommandError> {
    let cannot = |cause: String| usage(format!("cannot use the output schema {}: {cause}", file.display()));
    let text = fs::read_to_string(file).map_err(|cause| cannot(cause.to_string()))?;
    let schema = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    schema.map(Value::Object).map_err(|cause| cannot(cause.to_string()))
}

fn usage(message: impl Into<String>) -> CommandError {
    CommandError::Usage(message.into())
}
