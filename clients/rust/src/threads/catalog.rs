//! Looking threads and their turns up.

use std::path::PathBuf;

use rookery_protocol::{
    ActiveFlag, CwdFilter, ItemBody, ItemsView, SortDirection, Thread, ThreadId, ThreadListParams, ThreadLookUpParams,
    ThreadReadParams, ThreadSortKey, ThreadStatus, ThreadTurnsListParams, Turn, TurnId, TurnStatus, TurnsPageOptions,
    UserInput,
};

use crate::{
    Client, ClientError, CommandError,
    ids::{Ids, NAMED_CANDIDATES, PAGE_SIZE, all_pages},
    layout::fitted,
};

const TITLE_COLUMNS: usize = 60;
const LAST_ID: &str = "ffffffff-ffff-ffff-ffff-ffffffffffff";

/// Every thread that has a message or a name.
pub struct Catalog {
    pub current: Vec<Thread>,
    pub archived: Vec<Thread>,
    pub ids: Ids,
}

impl Catalog {
    pub async fn read(client: &Client) -> Result<Self, ClientError> {
        let all = |archived| all_pages(client, move |cursor| ThreadListParams { cursor, ..listing(archived) });
        let (current, archived) = tokio::try_join!(all(false), all(true))?;
        let ids = ids_of(current.iter().chain(&archived));
        Ok(Self { current, archived, ids })
    }
}

fn ids_of<'a>(threads: impl IntoIterator<Item = &'a Thread>) -> Ids {
    Ids::new("thread", threads.into_iter().map(|thread| (thread.id, full_title(thread))))
}

/// Enough of the store's ids to shorten these.
pub async fn ids_around(client: &Client, threads: Vec<ThreadId>) -> Result<Ids, ClientError> {
    let mut neighbours = Vec::new();
    for some in threads.chunks(PAGE_SIZE as usize) {
        // Each thread is the first from its own place, in both directions.
        let params = ThreadLookUpParams { around: some.into(), count: Some(2), ..<_>::default() };
        neighbours.extend(client.request(params).await?.neighbours);
    }
    Ok(ids_of(&neighbours))
}

/// Asks for threads of every kind.
pub fn listing(archived: bool) -> ThreadListParams {
    let source_kinds = Some(["vscode", "exec", "subAgent"].map(str::to_owned).into());
    ThreadListParams { archived: Some(archived), source_kinds, limit: Some(PAGE_SIZE), ..<_>::default() }
}

/// A whole id needs no search, and may name a thread that is in no list.
pub async fn find(client: &Client, prefix: &str) -> Result<ThreadId, CommandError> {
    look_up(client, prefix, None).await
}

/// Of several threads with the name, takes the one that was last used.
pub async fn find_by_id_or_name(client: &Client, wanted: &str) -> Result<ThreadId, CommandError> {
    look_up(client, wanted, Some(wanted.to_owned())).await
}

async fn look_up(client: &Client, prefix: &str, name: Option<String>) -> Result<ThreadId, CommandError> {
    if let Ok(id) = prefix.parse() {
        return Ok(id);
    }
    let last_with_prefix = LAST_ID.get(prefix.len()..).and_then(|rest| format!("{prefix}{rest}").parse().ok());
    let count = Some(NAMED_CANDIDATES as u32 + 1);
    let found = client.request(ThreadLookUpParams { name, around: Vec::from_iter(last_with_prefix), count }).await?;
    found.named.map_or_else(|| ids_of(&found.neighbours).find(prefix), |thread| Ok(thread.id))
}

/// Leaves sub-agents out.
pub async fn last_used(client: &Client, folder: Option<PathBuf>) -> Result<ThreadId, CommandError> {
    let none = match &folder {
        Some(folder) => format!("no thread has worked in {}: --all looks in every folder", folder.display()),
        None => "there is no thread yet".to_owned(),
    };
    let params = ThreadListParams {
        cwd: folder.map(CwdFilter::One),
        source_kinds: Some(["vscode", "exec"].map(str::to_owned).into()),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        limit: Some(1),
        ..<_>::default()
    };
    client.request(params).await?.data.first().map(|thread| thread.id).ok_or(CommandError::Usage(none))
}

pub async fn read(client: &Client, thread_id: ThreadId) -> Result<Thread, ClientError> {
    Ok(client.request(ThreadReadParams { thread_id, include_turns: None }).await?.thread)
}

pub fn title(thread: &Thread) -> String {
    fitted(full_title(thread), TITLE_COLUMNS)
}

pub fn full_title(thread: &Thread) -> &str {
    thread.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(&thread.preview)
}

/// Oldest first.
pub async fn turns(client: &Client, thread_id: ThreadId, view: ItemsView) -> Result<Vec<Turn>, ClientError> {
    let options = TurnsPageOptions { limit: None, sort_direction: Some(SortDirection::Asc), items_view: Some(view) };
    all_pages(client, |cursor| ThreadTurnsListParams { thread_id, cursor, options: options.clone() }).await
}

pub async fn last_turn(client: &Client, thread_id: ThreadId) -> Result<Option<Turn>, ClientError> {
    let options = TurnsPageOptions { limit: Some(1), sort_direction: None, items_view: Some(ItemsView::NotLoaded) };
    Ok(client.request(ThreadTurnsListParams { thread_id, cursor: None, options }).await?.data.pop())
}

/// The turn with this number, counted from 1, or with an id that starts so. Ids start with a zero, and numbers do not.
pub fn find_turn(turns: &[Turn], wanted: &str) -> Result<TurnId, CommandError> {
    match wanted.parse::<usize>() {
        Ok(number) if wanted == "0" || !wanted.starts_with('0') => {
            let turn = number.checked_sub(1).and_then(|position| turns.get(position));
            let unknown = || format!("there is no turn {number}: the thread has {}, counted from 1", turns.len());
            turn.map(|turn| turn.id).ok_or_else(|| CommandError::Usage(unknown()))
        }
        _ => Ids::new("turn", turns.iter().map(|turn| (turn.id, prompt_of(turn)))).find(wanted),
    }
}

fn prompt_of(turn: &Turn) -> &str {
    if let Some(ItemBody::UserMessage { content, .. }) = turn.items.first().map(|item| &item.body)
        && let Some(UserInput::Text { text, .. }) = content.first()
    {
        return text;
    }
    ""
}

/// One word for what a thread is doing, or for how its last turn ended if that was badly.
pub fn state(thread: &Thread, last_turn: Option<&Turn>) -> &'static str {
    match (&thread.status, last_turn.map(|turn| turn.status)) {
        (ThreadStatus::SystemError, _) => "quarantined",
        (ThreadStatus::Active { active_flags }, _) if active_flags.contains(&ActiveFlag::WaitingOnApproval) => "asking",
        (ThreadStatus::Active { .. }, _) => "running",
        (_, Some(TurnStatus::InProgress)) => "parked",
        (_, Some(TurnStatus::Failed)) => "failed",
        (_, Some(TurnStatus::Interrupted)) => "interrupted",
        (_, Some(TurnStatus::Completed) | None) => "idle",
    }
}

/// Whether the thread has an unfinished turn that nothing works on.
pub async fn is_parked(client: &Client, thread_id: ThreadId) -> Result<bool, ClientError> {
    // In this order, a turn that ends in between does not look parked.
    let is_active = matches!(read(client, thread_id).await?.status, ThreadStatus::Active { .. });
    Ok(!is_active && last_turn(client, thread_id).await?.is_some_and(|turn| turn.status == TurnStatus::InProgress))
}
