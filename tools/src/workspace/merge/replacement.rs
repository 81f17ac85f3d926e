//! One file of a merge, in the terms of a patch's transaction. Its content is streamed from the store.

use std::{cell::RefCell, ffi::OsStr, fs::File, io, path::Path};

use rookery_os::folder::{self, Folder};

use crate::{
    patch::{
        PatchError,
        disk::Disk,
        journal::{Fingerprint, Record, is_temporary},
        transaction::Replacement,
    },
    workspace::store::{
        Objects,
        tree::{Change, Entry, Kind},
    },
};

pub struct Stored<'a, 'store> {
    pub objects: &'a RefCell<Objects<'store>>,
    pub change: Change,
    pub replaces_folder: bool,
}

impl Replacement for Stored<'_, '_> {
    fn record(&self, path: &Path) -> Record {
        let Change { before, after } = self.change;
        let differ_in_mode_alone = before.zip(after).is_some_and(|(before, after)| {
            before.id == after.id && matches!((before.kind, after.kind), (Kind::File(_), Kind::File(_)))
        });
        let fingerprint = |side: Option<Entry>| match side.map(|entry| (entry.kind, entry.id.to_string())) {
            None => Fingerprint::Missing,
            Some((Kind::File(mode), hash)) if differ_in_mode_alone => Fingerprint::FileWithMode(hash, mode),
            Some((Kind::File(_), hash)) => Fingerprint::File(hash),
            Some((Kind::Symlink, hash)) => Fingerprint::Symlink(hash),
            Some((Kind::Folder, _)) => Fingerprint::Folder,
        };
        Record::new(
            path,
            if self.replaces_folder { Fingerprint::Folder } else { fingerprint(before) },
            fingerprint(after),
        )
    }

    fn is_unchanged(&self, disk: &mut Disk, record: &Record, now_at: &Path) -> Result<bool, PatchError> {
        if self.replaces_folder && now_at != record.path {
            return disk.inspect(now_at, false, holds_only_spares);
        }
        let found = disk.fingerprint(now_at)?;
        let keeps_mode = match (&found, self.change.before) {
            (Fingerprint::FileWithMode(_, mode), Some(before)) => before.kind == Kind::File(*mode),
            _ => true,
        };
        Ok(keeps_mode && record.comparable(found) == record.before)
    }

    fn write(&self, folder: &Folder, name: &OsStr, draft: &OsStr) -> io::Result<Option<File>> {
        let Some(new) = self.change.after else { return Ok(None) };
        let mut objects = self.objects.borrow_mut();
        let Kind::File(mode) = new.kind else {
            return folder.create_symlink(draft, &objects.content(new.id).map_err(io::Error::other)?).map(|()| None);
        };
        let file = folder.create_file(draft, 0o600)?;
        objects.copy_content(new.id, &file).map_err(io::Error::other)?;
        match self.change.before.map(|old| old.kind) {
            Some(Kind::File(_)) => folder.pass_attributes(name, &file, mode)?,
            _ => _ = folder::set_mode(&file, mode)?,
        }
        Ok(Some(file))
    }
}

fn holds_only_spares(parent: &Folder, name: &OsStr) -> io::Result<bool> {
    if parent.status(name)?.is_none_or(|status| status.kind != folder::Kind::Folder) {
        return Ok(false);
    }
    let folder = parent.child(name)?;
    for (name, _) in folder.list()? {
        if !is_temporary(&name) && !holds_only_spares(&folder, &name)? {
            return Ok(false);
        }
    }
    Ok(true)
}
