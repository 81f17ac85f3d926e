//! `rookery threads search`.

use rookery_protocol::{SearchParams, ThreadSortKey};

use super::catalog;
use crate::{
    Client, CommandError,
    layout::{one_line, table},
    terminal::{show, show_json, tell},
    units::age,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What a message of yours or of the agent's has in it, in any case
    text: String,
    /// Search the archived threads instead
    #[arg(long)]
    archived: bool,
    /// How many threads to find
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Print the threads and snippets as a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<(), CommandError> {
    let params = SearchParams {
        search_term: args.text,
        limit: Some(args.limit),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        archived: Some(args.archived),
        source_kinds: catalog::listing(args.archived).source_kinds,
        ..<_>::default()
    };
    let found = client.request(params).await?;
    if args.json {
        show_json(&found.data)?;
    } else if found.data.is_empty() {
        tell("no thread has that text");
    } else {
        let ids = catalog::ids_around(client, found.data.iter().map(|it| it.thread.id).collect()).await?;
        let rows = found.data.iter().map(|it| {
            [ids.short(it.thread.id), age(it.thread.updated_at), catalog::title(&it.thread), one_line(&it.snippet)]
        });
        show(&table(["ID", "UPDATED", "TITLE", "MATCH"], rows))?;
    }
    if found.next_cursor.is_some() {
        tell("older threads have it too: raise -n to see them");
    }
    Ok(())
}
