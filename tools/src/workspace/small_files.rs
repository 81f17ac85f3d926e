//! The small files that are kept beside the store.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use rookery_domain::ThreadId;
use rookery_os::{files, folder::Folder};
use uuid::Uuid;

pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Replaces `name` in one step, durably. Its `parent` is made if need be.
pub fn replace(parent: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let folder = Folder::open_private(parent)?;
    let draft = format!("{}.draft", Uuid::now_v7());
    folder.create(draft.as_ref(), bytes, None)?;
    folder.rename_over(draft.as_ref(), name.as_ref())?;
    folder.sync()
}

/// For what may be lost or torn in a crash.
pub fn write_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let open = || files::private_file().truncate(true).open(path);
    let file = match if_present(open())? {
        Some(file) => Ok(file),
        None => path.parent().map_or(Ok(()), files::create_private_folder).and_then(|()| open()),
    };
    file?.write_all(bytes)
}

/// The names in `folder` that are ids of threads, sorted.
pub fn thread_names(folder: &Path) -> io::Result<Vec<ThreadId>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        names.extend(entry?.file_name().to_str().and_then(|name| name.parse::<ThreadId>().ok()));
    }
    names.sort();
    Ok(names)
}
