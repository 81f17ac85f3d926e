//! Makes a new folder durable.

use std::{fs::File, io, path::Path};

use rookery_os::folder::{Folder, Kind};

use crate::workspace::error::if_readable;

/// Syncing the whole file system also waits for other programs' writes, so it pays only for more entries than this.
const MAX_SINGLE_SYNCS: usize = 128;

/// `roots` are in one folder, and need not exist.
pub fn flush(roots: &[&Path]) -> io::Result<()> {
    let (mut folders, mut files) = (Vec::new(), Vec::<File>::new());
    for root in roots {
        folders.extend(if_readable(Folder::open(root))?);
    }
    let mut listed = 0;
    while listed < folders.len() {
        for (name, kind) in folders[listed].list()? {
            if Folder::CAN_SYNC_FILE_SYSTEM && folders.len() + files.len() >= MAX_SINGLE_SYNCS {
                return folders[0].sync_file_system();
            }
            match kind {
                Kind::Folder => folders.extend(if_readable(folders[listed].child(&name))?),
                Kind::File => files.extend(if_readable(folders[listed].open_file(&name))?.map(|(file, _)| file)),
                Kind::Symlink | Kind::Special => {}
            }
        }
        listed += 1;
    }
    files.iter().try_for_each(rookery_os::files::sync)?;
    folders.iter().try_for_each(Folder::sync)?;
    roots.first().and_then(|root| root.parent()).map_or(Ok(()), rookery_os::files::sync_folder)
}
