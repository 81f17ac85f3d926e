//! Giving a file new content, so that a crash or a full disk leaves the old.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    path::Path,
};

use rookery_os::{
    files::end_of_links,
    folder::{Attributes, Folder},
};
use uuid::Uuid;

use super::regular;
use crate::patch::journal::draft_name;

/// Follows symlinks, and keeps the file's mode, owner and attributes.
pub fn replace(path: &Path, content: &mut (impl Read + Seek)) -> io::Result<()> {
    // Opening a FIFO would wait for ever. Opening a file shows that the user may change it, which a rename does not ask.
    let old = match path.metadata().and_then(regular) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        found => Some((found?, File::options().write(true).open(path)?)),
    };
    let attributes = old.as_ref().map(|(metadata, file)| Attributes::of(file, metadata));
    match (swap_in(&end_of_links(path)?, content, attributes.as_ref()), old) {
        (Err(cause), Some((_, file))) if is_fixed_in_place(&cause) => write_over(file, content),
        (swapped, _) => swapped,
    }
}

fn swap_in(path: &Path, content: &mut impl Read, attributes: Option<&Attributes>) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
    let (folder, draft) = (Folder::open(&parent.canonicalize()?)?, draft_name(Uuid::now_v7()));
    let written = folder.create_from(&draft, content, attributes).and_then(|file| file.sync_all());
    let swapped = written.and_then(|()| folder.rename_over(&draft, name));
    swapped.inspect_err(|_| drop(folder.remove(&draft)))?;
    folder.sync()
}

/// Its folder takes no new file, or it is mounted on its own, as into a container.
fn is_fixed_in_place(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

/// What needs new room goes first, so that a full disk still leaves the old content.
fn write_over(mut file: File, content: &mut (impl Read + Seek)) -> io::Result<()> {
    let (old_length, new_length) = (file.seek(SeekFrom::End(0))?, content.seek(SeekFrom::End(0))?);
    content.seek(SeekFrom::Start(old_length))?;
    io::copy(content, &mut file).inspect_err(|_| drop(file.set_len(old_length)))?;
    content.rewind()?;
    file.rewind()?;
    io::copy(&mut content.take(old_length), &mut file)?;
    file.set_len(new_length)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_over_a_file_leaves_only_the_new_content() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for content in ["one", "longer", "end", ""] {
            write_over(file.reopen().unwrap(), &mut io::Cursor::new(content)).unwrap();
            assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
        }
    }
}
