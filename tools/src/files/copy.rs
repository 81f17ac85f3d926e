//! Copying a file, a symlink or a tree.

use std::{fs, io, path::Path};

use rookery_os::files::{create_folder_like, identity, symlink};

use super::{refusal, replace::replace, resolved};

/// Merges into a folder that is there already. Symlinks are copied as links, and FIFOs, sockets and devices not at all.
pub fn copy(source: &Path, destination: &Path, may_be_folder: bool) -> io::Result<()> {
    let kind = source.symlink_metadata()?.file_type();
    if kind.is_dir() && !may_be_folder {
        return Err(refusal("it is a folder, which needs `recursive: true`"));
    }
    if !(kind.is_dir() || kind.is_file() || kind.is_symlink()) {
        return Err(refusal("it is not a file, a folder or a symlink"));
    }
    let real_source = resolved(source);
    let mut pending = vec![(source.to_owned(), destination.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let found = from.symlink_metadata()?;
        let original = identity(&from)?;
        let is_same = |other: &Path| identity(other).is_ok_and(|other| other == original);
        if is_same(&to) || to.canonicalize().is_ok_and(|end| is_same(&end)) {
            return Err(refusal("it cannot be copied onto itself"));
        }
        if found.is_dir() {
            if resolved(&to).starts_with(&real_source) {
                return Err(refusal("a folder cannot be copied into itself"));
            }
            create_folder_like(&to, &found)?;
            for entry in fs::read_dir(&from)? {
                let name = entry?.file_name();
                pending.push((from.join(&name), to.join(name)));
            }
        } else if found.is_symlink() {
            if to.is_symlink() {
                fs::remove_file(&to)?;
            }
            symlink(&from.read_link()?, &to)?;
        } else if found.is_file() && to.exists() {
            replace(&to, &mut fs::File::open(&from)?)?;
            fs::set_permissions(&to, found.permissions())?;
        } else if found.is_file() {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
