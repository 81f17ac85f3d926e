//! Reads and replaces the small text files that configuration lives in.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    path::Path,
};

use rookery_os::{
    files::{self, end_of_links},
    process::read_protected,
};
use tempfile::NamedTempFile;

use crate::ConfigError;

const MAX_BYTES: u64 = 16 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// In a home. No sandboxed command can read it, as one could a copy beside the file.
const STAGING_FOLDER: &str = "rookery/host";

/// How a file spells its text.
pub struct Encoding {
    has_mark: bool,
    has_crlf: bool,
}

impl Encoding {
    /// The text has no byte order mark, and its lines end in LF.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<(Self, String), ConfigError> {
        let text = str::from_utf8(bytes).map_err(|_| unreadable(path, "save it as UTF-8"))?;
        let has_crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let encoding = Self { has_mark: text.starts_with(BYTE_ORDER_MARK), has_crlf };
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        Ok((encoding, if text.contains('\r') { text.replace("\r\n", "\n") } else { text.to_owned() }))
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let mark = if self.has_mark { BYTE_ORDER_MARK } else { "" };
        format!("{mark}{}", text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" })).into_bytes()
    }
}

/// The file's text without a byte order mark or carriage returns, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    decoded(path, read_stored(path)?)
}

/// The same for a file that may lie in a workspace, without what a command that still runs has done to it.
pub fn read_protected_text(path: &Path) -> Result<Option<String>, ConfigError> {
    decoded(path, read_with(path, read_protected)?)
}

pub fn read_stored(path: &Path) -> Result<Option<Vec<u8>>, ConfigError> {
    read_with(path, |path| fs::read(path))
}

fn decoded(path: &Path, bytes: Option<Vec<u8>>) -> Result<Option<String>, ConfigError> {
    bytes.map(|bytes| Ok(Encoding::decode(path, &bytes)?.1)).transpose()
}

fn read_with(path: &Path, read: fn(&Path) -> io::Result<Vec<u8>>) -> Result<Option<Vec<u8>>, ConfigError> {
    match check_regular(path).and_then(|()| read(path)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(unreadable(path, error)),
    }
}

pub fn unreadable(path: &Path, reason: impl ToString) -> ConfigError {
    ConfigError::Unreadable { path: path.to_owned(), reason: reason.to_string() }
}

fn check_regular(path: &Path) -> io::Result<()> {
    // Opening a FIFO would block, and a device may never end.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// Replaces a file of `home` in one durable step. Links to it, its owner and its mode stay; a new one is private.
pub fn replace(home: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mode = fs::metadata(path).ok().map(|old| old.permissions());
    if mode.as_ref().is_some_and(Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    replace_with_mode(home, path, bytes, mode.as_ref())
}

/// As [`replace`], but the file becomes private whatever it was.
pub fn replace_secret(home: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with_mode(home, path, bytes, None)
}

/// Removes the file that `path` leads to, if there is one. Links to it stay.
pub fn remove(path: &Path) -> io::Result<()> {
    let target = end_of_links(path)?;
    match fs::remove_file(&target) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::ResourceBusy => File::create(target)?.sync_all(),
        removed => removed.and_then(|()| files::sync_folder(target.parent().ok_or(ErrorKind::InvalidInput)?)),
    }
}

/// Without a mode, the file is private.
fn replace_with_mode(home: &Path, path: &Path, bytes: &[u8], mode: Option<&Permissions>) -> io::Result<()> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it would be larger than {} MiB", MAX_BYTES >> 20)));
    }
    let target = end_of_links(path)?;
    let folder = target.parent().ok_or(ErrorKind::InvalidInput)?;
    let old = fs::metadata(&target).ok();
    let fill = |mut file: &File| {
        if let Some(old) = &old {
            files::keep_owner(file, old);
        }
        mode.map_or_else(|| files::make_private(file), |mode| file.set_permissions(mode.clone()))?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    let stage_in = |staging: &Path| {
        let copy = NamedTempFile::new_in(staging)?;
        fill(copy.as_file())?;
        copy.persist(&target).map(drop).map_err(io::Error::from)
    };
    let staged = match stage_in(&home.join(STAGING_FOLDER)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::CrossesDevices) => stage_in(folder),
        staged => staged,
    };
    match staged {
        // A file that is mounted on its own, as into a container, can only be written over.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => fill(&File::options().write(true).open(&target)?),
        staged => staged.and_then(|()| files::sync_folder(folder)),
    }
}
