//! Reads the small text files that configuration lives in.

use std::{fs, io, path::Path};

use crate::ConfigError;

const MAX_BYTES: u64 = 16 << 20;

/// The file's text without a byte order mark or carriage returns, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    match read_regular(path) {
        Ok(text) if text.contains('\r') || text.starts_with('\u{feff}') => {
            Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
        }
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(unreadable(path, "save it as UTF-8")),
        Err(error) => Err(unreadable(path, error)),
    }
}

pub fn unreadable(path: &Path, reason: impl ToString) -> ConfigError {
    ConfigError::Unreadable { path: path.to_owned(), reason: reason.to_string() }
}

fn read_regular(path: &Path) -> io::Result<String> {
    // Opening a FIFO would block, and a device may never end.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    fs::read_to_string(path)
}
