//! The record of a patch in progress: one line of JSON, and a second line once the patch is committed.
//!
//! It holds no file content. The old and new versions wait beside each file, on that file's own file system.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use rookery_os::folder::{Entry, Folder};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::change::{Change, Kind, Version};

pub const EXTENSION: &str = "journal";
const COMMIT_MARK: &[u8] = b"\ncommitted\n";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    pub files: Vec<Record>,
    /// Parents first.
    pub new_folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub path: PathBuf,
    pub before: Fingerprint,
    pub after: Fingerprint,
    id: Uuid,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fingerprint {
    Missing,
    File(String),
    Symlink(String),
    /// Something that no patch starts from or makes.
    Other,
}

impl Journal {
    /// With one file, the rename that puts it in place commits the patch.
    pub fn needs_commit_mark(&self) -> bool {
        self.files.len() > 1
    }

    /// The journal and whether it is committed. `None` is one that was cut off while it was written,
    /// which is before its patch touched anything.
    pub fn decode(bytes: &[u8]) -> io::Result<Option<(Self, bool)>> {
        let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        match serde_json::from_slice(line) {
            Ok(journal) => Ok(Some((journal, bytes.ends_with(COMMIT_MARK)))),
            Err(error) if error.is_data() => Err(io::Error::other("another version of Rookery wrote this journal")),
            Err(_) => Ok(None),
        }
    }
}

impl Record {
    pub fn new(path: &Path, change: &Change) -> Self {
        let (before, after) = (Fingerprint::of(change.before.as_ref()), Fingerprint::of(change.after.as_ref()));
        Self { path: path.to_owned(), before, after, id: Uuid::now_v7() }
    }

    /// The name under which the new version is written. What is found there may be incomplete, and is never needed.
    pub fn draft(&self) -> OsString {
        format!(".rookery-{}.draft", self.id.simple()).into()
    }

    /// The name of the complete version that is not in place: the new one before the swap, the old one after it.
    pub fn spare(&self) -> OsString {
        format!(".rookery-{}.spare", self.id.simple()).into()
    }
}

impl Fingerprint {
    pub fn of_entry(entry: Entry) -> Self {
        Version::of(entry).map_or(Self::Other, |version| Self::of(version.as_ref()))
    }

    fn of(version: Option<&Version>) -> Self {
        let Some(version) = version else { return Self::Missing };
        let hash = blake3::hash(&version.bytes).to_string();
        if version.kind == Kind::Symlink { Self::Symlink(hash) } else { Self::File(hash) }
    }
}

/// A journal on disk.
pub struct JournalFile {
    folder: Folder,
    name: OsString,
    file: File,
}

impl JournalFile {
    pub fn create(journals: &Path, journal: &Journal) -> io::Result<Self> {
        let folder = Folder::open_private(&std::path::absolute(journals)?)?;
        let name = OsString::from(format!("{}.{EXTENSION}", Uuid::now_v7()));
        let created = folder.create(&name, &serde_json::to_vec(journal)?, None);
        match created.and_then(|file| folder.sync().map(|()| file)) {
            Ok(file) => Ok(Self { folder, name, file }),
            Err(error) => {
                let _ = folder.remove(&name);
                Err(error)
            }
        }
    }

    pub fn commit(&mut self) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        // The patch is about to be undone, and a crash meanwhile must not find it committed.
        let retract = |file: &File| drop(file.set_len(length).and_then(|()| file.sync_data()));
        self.file.write_all(COMMIT_MARK).and_then(|()| self.file.sync_data()).inspect_err(|_| retract(&self.file))
    }

    /// Neither synced nor checked: a settled journal that stays or comes back finds nothing left to do.
    pub fn remove(self) {
        let _ = self.folder.remove(&self.name);
    }
}
