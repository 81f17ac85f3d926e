//! An isolated folder's own repository. It starts with the origin's `HEAD`, refs and index, and borrows its objects.
//!
//! No symlink is followed: one in the origin's `.git` could lead to a file that the sandbox hides.

use std::{
    ffi::OsStr,
    io::{self, Write},
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use rookery_os::{
    bytes::OsStrExt,
    folder::{Folder, Kind, copy_content},
};

use super::{GIT, Repository, config::Config, objects};
use crate::workspace::{error::if_readable, limits::MAX_DEPTH};

/// None of these can name a program.
const KEPT_SETTINGS: [(&str, &str); 9] = [
    ("core", "filemode"),
    ("core", "symlinks"),
    ("core", "ignorecase"),
    ("core", "precomposeunicode"),
    ("core", "autocrlf"),
    ("core", "eol"),
    ("core", "excludesfile"),
    ("extensions", "objectformat"),
    ("extensions", "refstorage"),
];

/// Does nothing unless `origin` is a repository. `links` is made for the borrowed objects. Gives notes for the user.
pub fn mirror(origin: &Path, target: &Folder, links: &Path) -> io::Result<Vec<String>> {
    let Some(repository) = Repository::at(origin) else { return Ok(Vec::new()) };
    let (own, common) = (Folder::open(&repository.own)?, Folder::open(&repository.common)?);
    let git = target.create_path(GIT.as_ref())?;
    let config = Config::of_repository(&repository);
    write(&git, "config", &kept_settings(&config))?;
    git.create_path("refs".as_ref())?;
    // A ref that is packed meanwhile leaves `refs` after it has entered `packed-refs`.
    for name in ["refs", "packed-refs", "reftable", "shallow"] {
        copy(&common, &git, name.as_ref(), 0)?;
    }
    if let Some(info) = if_readable(common.child("info".as_ref()))? {
        copy(&info, &git.create_path("info".as_ref())?, "exclude".as_ref(), 0)?;
    }
    for (name, kind) in own.list()? {
        if name == "HEAD" && kind == Kind::Symlink {
            write(&git, "HEAD", &[b"ref: ", &own.read_link(&name)?[..], b"\n"].concat())?;
        } else if name == "HEAD" || name == "index" || name.as_bytes().starts_with(b"sharedindex.") {
            copy(&own, &git, &name, 0)?;
        }
    }
    // After the refs and the index, so that all they name is there.
    let unlinked = objects::link(&repository, &Folder::open_private(links)?);
    let borrowed = [links].into_iter().chain(unlinked.iter().map(AsRef::as_ref));
    let alternates: Vec<u8> = borrowed.flat_map(|path| quoted(path.as_os_str().as_bytes())).collect();
    write(&git.create_path("objects/info".as_ref())?, "alternates", &alternates)?;
    let has_other_head = repository.own != repository.common && own.contains("reftable".as_ref())?;
    let note = "git in the isolated folder shows the main worktree's HEAD, since the repository uses reftable";
    Ok(has_other_head.then(|| note.to_owned()).into_iter().collect())
}

fn kept_settings(config: &Config) -> Vec<u8> {
    let kept = KEPT_SETTINGS.map(|(section, name)| Some((section, name, config.get(&format!("{section}.{name}"))?)));
    let version = u8::from(kept.iter().flatten().any(|(section, ..)| *section == "extensions"));
    let mut text = format!("[core]\n\trepositoryformatversion = {version}\n\tbare = false\n").into_bytes();
    // The index is the origin's, and of what it says about a file only the size and the time of modification hold here.
    text.extend(b"\tcheckstat = minimal\n\ttrustctime = false\n");
    for (section, name, value) in kept.into_iter().flatten() {
        text.extend(format!("[{section}]\n\t{name} = ").bytes());
        text.extend(quoted(value));
    }
    text
}

/// One line, as both the configuration and the list of alternates take it.
fn quoted(value: &[u8]) -> Vec<u8> {
    let mut line = vec![b'"'];
    for &byte in value {
        match byte {
            b'"' | b'\\' => line.extend([b'\\', byte]),
            b'\n' => line.extend(b"\\n"),
            _ => line.push(byte),
        }
    }
    line.extend(b"\"\n");
    line
}

fn copy(from: &Folder, to: &Folder, name: &OsStr, depth: usize) -> io::Result<()> {
    match from.status(name)?.map(|status| status.kind) {
        Some(Kind::File) if !name.as_bytes().ends_with(b".lock") => {
            let Some((source, status)) = if_readable(from.open_file(name))? else { return Ok(()) };
            let copy = to.create_file(name, 0o666)?;
            copy_content(&source, &copy)?;
            // Git trusts an entry of the index only if it is older than the index, and here it compares seconds.
            copy.set_modified(UNIX_EPOCH + Duration::from_secs(status.modified.as_secs()))
        }
        Some(Kind::Folder) if depth < MAX_DEPTH => {
            let Some(from) = if_readable(from.child(name))? else { return Ok(()) };
            let to = to.create_path(name.as_ref())?;
            from.list()?.iter().try_for_each(|(name, _)| copy(&from, &to, name, depth + 1))
        }
        _ => Ok(()),
    }
}

fn write(folder: &Folder, name: &str, bytes: &[u8]) -> io::Result<()> {
    folder.create_file(name.as_ref(), 0o666)?.write_all(bytes)
}
