//! The ignored files that a project needs in an isolated folder. Paths are from the root.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Component, Path, PathBuf},
    time::UNIX_EPOCH,
};

use rookery_os::{
    bytes::OsStrExt,
    folder::{Folder, Kind, copy_content, set_mode},
};

use crate::workspace::{
    Result, WorkspaceError,
    error::{IoContext, if_readable},
    git::{GIT, is_git_name},
    limits::MAX_DEPTH,
};

const MAX_HINTS: usize = 5;
/// What tests most often need.
const LIKELY_NEEDED: [&str; 7] = ["node_modules", "target", ".env", ".venv", "venv", "vendor", "build"];

/// `path` as plain names.
pub fn checked(path: &Path) -> Result<PathBuf> {
    let refusal = |reason| Err(WorkspaceError::NotCopyable { path: path.to_owned(), reason });
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if plain.as_os_str().is_empty() || plain.components().any(|part| !matches!(part, Component::Normal(_))) {
        return refusal("it must be a relative path inside the project, without `..`");
    }
    if plain.iter().any(is_git_name) { refusal("it is part of a git repository's own data") } else { Ok(plain) }
}

/// Adds what `root` lacks of `path`, but nothing of `barred`. Gives a note if not all could be copied.
pub fn copy(origin: &Path, path: &Path, root: &Path, barred: &[PathBuf]) -> Result<Option<String>> {
    let note = |problem: &str| Ok(Some(format!("{} {problem}", path.display())));
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(None) };
    let source = if_readable(Folder::open(&origin.join(parent))).at(origin)?;
    let Some(source) = source.filter(|source| source.contains(name).is_ok_and(|is_there| is_there)) else {
        return note("was not copied: it is missing from the project, or behind a symlink");
    };
    if barred.iter().any(|barred| path.starts_with(barred)) {
        return note("was not copied: it holds Rookery's own data");
    }
    let Some(target) = if_readable(Folder::open(root).and_then(|top| top.create_path(parent))).at(parent)? else {
        return note("was not copied: a file is in the way of its folder");
    };
    let mut copier = Copier { origin, root, path: parent.to_owned(), barred, skipped: 0 };
    copier.entry(&source, &target, name, 0).or_else(|error| Err(error).at(&origin.join(&copier.path)))?;
    match copier.skipped {
        0 => Ok(None),
        skipped => note(&format!("was copied without {skipped} of its entries, which could not be read")),
    }
}

struct Copier<'a> {
    origin: &'a Path,
    root: &'a Path,
    path: PathBuf,
    barred: &'a [PathBuf],
    skipped: usize,
}

impl Copier<'_> {
    fn entry(&mut self, from: &Folder, to: &Folder, name: &OsStr, depth: usize) -> io::Result<()> {
        self.path.push(name);
        let kind = if_readable(from.status(name))?.flatten().map(|status| status.kind);
        let copied = match (kind, to.status(name)?.map(|status| status.kind)) {
            (Some(Kind::Folder), _) if self.barred.contains(&self.path) => Ok(()),
            (Some(Kind::Folder), None | Some(Kind::Folder)) if depth < MAX_DEPTH => self.folder(from, to, name, depth),
            // The checkpoint's version wins.
            (_, Some(_)) | (Some(Kind::Special), _) => Ok(()),
            // Such a file leads git back to the origin's repository.
            (Some(Kind::File | Kind::Symlink), None) if name == GIT => Ok(()),
            (Some(Kind::File), None) => copy_file(from, to, name),
            (Some(Kind::Symlink), None) => self.symlink(from, to, name),
            (Some(Kind::Folder) | None, None) => Err(io::ErrorKind::NotFound.into()),
        };
        self.skipped += usize::from(if_readable(copied)?.is_none());
        self.path.pop();
        Ok(())
    }

    /// A link into the origin, as package managers make, would have a check run the origin's code.
    fn symlink(&self, from: &Folder, to: &Folder, name: &OsStr) -> io::Result<()> {
        let target = from.read_link(name)?;
        match Path::new(OsStr::from_bytes(&target)).strip_prefix(self.origin) {
            Ok(inside) => to.create_symlink(name, self.root.join(inside).as_os_str().as_bytes()),
            Err(_) => to.create_symlink(name, &target),
        }
    }

    fn folder(&mut self, from: &Folder, to: &Folder, name: &OsStr, depth: usize) -> io::Result<()> {
        let (from, to) = (from.child(name)?, to.create_path(name.as_ref())?);
        from.list()?.iter().try_for_each(|(name, _)| self.entry(&from, &to, name, depth + 1))
    }
}

/// Keeps the time of the last change, by which build tools tell what is fresh.
fn copy_file(from: &Folder, to: &Folder, name: &OsStr) -> io::Result<()> {
    let (source, status) = from.open_file(name)?;
    let copy = to.create_file(name, status.mode)?;
    copy_content(&source, &copy)?;
    copy.set_modified(UNIX_EPOCH + status.modified)?;
    set_mode(&copy, status.mode).map(drop)
}

/// A few of the paths `left_out` that `origin` has and `folder` lacks, the likeliest to matter first.
pub fn missing(origin: &Path, left_out: BTreeSet<PathBuf>, folder: &Path, barred: &[PathBuf]) -> Vec<PathBuf> {
    let is_in = |root: &Path, path: &Path| root.join(path).symlink_metadata().is_ok();
    // A folder that ignores all its own content, as `.venv` does, is named once.
    let topmost = |path: &PathBuf| path.ancestors().take_while(|it| !is_in(folder, it)).last().map(Path::to_owned);
    let missing: BTreeSet<PathBuf> = left_out.iter().filter(|it| !barred.contains(it)).filter_map(topmost).collect();
    let mut missing = Vec::from_iter(missing);
    missing.sort_by_key(|path| (!LIKELY_NEEDED.iter().any(|name| path.ends_with(name)), path.iter().count()));
    missing.into_iter().filter(|path| is_in(origin, path)).take(MAX_HINTS).collect()
}
