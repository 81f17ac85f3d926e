//! An app's own reads and writes. They have the user's rights, and no agent can ask for them. Everything here blocks.

mod copy;
mod lookout;
mod replace;
mod unique;
mod watch;

use std::{
    fs::{self, Metadata},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use base64::{Engine, engine::general_purpose::STANDARD};
pub use copy::copy;
pub use lookout::Lookout;
use rookery_os::folder::open_without_blocking;
use rookery_protocol::{FsDirectoryEntry, FsGetMetadataResponse};
pub use unique::create_unique_folder;
pub use watch::{Watch, Watcher};

const MAX_READ_BYTES: u64 = 64 << 20;
const MAX_LISTED: usize = 250_000;

/// The real path, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let through = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.to_owned()).components().collect()
}

pub fn read_base64(path: &Path) -> io::Result<String> {
    let too_large = || refusal(format!("it is larger than {} MiB", MAX_READ_BYTES >> 20));
    if regular(path.metadata()?)?.len() > MAX_READ_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    open_without_blocking(path)?.take(MAX_READ_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_READ_BYTES { Err(too_large()) } else { Ok(STANDARD.encode(bytes)) }
}

pub fn write_base64(path: &Path, data: &str) -> io::Result<()> {
    let bytes = STANDARD.decode(data).map_err(|cause| refusal(format!("`dataBase64` is not base64: {cause}")))?;
    replace::replace(path, &mut io::Cursor::new(bytes))
}

pub fn create_folder(path: &Path, with_parents: bool) -> io::Result<()> {
    fs::DirBuilder::new().recursive(with_parents).create(path)
}

pub fn metadata(path: &Path) -> io::Result<FsGetMetadataResponse> {
    let own = path.symlink_metadata()?;
    let is_symlink = own.is_symlink();
    let target = path.metadata().unwrap_or(own);
    let millis = |time: io::Result<SystemTime>| {
        time.ok()
            .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
            .map_or(0, |it| it.as_millis() as u64)
    };
    Ok(FsGetMetadataResponse {
        is_directory: target.is_dir(),
        is_file: target.is_file(),
        is_symlink,
        size_bytes: target.is_file().then_some(target.len()),
        created_at_ms: millis(target.created()),
        modified_at_ms: millis(target.modified()),
    })
}

/// Sorted by name.
pub fn list(path: &Path) -> io::Result<Vec<FsDirectoryEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(path)? {
        if entries.len() == MAX_LISTED {
            return Err(refusal(format!("it has more than {MAX_LISTED} entries")));
        }
        let entry = entry?;
        let own = entry.file_type()?;
        let kind = if own.is_symlink() { entry.path().metadata().map_or(own, |it| it.file_type()) } else { own };
        let file_name = entry.file_name().to_string_lossy().into_owned();
        entries.push(FsDirectoryEntry { file_name, is_directory: kind.is_dir(), is_file: kind.is_file() });
    }
    entries.sort_by(|one, other| one.file_name.cmp(&other.file_name));
    Ok(entries)
}

/// Of a symlink, only the link goes.
pub fn remove(path: &Path, with_content: bool, may_be_missing: bool) -> io::Result<()> {
    if path.file_name().is_none() {
        return Err(refusal("the path must end in a name"));
    }
    let removed = path.symlink_metadata().and_then(|found| match found.is_dir() {
        true if with_content => fs::remove_dir_all(path),
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    });
    removed.or_else(|cause| if may_be_missing && cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

fn regular(found: Metadata) -> io::Result<Metadata> {
    if found.is_file() { Ok(found) } else { Err(refusal("it is not a regular file")) }
}

/// The request is at fault, and not the disk.
fn refusal(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, cause.into())
}
