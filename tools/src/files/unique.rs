//! Claiming a new folder under a name that may be taken.

use std::{
    collections::HashSet,
    io::{self, ErrorKind},
    iter,
    path::{Component, Path},
};

use rookery_os::folder::Folder;
use rookery_protocol::FsCreateUniqueDirectoryResponse;
use uuid::Uuid;

use super::refusal;

/// Leaves room for a UUID in the 255 bytes of a name.
const MAX_NAME_BYTES: usize = 218;
const LAST_NUMBER: u32 = 100;
const MAX_CHILDREN: usize = 16;

/// No symlink is followed below `through`.
pub fn create_unique_folder(
    wanted: &Path,
    through: &Path,
    children: &[String],
) -> io::Result<FsCreateUniqueDirectoryResponse> {
    let is_name = |name: &String| !["", ".", ".."].contains(&&**name) && !name.contains(['/', '\0']);
    let distinct: HashSet<&String> = children.iter().filter(|name| is_name(name)).collect();
    if children.len() > MAX_CHILDREN || distinct.len() < children.len() {
        return Err(refusal(format!("`subdirectories` takes up to {MAX_CHILDREN} different plain names")));
    }
    let name = wanted.file_name().and_then(|name| name.to_str()).filter(|name| name.len() <= MAX_NAME_BYTES);
    let name = name.ok_or_else(|| refusal(format!("the path must end in a name of up to {MAX_NAME_BYTES} bytes")))?;
    let between = wanted.parent().and_then(|parent| parent.strip_prefix(through).ok());
    let between = between.ok_or_else(|| refusal("`resolveSymlinksThrough` must be an ancestor of the path"))?;
    if between.components().any(|part| part == Component::ParentDir) {
        return Err(refusal("the path must not have `..`"));
    }
    let start = through.canonicalize()?;
    let parent = Folder::open(&start)?.create_path(between)?;

    let numbered = (2..=LAST_NUMBER).map(|number| format!("{name}-{number}"));
    let names =
        iter::once(name.to_owned()).chain(numbered).chain(iter::once_with(|| format!("{name}-{}", Uuid::now_v7())));
    for name in names {
        match parent.create_folder(name.as_ref()) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => continue,
            created => created?,
        }
        let fill = |folder: Folder| children.iter().try_for_each(|child| folder.create_folder(child.as_ref()));
        let subdirectories_created = parent.child(name.as_ref()).and_then(fill).is_ok();
        return Ok(FsCreateUniqueDirectoryResponse { path: start.join(between).join(name), subdirectories_created });
    }
    Err(ErrorKind::AlreadyExists.into())
}
