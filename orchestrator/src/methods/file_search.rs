//! `fuzzyFileSearch`, and its sessions.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rookery_protocol::{
    Empty, FileMatch, FileSearchCompletedNotification, FileSearchParams, FileSearchResponse, FileSearchStartParams,
    FileSearchStopParams, FileSearchUpdateParams, FileSearchUpdatedNotification, Notification, rpc,
};
use rookery_tools::file_search::Root;

use super::{Call, Handled, blocking, short};

const MAX_SESSIONS: usize = 64;
const MAX_ROOTS: usize = 32;
const MAX_ROOT_BYTES: usize = 4096;
const MAX_QUERY_BYTES: usize = 1024;

/// One connection's searches. Each is wanted for as long as its [`Wish`] is held here.
#[derive(Default)]
pub struct FileSearches {
    by_token: Mutex<HashMap<String, Arc<Wish>>>,
    sessions: Mutex<HashMap<String, Arc<Wish>>>,
    /// One runs at a time, so that a burst of keystrokes costs two searches at most.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Wish {
    query: String,
    roots: Vec<Root>,
}

pub(super) async fn search(call: Call, params: FileSearchParams) -> Handled {
    let roots = call.roots(params.roots)?;
    // Nothing matches an empty query, so no folder is read for it.
    let roots = if params.query.trim().is_empty() { Vec::new() } else { roots };
    let wish = Arc::new(Wish { query: checked(params.query)?, roots });
    let (wanted, by_token) = (Arc::downgrade(&wish), &call.session.file_searches.by_token);
    let _own = match params.cancellation_token {
        Some(token) => by_token.lock().insert(token, wish).and(None),
        None => Some(wish),
    };
    let files = call.find(&wanted).await;
    by_token.lock().retain(|_, wish| Arc::as_ptr(wish) != wanted.as_ptr());
    call.answer(&FileSearchResponse { files: files? })
}

/// Reads the roots at once, so that the first query finds them known.
pub(super) async fn start(call: Call, FileSearchStartParams { session_id, roots }: FileSearchStartParams) -> Handled {
    let id = short("sessionId", Some(session_id))?.unwrap_or_default();
    let wish = Wish { query: String::new(), roots: call.roots(roots)? };
    let wanted = call.wish(id, wish)?;
    call.answer(&Empty {})?;
    call.find(&wanted).await.map(drop)
}

pub(super) async fn update(
    call: Call,
    FileSearchUpdateParams { session_id, query }: FileSearchUpdateParams,
) -> Handled {
    let roots = call.session.file_searches.sessions.lock().get(&session_id).map(|wish| wish.roots.clone());
    let unknown = || rpc::Error::invalid(format!("fuzzy file search session not found: {session_id:.100}"));
    let wanted =
        call.wish(session_id.clone(), Wish { query: checked(query.clone())?, roots: roots.ok_or_else(unknown)? })?;
    call.answer(&Empty {})?;
    let files = call.find(&wanted).await?;
    if wanted.strong_count() > 0 {
        let updated = FileSearchUpdatedNotification { session_id: session_id.clone(), query, files };
        call.peer.notify(&Notification::FileSearchUpdated(updated));
        call.peer.notify(&Notification::FileSearchCompleted(FileSearchCompletedNotification { session_id }));
    }
    Ok(())
}

pub(super) async fn stop(call: Call, FileSearchStopParams { session_id }: FileSearchStopParams) -> Handled {
    call.session.file_searches.sessions.lock().remove(&session_id);
    call.answer(&Empty {})
}

impl Call {
    fn roots(&self, names: Vec<String>) -> Result<Vec<Root>, rpc::Error> {
        if names.len() > MAX_ROOTS || names.iter().any(|name| name.len() > MAX_ROOT_BYTES) {
            return Err(rpc::Error::invalid(format!(
                "`roots` takes up to {MAX_ROOTS} paths of {MAX_ROOT_BYTES} bytes"
            )));
        }
        Ok(names.into_iter().map(|name| Root { path: self.session.resolve(name.as_ref()), name }).collect())
    }

    /// Takes the place of the session's earlier wish.
    fn wish(&self, session: String, wish: Wish) -> Result<Weak<Wish>, rpc::Error> {
        let mut sessions = self.session.file_searches.sessions.lock();
        if sessions.len() == MAX_SESSIONS && !sessions.contains_key(&session) {
            return Err(rpc::Error::invalid(format!("a connection may have {MAX_SESSIONS} search sessions at most")));
        }
        Ok(Arc::downgrade(sessions.entry(session).insert_entry(Arc::new(wish)).get()))
    }

    /// Finds nothing if the search is no longer wanted when its turn comes.
    async fn find(&self, wanted: &Weak<Wish>) -> Result<Vec<FileMatch>, rpc::Error> {
        let _turn = self.session.file_searches.turn.lock().await;
        let Some(Wish { query, roots }) = wanted.upgrade().map(|wish| Wish::clone(&wish)) else {
            return Ok(Vec::new());
        };
        let session = self.session.clone();
        let search = move || {
            let environment = session.config(None).ok().map(|config| config.environment());
            session.host.agents.tools().finder.search(&query, &roots, environment.as_deref())
        };
        blocking(search).await
    }
}

fn checked(query: String) -> Result<String, rpc::Error> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(rpc::Error::invalid(format!("`query` may have {MAX_QUERY_BYTES} bytes at most")));
    }
    Ok(query)
}
