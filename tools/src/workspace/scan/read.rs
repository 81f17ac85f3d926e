//! Reads the files that a survey found stale into the store, and the trees above them.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rookery_os::folder::{Folder, Status};

use super::{Node, settling_time, stamp};
use crate::workspace::{
    Result,
    error::{IoContext, if_readable},
    limits::MAX_BUFFERED_BYTES,
    store::{
        Id, Objects,
        record::Unrecorded,
        tree::{Entry, Kind},
    },
};

/// A file that changes while it is read is read this often at most.
const ATTEMPTS: usize = 3;
/// Reading this much costs about what opening a file does.
const BYTES_PER_EFFORT: u64 = 16 << 10;

/// Gives the effort that it took, in small files.
pub fn store_stale(
    (root, opened): (&Path, &Folder),
    node: &mut Node,
    objects: &mut Objects,
    unrecorded: &mut Unrecorded,
) -> Result<u64> {
    let mut reader = Reader { root, objects, unrecorded, path: PathBuf::new(), buffer: Vec::new(), effort: 0 };
    if node.is_stale {
        reader.folder(opened, node)?;
    }
    Ok(reader.effort)
}

struct Reader<'a, 'store> {
    root: &'a Path,
    objects: &'a mut Objects<'store>,
    unrecorded: &'a mut Unrecorded,
    path: PathBuf,
    buffer: Vec<u8>,
    effort: u64,
}

impl Reader<'_, '_> {
    fn folder(&mut self, folder: &Folder, node: &mut Node) -> Result<()> {
        for child in node.children.iter_mut().filter(|child| child.is_stale) {
            self.path.push(&child.name);
            self.entry(folder, child)?;
            if child.is_stale {
                self.unrecorded.left_out.insert(self.path.clone());
            }
            self.path.pop();
        }
        node.children.retain(|child| !(child.is_stale || (child.entry.is_folder() && child.children.is_empty())));
        node.entry.id = self.objects.put_tree(node.children.iter().map(|child| (&child.name, &child.entry)))?;
        node.is_stale = false;
        Ok(())
    }

    /// What is gone or unreadable stays stale.
    fn entry(&mut self, parent: &Folder, node: &mut Node) -> Result<()> {
        let outcome = match node.entry.kind {
            Kind::Folder => match if_readable(parent.child(&node.name)) {
                Ok(Some(folder)) => return self.folder(&folder, node),
                unopened => unopened.map(drop),
            },
            Kind::File(_) => self.file(parent, node),
            Kind::Symlink => self.symlink(parent, node),
        };
        outcome.or_else(|error| Err(error).at(&self.root.join(&self.path)))
    }

    fn file(&mut self, parent: &Folder, node: &mut Node) -> io::Result<()> {
        for _ in 0..ATTEMPTS {
            let started = SystemTime::now();
            let Some((file, status)) = if_readable(parent.open_file(&node.name))? else { break };
            let entry = Entry { kind: Kind::File(status.mode), id: self.content(&file, status.size)? };
            self.settle(node, entry, &status, started);
            if Status::of(&file)? == status {
                break;
            }
        }
        Ok(())
    }

    fn symlink(&mut self, parent: &Folder, node: &mut Node) -> io::Result<()> {
        let started = SystemTime::now();
        let Some(status) = if_readable(parent.status(&node.name))?.flatten() else { return Ok(()) };
        let Some(target) = if_readable(parent.read_link(&node.name))? else { return Ok(()) };
        let id = self.objects.put_content(&target)?;
        self.settle(node, Entry { kind: Kind::Symlink, id }, &status, started);
        Ok(())
    }

    /// Reads no more than `size`, so that a growing file ends.
    fn content(&mut self, mut file: &File, size: u64) -> io::Result<Id> {
        if size <= MAX_BUFFERED_BYTES as u64 {
            self.buffer.clear();
            self.buffer.reserve(size as usize);
            file.take(size).read_to_end(&mut self.buffer)?;
            return self.objects.put_content(&self.buffer);
        }
        let id = blake3::Hasher::new().update_reader(file.take(size))?.finalize().into();
        if self.objects.contains(id)? {
            return Ok(id);
        }
        file.rewind()?;
        self.objects.put_stream(file.take(size))
    }

    fn settle(&mut self, node: &mut Node, entry: Entry, status: &Status, read_from: SystemTime) {
        let shows_next_change = status.changed_at() + settling_time(status) < read_from;
        (node.entry, node.stamp, node.is_stale) = (entry, if shows_next_change { stamp(status) } else { 0 }, false);
        self.effort += 1 + status.size / BYTES_PER_EFFORT;
    }
}
