//! `rookery threads list`.

use std::path::{Path, PathBuf};

use rookery_protocol::{CwdFilter, ThreadListParams, ThreadSortKey};

use super::catalog::{self, Catalog};
use crate::{
    Client, CommandError,
    flags::folder,
    ids::all_pages,
    layout::table,
    terminal::{show, show_json, tell},
    units::age,
};

const DEFAULT_LIMIT: usize = 20;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Only threads whose name or first message has this text
    search: Option<String>,
    /// List the archived threads instead
    #[arg(long)]
    archived: bool,
    /// Only threads that work in this folder
    #[arg(short = 'C', long, value_name = "FOLDER")]
    cd: Option<PathBuf>,
    /// How many to list [default: 20]
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print the threads as a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client, cwd: &Path) -> Result<(), CommandError> {
    let params = ThreadListParams {
        search_term: args.search,
        cwd: args.cd.map(|cd| CwdFilter::One(folder(cwd, Some(&cd)))),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        ..catalog::listing(args.archived)
    };
    let found = all_pages(client, |cursor| ThreadListParams { cursor, ..params.clone() }).await?;
    let (listed, left_out) = found.split_at(found.len().min(args.limit.unwrap_or(DEFAULT_LIMIT)));
    if args.json {
        show_json(&listed)?;
    } else if listed.is_empty() {
        tell("no threads");
    } else {
        let ids = Catalog::read(client).await?.ids;
        let mut rows = Vec::new();
        for thread in listed {
            // One damaged thread must not hide the others.
            let last_turn = catalog::last_turn(client, thread.id).await;
            let state = last_turn.map_or("unreadable", |turn| catalog::state(thread, turn.as_ref()));
            let (id, folder) = (ids.short(thread.id), thread.cwd.display().to_string());
            rows.push([id, age(thread.updated_at), state.into(), catalog::title(thread), folder]);
        }
        show(&table(["ID", "UPDATED", "STATE", "TITLE", "FOLDER"], rows))?;
    }
    if !left_out.is_empty() {
        tell(&format!("{} more: `rookery threads list -n {}` has all", left_out.len(), found.len()));
    }
    Ok(())
}
