//! `rookery threads list`.

use std::path::{Path, PathBuf};

use rookery_protocol::{CwdFilter, ThreadListParams, ThreadSortKey};

use super::catalog;
use crate::{
    Client, CommandError,
    flags::folder,
    ids::PAGE_SIZE,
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
    let mut params = ThreadListParams {
        search_term: args.search,
        cwd: args.cd.map(|cd| CwdFilter::One(folder(cwd, Some(&cd)))),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        ..catalog::listing(args.archived)
    };
    let (wanted, mut listed) = (args.limit.unwrap_or(DEFAULT_LIMIT), Vec::new());
    while listed.len() < wanted {
        params.limit = Some((wanted - listed.len()).min(PAGE_SIZE as usize) as u32);
        let page = client.request(params.clone()).await?;
        listed.extend(page.data);
        params.cursor = page.next_cursor;
        if params.cursor.is_none() {
            break;
        }
    }
    if args.json {
        show_json(&listed)?;
    } else if listed.is_empty() {
        tell("no threads");
    } else {
        let ids = catalog::ids_around(client, listed.iter().map(|thread| thread.id).collect()).await?;
        let mut rows = Vec::new();
        for thread in &listed {
            // One damaged thread must not hide the others.
            let last_turn = catalog::last_turn(client, thread.id).await;
            let state = last_turn.map_or("unreadable", |turn| catalog::state(thread, turn.as_ref()));
            let (id, folder) = (ids.short(thread.id), thread.cwd.display().to_string());
            rows.push([id, age(thread.updated_at), state.into(), catalog::title(thread), folder]);
        }
        show(&table(["ID", "UPDATED", "STATE", "TITLE", "FOLDER"], rows))?;
    }
    if params.cursor.is_some() {
        tell("there are older threads too: raise -n to see them");
    }
    Ok(())
}
