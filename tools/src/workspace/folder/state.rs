//! Where an isolated folder came from and how far it has got: a line of ids, then the origin's path.

use std::{ffi::OsStr, fs, io, path::PathBuf};

use rookery_domain::ThreadId;
use rookery_os::{bytes::OsStrExt, files::sync_folder};

use crate::workspace::{
    Result,
    error::IoContext,
    shared::Shared,
    small_files::{self, if_present},
    store::Id,
};

const NAME: &str = "state";

pub struct State {
    pub origin: PathBuf,
    /// The origin's files that the folder was made with.
    pub from: Id,
    /// `None` until the folder is ready.
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub base: Id,
    pub merged: Id,
}

impl State {
    pub fn folder(shared: &Shared, name: ThreadId) -> PathBuf {
        shared.folder_states().join(name.to_string())
    }

    pub fn read(shared: &Shared, name: ThreadId) -> Result<Option<Self>> {
        let path = Self::folder(shared, name).join(NAME);
        let decode = |bytes: Vec<u8>| Self::decode(&bytes).ok_or_else(|| io::Error::other("the file is damaged"));
        if_present(fs::read(&path).and_then(decode)).at(&path)
    }

    pub fn write(&self, shared: &Shared, name: ThreadId) -> Result<()> {
        let progress = self.progress.map(|it| format!(" {} {}", it.base, it.merged)).unwrap_or_default();
        let bytes = [format!("{}{progress}\n", self.from).as_bytes(), self.origin.as_os_str().as_bytes()].concat();
        let folder = Self::folder(shared, name);
        small_files::replace(&folder, NAME, &bytes).at(&folder)
    }

    pub fn remove(shared: &Shared, name: ThreadId) -> Result<()> {
        let folder = Self::folder(shared, name);
        if_present(fs::remove_file(folder.join(NAME)).and_then(|()| sync_folder(&folder))).map(drop).at(&folder)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (line, origin) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        let ids: Vec<Id> = str::from_utf8(line).ok()?.split_whitespace().map(Id::parse).collect::<Result<_>>().ok()?;
        let (from, progress) = match ids[..] {
            [from] => (from, None),
            [from, base, merged] => (from, Some(Progress { base, merged })),
            _ => return None,
        };
        Some(Self { origin: OsStr::from_bytes(origin).into(), from, progress })
    }
}
