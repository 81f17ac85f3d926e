//! `fs/*`.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rookery_actors::Peer;
use rookery_os::inherited::with_umask;
use rookery_protocol::{
    Empty, FsChangedNotification, FsCopyParams, FsCreateDirectoryParams, FsCreateUniqueDirectoryParams,
    FsGetMetadataParams, FsReadDirectoryParams, FsReadDirectoryResponse, FsReadFileParams, FsReadFileResponse,
    FsRemoveParams, FsUnwatchParams, FsWatchParams, FsWatchResponse, FsWriteFileParams, Notification, rpc,
};
use rookery_tools::files::{self, Watch};
use serde::Serialize;
use tokio::{sync::oneshot, task::spawn_blocking, time::sleep};

use super::{Call, Handled, blocking, short};

const MAX_WATCHES: usize = 1024;
/// The changes of this long go out together.
const GATHERING: Duration = Duration::from_millis(50);

/// One connection's work on files.
#[derive(Default)]
pub struct Files {
    /// It is fair, so requests are served in the order in which they came.
    turn: tokio::sync::Mutex<()>,
    /// Dropping one ends its watch.
    watches: Mutex<HashMap<String, oneshot::Sender<()>>>,
}

pub(super) async fn read_file(call: Call, FsReadFileParams { path }: FsReadFileParams) -> Handled {
    answer(call, "read", path, |path| Ok(FsReadFileResponse { data_base64: files::read_base64(path)? })).await
}

pub(super) async fn write_file(call: Call, FsWriteFileParams { path, data_base64 }: FsWriteFileParams) -> Handled {
    change(call, "write", path, move |path| files::write_base64(path, &data_base64).map(done)).await
}

pub(super) async fn create_directory(call: Call, params: FsCreateDirectoryParams) -> Handled {
    let with_parents = params.recursive.unwrap_or(true);
    change(call, "create", params.path, move |path| files::create_folder(path, with_parents).map(done)).await
}

pub(super) async fn create_unique_directory(call: Call, params: FsCreateUniqueDirectoryParams) -> Handled {
    let through = absolute(&params.resolve_symlinks_through.unwrap_or_else(|| "/".into()))?;
    let children = params.subdirectories.unwrap_or_default();
    change(call, "create", params.path, move |path| files::create_unique_folder(path, &through, &children)).await
}

pub(super) async fn metadata(call: Call, FsGetMetadataParams { path }: FsGetMetadataParams) -> Handled {
    answer(call, "look at", path, files::metadata).await
}

pub(super) async fn read_directory(call: Call, FsReadDirectoryParams { path }: FsReadDirectoryParams) -> Handled {
    answer(call, "list", path, |path| Ok(FsReadDirectoryResponse { entries: files::list(path)? })).await
}

pub(super) async fn remove(call: Call, FsRemoveParams { path, recursive, force }: FsRemoveParams) -> Handled {
    let remove = move |path: &Path| files::remove(path, recursive.unwrap_or(true), force.unwrap_or(true));
    answer(call, "remove", path, move |path| remove(path).map(done)).await
}

pub(super) async fn copy(call: Call, params: FsCopyParams) -> Handled {
    let (destination, may_be_folder) = (absolute(&params.destination_path)?, params.recursive.unwrap_or_default());
    change(call, "copy", params.source_path, move |path| files::copy(path, &destination, may_be_folder).map(done)).await
}

pub(super) async fn watch(call: Call, FsWatchParams { watch_id, path }: FsWatchParams) -> Handled {
    let (id, path) = (short("watchId", Some(watch_id))?.unwrap_or_default(), absolute(&path)?);
    let Files { turn, watches } = &call.session.files;
    let _turn = turn.lock().await;
    if watches.lock().contains_key(&id) {
        return Err(rpc::Error::invalid(format!("watchId already exists: {id}")));
    }
    if watches.lock().len() == MAX_WATCHES {
        return Err(rpc::Error::invalid(format!("a connection may have {MAX_WATCHES} watches at most")));
    }
    let watcher = call.agents().tools().watcher.clone();
    let watch = attempt("watch", path.clone(), move |path| watcher.watch(path.to_owned())).await?;
    let (brake, stopped) = oneshot::channel();
    watches.lock().insert(id.clone(), brake);
    tokio::spawn(report(watch, id, call.peer.clone(), stopped));
    call.answer(&FsWatchResponse { path })
}

pub(super) async fn unwatch(call: Call, FsUnwatchParams { watch_id }: FsUnwatchParams) -> Handled {
    let _turn = call.session.files.turn.lock().await;
    call.session.files.watches.lock().remove(&watch_id);
    call.answer(&Empty {})
}

/// While the client is behind, changes gather in the watch, which bounds them.
async fn report(mut watch: Watch, watch_id: String, peer: Arc<Peer>, mut stopped: oneshot::Receiver<()>) {
    loop {
        let gathered = async {
            watch.changed().await;
            sleep(GATHERING).await;
            peer.outbox.room().await;
        };
        tokio::select! {
            () = gathered => {}
            _ = &mut stopped => break,
        }
        let Ok((changed, kept)) = spawn_blocking(move || (watch.take(), watch)).await else { return };
        watch = kept;
        if stopped.try_recv() == Err(oneshot::error::TryRecvError::Closed) {
            break;
        }
        if !changed.is_empty() {
            let changed_paths = changed.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            peer.notify(&Notification::FsChanged(FsChangedNotification { watch_id: watch_id.clone(), changed_paths }));
        }
    }
    spawn_blocking(|| drop(watch));
}

/// New files get the modes that they would if the app made them itself.
async fn change<T: Serialize + Send>(
    call: Call,
    verb: &'static str,
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Handled {
    let umask = call.session.umask;
    answer(call, verb, path, move |path| with_umask(umask, || work(path))).await
}

async fn answer<T: Serialize>(
    call: Call,
    verb: &'static str,
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Handled {
    let (path, reply) = (absolute(&path)?, call.reply.clone());
    let _turn = call.session.files.turn.lock().await;
    call.session.wait_for_room(&call.reply).await;
    call.reply.send_encoded(attempt(verb, path, move |path| Ok(reply.encode(&work(path)?))).await?);
    Ok(())
}

async fn attempt<T: Send + 'static>(
    verb: &'static str,
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, rpc::Error> {
    let explain = move |path: &Path, cause: io::Error| {
        let message = format!("cannot {verb} {:.1000}: {cause}", path.display().to_string());
        if cause.kind() == io::ErrorKind::InvalidInput {
            rpc::Error::invalid(message)
        } else {
            rpc::Error::internal(message)
        }
    };
    blocking(move || work(&path).map_err(|cause| explain(&path, cause))).await?
}

/// Without a final slash, which would make a symlink stand for its target.
pub(super) fn absolute(path: &Path) -> Result<PathBuf, rpc::Error> {
    if path.is_relative() {
        return Err(rpc::Error::invalid(format!("the path `{:.1000}` is not absolute", path.display().to_string())));
    }
    Ok(path.components().collect())
}

fn done((): ()) -> Empty {
    Empty {}
}
