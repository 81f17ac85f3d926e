//! The objects that an isolated folder's repository borrows.
//!
//! They are hard links, so that the origin's `git gc` takes nothing away. The links are outside the folder, where no
//! sandboxed command can write through them.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use rookery_os::{
    bytes::OsStrExt,
    folder::{Folder, Kind},
};

use super::{Repository, read};
use crate::workspace::limits::MAX_SETTINGS_BYTES;

const MAX_SOURCES: usize = 16;

/// Links the repository's objects into `links`. Gives the folders that must be borrowed as they are instead.
pub fn link(repository: &Repository, links: &Folder) -> Vec<PathBuf> {
    let mut sources = sources(repository);
    sources.retain(|source| link_all(source, links).is_err());
    sources
}

/// The repository's folder of objects, and those that it borrows from.
fn sources(repository: &Repository) -> Vec<PathBuf> {
    let mut sources = Vec::from_iter(repository.common.join("objects").canonicalize());
    let mut next = 0;
    while let Some(source) = sources.get(next).cloned() {
        let listed = read(&source.join("info/alternates"), MAX_SETTINGS_BYTES).unwrap_or_default();
        for line in listed.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).take(MAX_SOURCES) {
            let line = if line.starts_with(b"\"") { super::config::take_value(&mut &*line) } else { line.to_vec() };
            let borrowed = source.join(OsStr::from_bytes(&line)).canonicalize().ok();
            sources.extend(borrowed.filter(|it| sources.len() < MAX_SOURCES && !sources.contains(it)));
        }
        next += 1;
    }
    sources
}

fn link_all(source: &Path, links: &Folder) -> io::Result<()> {
    let source = Folder::open(source)?;
    let is_hex = |name: &OsStr| name.as_bytes().iter().all(u8::is_ascii_hexdigit);
    for (name, _) in source.list()?.into_iter().filter(|(name, _)| name.len() == 2 && is_hex(name)) {
        link_files(&source, links, &name, is_hex)?;
    }
    // Last, since packing moves objects here.
    let is_pack = |name: &OsStr| Path::new(name).extension().is_some_and(|it| it == "pack" || it == "idx");
    if source.contains("pack".as_ref())? { link_files(&source, links, "pack".as_ref(), is_pack) } else { Ok(()) }
}

fn link_files(source: &Folder, links: &Folder, folder: &OsStr, is_wanted: impl Fn(&OsStr) -> bool) -> io::Result<()> {
    let (from, to) = (source.child(folder)?, links.create_path(folder.as_ref())?);
    for (name, kind) in from.list()?.into_iter().filter(|(name, _)| is_wanted(name)) {
        let linked = if kind == Kind::File { from.link_into(&name, &to) } else { Err(io::ErrorKind::Other.into()) };
        linked.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}
