//! `rookery threads`: finding threads, and going on from them.

pub(crate) mod catalog;
mod change;
mod list;
pub(crate) mod resume;
mod search;
mod show;
mod tree;

use std::{path::Path, process::ExitCode};

use rookery_protocol::{ThreadArchiveParams, ThreadDeleteParams, ThreadUnarchiveParams};

pub use self::{
    catalog::{find, full_title, is_parked, listing, title},
    resume::following,
};
use crate::{Client, CommandError, terminal::show};

#[derive(Debug, clap::Args)]
#[command(after_help = "Any unique start of an id will do. A TURN is a number from `show`, or an id.")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List threads, the last used first. This is the default
    List(list::Args),
    /// Find the threads whose messages have a text
    Search(search::Args),
    /// Show a thread's turns
    Show(show::Args),
    /// Draw which threads are forks and sub-agents of which
    Tree(tree::Args),
    /// Continue a parked turn, or send a prompt
    Resume(resume::Args),
    /// Make a new thread from a thread's history, and print its id
    Fork(change::ForkArgs),
    /// Drop a thread's last turns
    Rewind(change::RewindArgs),
    /// Take a thread out of the lists
    Archive {
        /// The thread's id, or a unique start of it
        id: String,
    },
    /// Put an archived thread back
    Unarchive {
        /// The thread's id, or a unique start of it
        id: String,
    },
    /// Delete a thread for good, and the folder of an isolated fork with it
    Delete {
        /// The thread's id, or a unique start of it
        id: String,
    },
}

/// `client` has not shaken hands yet. Relative paths in `args` start at `cwd`.
pub async fn run(args: Args, client: Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    let client = &client;
    client.initialize("rookery_threads").await?;
    match args.command.unwrap_or(Command::List(list::Args::default())) {
        Command::List(args) => list::run(args, client, cwd).await?,
        Command::Search(args) => search::run(args, client).await?,
        Command::Show(args) => show::run(args, client).await?,
        Command::Tree(args) => tree::run(args, client).await?,
        Command::Resume(args) => return resume::run(args, client, cwd).await,
        Command::Fork(args) => change::fork(args, client).await?,
        Command::Rewind(args) => change::rewind(args, client).await?,
        Command::Archive { id } => {
            let thread_id = find(client, &id).await?;
            client.request(ThreadArchiveParams { thread_id }).await?;
            show(&format!("archived {thread_id}"))?;
        }
        Command::Unarchive { id } => {
            let thread_id = find(client, &id).await?;
            client.request(ThreadUnarchiveParams { thread_id }).await?;
            show(&format!("unarchived {thread_id}"))?;
        }
        Command::Delete { id } => {
            let thread_id = find(client, &id).await?;
            client.request(ThreadDeleteParams { thread_id }).await?;
            show(&format!("deleted {thread_id}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
