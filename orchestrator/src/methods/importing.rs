//! `import/codex`, and the import of a thread that a request names.

use std::{path::Path, sync::Arc};

use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_importer::{Error, Importer, Ledger, Shelf};
use rookery_protocol::{CodexImport, ImportCodexParams, ImportCodexResponse, ImportOutcome, ThreadStatus, rpc};

use super::{Call, Handled, blocking, overrides::warn};
use crate::connection::Session;

const THREADS_PER_REQUEST: usize = 200;
const MAX_PROBLEMS: usize = 100;

pub(super) async fn codex(call: Call, params: ImportCodexParams) -> Handled {
    let ImportCodexParams { home, thread_id, cursor, force } = params;
    let home = home.or_else(|| call.session.codex_home.clone()).map(|home| call.session.resolve(&home));
    let home = home.ok_or_else(|| rpc::Error::invalid("name Codex's home: neither CODEX_HOME nor HOME is set"))?;
    let (config, host) = (call.session.config(None)?, call.session.host.clone());
    let shelf = blocking(move || match home.is_dir() {
        true => Ok(host.shelves.of(&home)),
        false => Err(rpc::Error::invalid(format!("Codex's home {:.1000} is no folder", home.display().to_string()))),
    });
    let shelf = shelf.await??;
    let threads = match thread_id {
        Some(thread) => vec![thread],
        None => shelf.threads_after(cursor).take(THREADS_PER_REQUEST).collect(),
    };
    let mut data = Vec::new();
    for &thread_id in &threads {
        data.push(import(&call.session, &config, &shelf, thread_id, force).await?.unwrap_or_else(|error| {
            let outcome = if error.is_failure() { ImportOutcome::Failed } else { ImportOutcome::Skipped };
            CodexImport { thread_id, outcome, continued_as: None, notes: vec![error.to_string()] }
        }));
    }
    let is_first_of_all = cursor.or(thread_id).is_none();
    call.answer(&ImportCodexResponse {
        home: shelf.home.clone(),
        data,
        next_cursor: threads.get(THREADS_PER_REQUEST - 1).copied(),
        problems: shelf.problems.iter().take(if is_first_of_all { MAX_PROBLEMS } else { 0 }).cloned().collect(),
    })
}

/// Imports a thread that only Codex has, or brings an imported one up to date. Apps answer a failed resume by silently
/// starting afresh. If nobody has the thread, the request itself says so.
pub(super) async fn on_the_spot(session: &Arc<Session>, thread: ThreadId) -> Result<(), rpc::Error> {
    if session.host.agents.status(thread) != ThreadStatus::NotLoaded {
        return Ok(());
    }
    let (log, ledger) = (session.host.agents.log(thread), Ledger(session.host.home.imports()));
    let usual = [Some(session.host.home.0.clone()), session.codex_home.as_ref().map(|home| session.resolve(home))];
    let host = session.host.clone();
    let find = move || {
        // Damage is for the request itself to report.
        let (exists, source) = (log.exists().unwrap_or(true), ledger.source_of(thread));
        let homes = source.into_iter().chain(usual.into_iter().flatten().filter(|_| !exists));
        homes.map(|home| host.shelves.of(&home)).find(|shelf| shelf.has(thread)).map(|shelf| (shelf, exists))
    };
    let Some((shelf, exists)) = blocking(find).await? else { return Ok(()) };
    let notes = match import(session, &session.config(None)?, &shelf, thread, false).await? {
        Ok(CodexImport { outcome: ImportOutcome::Unchanged, .. }) => Vec::new(),
        Ok(CodexImport { continued_as, notes, .. }) => {
            continued_as.map(|id| format!("Codex's latest turns are in thread {id}")).into_iter().chain(notes).collect()
        }
        Err(Error::Deleted(_) | Error::Empty | Error::InUse) => Vec::new(),
        Err(error) if exists => vec![format!("it may lack Codex's latest turns: {error}")],
        Err(error) => return Err(rpc::Error::invalid(format!("cannot import thread {thread} from Codex: {error}"))),
    };
    notes.into_iter().for_each(|note| warn(session, format!("Thread {thread} comes from Codex: {note}")));
    Ok(())
}

async fn import(
    session: &Session,
    config: &Arc<Config>,
    shelf: &Arc<Shelf>,
    thread: ThreadId,
    force: bool,
) -> Result<Result<CodexImport, Error>, rpc::Error> {
    let (host, config, shelf) = (session.host.clone(), config.clone(), shelf.clone());
    let turn = host.importing.clone().lock_owned().await;
    blocking(move || {
        let _turn = turn;
        let importer = Importer {
            store: host.agents.store(),
            ledger: &Ledger(host.home.imports()),
            defaults: &|cwd: &Path| config.settings(cwd.to_owned()),
            max_agents: &|depth| config.max_agents(depth),
            is_loaded: &|thread| host.agents.status(thread) != ThreadStatus::NotLoaded,
            force,
        };
        let mut imported = importer.import(&shelf, thread)?;
        if imported.outcome == ImportOutcome::Imported {
            let settings = host.agents.log(imported.continued_as.unwrap_or(thread)).summary()?.settings;
            imported.notes.extend(config.has_provider(&settings.provider).err().map(|cause| cause.to_string()));
        }
        Ok(imported)
    })
    .await
}
