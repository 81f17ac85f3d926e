//! `rookery threads show`.

use std::path::Path;

use rookery_protocol::{ItemBody, ItemsView, Thread, Turn, TurnStatus, UserInput};

use super::catalog;
use crate::{
    Client, CommandError,
    layout::facts,
    progress,
    terminal::{show, show_json},
    units::{age, duration},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The thread's id, or a unique start of it
    id: String,
    /// Print the thread with its turns as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<(), CommandError> {
    let id = catalog::find(client, &args.id).await?;
    let thread = catalog::read(client, id).await?;
    let thread = Thread { turns: catalog::turns(client, id, ItemsView::Full).await?, ..thread };
    if args.json {
        return Ok(show_json(&thread)?);
    }
    show(&facts([
        ("thread", id.to_string()),
        ("name", thread.name.clone().unwrap_or_default()),
        ("fork of", thread.forked_from_id.map(|parent| parent.to_string()).unwrap_or_default()),
        ("spawned by", thread.parent_thread_id.map(|parent| parent.to_string()).unwrap_or_default()),
        ("state", catalog::state(&thread, thread.turns.last()).into()),
        ("updated", age(thread.updated_at)),
        ("model", format!("{} ({})", thread.model, thread.model_provider)),
        ("folder", thread.cwd.display().to_string()),
    ]))?;
    for (turn, number) in thread.turns.iter().zip(1..) {
        show(&format!("\n── turn {number}: {} ──", ending(turn)))?;
        turn.items.iter().flat_map(|item| lines(&item.body, &thread.cwd)).try_for_each(|line| show(&line))?;
        turn.error.iter().try_for_each(|error| show(&format!("error: {}", error.message)))?;
    }
    Ok(())
}

fn ending(turn: &Turn) -> String {
    let status = match turn.status {
        TurnStatus::InProgress => "unfinished",
        TurnStatus::Completed => "completed",
        TurnStatus::Interrupted => "interrupted",
        TurnStatus::Failed => "failed",
    };
    turn.duration_ms.map_or_else(|| status.into(), |taken| format!("{status} after {}", duration(taken)))
}

fn lines(item: &ItemBody, cwd: &Path) -> Vec<String> {
    let ItemBody::UserMessage { content, .. } = item else {
        return progress::announcement(item).into_iter().chain(progress::outcome(item, cwd)).collect();
    };
    let parts = content.iter().map(|part| match part {
        UserInput::Text { text, .. } => text.to_string(),
        UserInput::Image { .. } => "[image]".into(),
        UserInput::LocalImage { path, .. } => format!("[image {}]", path.display()),
        UserInput::Skill { name, .. } | UserInput::Mention { name, .. } => format!("[{name}]"),
    });
    parts.collect::<Vec<_>>().join("\n").lines().map(|line| format!("> {line}")).collect()
}
