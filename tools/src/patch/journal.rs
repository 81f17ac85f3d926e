//! The record of a patch in progress: one line of JSON, and a second line once the patch is committed.
//!
//! It holds no file content. The old and new versions wait beside each file, on that file's own file system.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use rookery_os::{
    bytes::OsStrExt,
    folder::{self, Folder},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::change::{Kind, Version};

pub const EXTENSION: &str = "journal";
const COMMIT_MARK: &[u8] = b"\ncommitted\n";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    pub files: Vec<Record>,
    /// Parents first.
    #[serde(serialize_with = "write_paths", deserialize_with = "read_paths")]
    pub new_folders: Vec<PathBuf>,
    /// These go after the commit, if they are empty then. Parents first.
    #[serde(default, serialize_with = "write_paths", deserialize_with = "read_paths")]
    pub old_folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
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
    /// For a change of mode alone.
    FileWithMode(String, u32),
    Symlink(String),
    /// One that a file replaces, once the files in it are set aside.
    Folder,
    /// Something that no patch starts from or makes.
    Other,
}

/// When a record takes its turn. Only a merge turns files into folders and folders into files.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// A file makes way for a new folder.
    BeforeFolders,
    Files,
    /// An emptied folder makes way for a file.
    AfterFiles,
}

impl Journal {
    /// With one file, the rename that puts it in place commits the patch.
    pub fn needs_commit_mark(&self) -> bool {
        self.files.len() > 1
    }

    pub fn phase(&self, record: &Record) -> Phase {
        match record.before {
            Fingerprint::Folder => Phase::AfterFiles,
            _ if self.new_folders.binary_search(&record.path).is_ok() => Phase::BeforeFolders,
            _ => Phase::Files,
        }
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
    pub fn new(path: &Path, before: Fingerprint, after: Fingerprint) -> Self {
        Self { path: path.to_owned(), before, after, id: Uuid::now_v7() }
    }

    /// What was `found` on disk, in the terms of `before` and `after`.
    pub fn comparable(&self, found: Fingerprint) -> Fingerprint {
        match found {
            Fingerprint::FileWithMode(hash, _) if !matches!(self.before, Fingerprint::FileWithMode(..)) => {
                Fingerprint::File(hash)
            }
            found => found,
        }
    }

    /// The name under which the new version is written. What is found there may be incomplete, and is never needed.
    pub fn draft(&self) -> OsString {
        draft_name(self.id)
    }

    /// The name of the complete version that is not in place: the new one before the swap, the old one after it.
    pub fn spare(&self) -> OsString {
        format!(".rookery-{}.spare", self.id.simple()).into()
    }
}

impl Fingerprint {
    pub fn of(version: Option<&Version>) -> Self {
        let Some(version) = version else { return Self::Missing };
        let hash = blake3::hash(&version.bytes).to_string();
        if version.kind == Kind::Symlink { Self::Symlink(hash) } else { Self::File(hash) }
    }

    pub fn read(folder: &Folder, name: &OsStr) -> io::Result<Self> {
        let Some(status) = folder.status(name)? else { return Ok(Self::Missing) };
        Ok(match status.kind {
            folder::Kind::File => {
                let hash = blake3::Hasher::new().update_reader(folder.open_file(name)?.0)?.finalize();
                Self::FileWithMode(hash.to_string(), status.mode)
            }
            folder::Kind::Symlink => Self::Symlink(blake3::hash(&folder.read_link(name)?).to_string()),
            folder::Kind::Folder => Self::Folder,
            folder::Kind::Special => Self::Other,
        })
    }
}

pub fn draft_name(id: Uuid) -> OsString {
    format!(".rookery-{}.draft", id.simple()).into()
}

/// Whether `name` is that of a draft or a spare.
pub fn is_temporary(name: &OsStr) -> bool {
    let rest = name.as_bytes().strip_prefix(b".rookery-");
    matches!(rest.and_then(|rest| rest.get(uuid::fmt::Simple::LENGTH..)), Some(b".draft" | b".spare"))
}

/// JSON has no string for a path that is not Unicode, so such a path is an array of bytes.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum AnyPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl AnyPath {
    fn of(path: &Path) -> Self {
        path.to_str().map_or_else(|| Self::Bytes(path.as_os_str().as_bytes().into()), |text| Self::Text(text.into()))
    }

    fn into_path(self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsStr::from_bytes(&bytes).into(),
        }
    }
}

fn write_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    AnyPath::of(path).serialize(serializer)
}

fn write_paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| AnyPath::of(path)))
}

fn read_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    AnyPath::deserialize(deserializer).map(AnyPath::into_path)
}

fn read_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(AnyPath::into_path).collect())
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
