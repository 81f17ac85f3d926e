//! `rookery threads fork` and `rewind`: going on from an earlier turn.

use rookery_protocol::{
    ForkWorkspace, ItemsView, ThreadForkParams, ThreadId, ThreadRevertParams, ThreadSetNameParams,
    ThreadUndoRestoreParams,
};

use super::catalog::{self, find_turn};
use crate::{
    Client, CommandError,
    layout::changed_files,
    terminal::{show, tell},
    units::count,
};

#[derive(Debug, clap::Args)]
pub struct ForkArgs {
    /// The thread's id, or a unique start of it
    id: String,
    /// Give the fork a folder of its own, with the files as they were at that point
    #[arg(long)]
    isolated: bool,
    /// The last turn that the fork has
    #[arg(long, value_name = "TURN", conflicts_with = "before")]
    at: Option<String>,
    /// The first turn that the fork lacks
    #[arg(long, value_name = "TURN")]
    before: Option<String>,
    /// What lists call the fork
    #[arg(long)]
    name: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct RewindArgs {
    /// The thread's id, or a unique start of it
    id: String,
    /// The first turn to drop [default: the last]
    #[arg(long, value_name = "TURN")]
    before: Option<String>,
    /// Also undo what those turns did to files. Your own changes since are kept
    #[arg(long)]
    files: bool,
    /// Put back the files that the last --files changed. The turns stay dropped
    #[arg(long, conflicts_with_all = ["before", "files"])]
    undo: bool,
}

pub async fn fork(args: ForkArgs, client: &Client) -> Result<(), CommandError> {
    let thread_id = catalog::find(client, &args.id).await?;
    let turns = catalog::turns(client, thread_id, ItemsView::Summary).await?;
    let turn = |wanted: Option<String>| wanted.map(|wanted| find_turn(&turns, &wanted)).transpose();
    let params = ThreadForkParams {
        defer_goal_continuation: None,
        thread_id,
        overrides: <_>::default(),
        last_turn_id: turn(args.at)?,
        before_turn_id: turn(args.before)?,
        exclude_turns: Some(true),
        ephemeral: None,
        thread_source: None,
        idempotency_key: None,
        workspace: args.isolated.then_some(ForkWorkspace::Isolated),
    };
    let fork = client.request(params).await?;
    show(&fork.thread.id.to_string())?;
    tell(&format!("the fork works in {}", fork.cwd.display()));
    if let Some(name) = args.name {
        client.request(ThreadSetNameParams { thread_id: fork.thread.id, name }).await?;
    }
    Ok(())
}

pub async fn rewind(args: RewindArgs, client: &Client) -> Result<(), CommandError> {
    let thread_id = catalog::find(client, &args.id).await?;
    if args.undo {
        return undo(client, thread_id).await;
    }
    let turns = catalog::turns(client, thread_id, ItemsView::Summary).await?;
    let before_turn_id = match args.before {
        Some(wanted) => find_turn(&turns, &wanted)?,
        None => turns.last().ok_or_else(|| CommandError::Usage("the thread has no turn to drop".into()))?.id,
    };
    let params = ThreadRevertParams { thread_id, before_turn_id, restore_files: Some(args.files) };
    let files = match client.request(params).await?.files.unwrap_or_default().as_slice() {
        [] => "changed no file".into(),
        files => {
            let undo = format!("This puts them back:\n  rookery threads rewind {thread_id} --undo");
            format!("restored {}\n{undo}", changed_files(files))
        }
    };
    let dropped = turns.iter().skip_while(|turn| turn.id != before_turn_id).count();
    Ok(show(&format!("dropped {}, and {files}", count(dropped as u64, "turn")))?)
}

async fn undo(client: &Client, thread_id: ThreadId) -> Result<(), CommandError> {
    let files = client.request(ThreadUndoRestoreParams { thread_id }).await?.files;
    Ok(show(&format!("put back {}", changed_files(&files)))?)
}
