//! One ordered map, in layers. A key's newest layer decides its value.
//!
//! Every commit goes to sled. But sled keeps a table of all its pages in memory, and replays its file when it opens,
//! so it must stay small. Once a [`Generation`] is full the next takes its place, and the full one is *cooled*: moved
//! into the [`Cold`] file, beside the writer, and removed.

mod cold;
mod generation;
mod scan;

use std::{
    fs, io, mem,
    ops::RangeBounds,
    path::{Path, PathBuf},
    sync::Arc,
};

use cold::Cold;
use generation::Generation;
use parking_lot::{Mutex, RwLock};
use rookery_os::files;
use scan::Scan;
pub use sled::IVec as Bytes;

use crate::{Direction, Error, Result};

/// sled cannot even be read after a failed write, so commits are refused while there is still this much room.
/// Deleting stays possible.
const RESERVED_BYTES: u64 = 16 << 20;
const ENTRIES_PER_CHECK: usize = 256;

/// A key with its value, or with none if it is removed.
pub type Write = (Bytes, Option<Bytes>);

pub struct Tree {
    folder: PathBuf,
    layers: RwLock<Arc<Layers>>,
    /// Becomes the hot generation at the next sync.
    next: Mutex<Option<Generation>>,
    /// Held while the cold file is written.
    cooling: Mutex<()>,
}

#[derive(Clone)]
struct Layers {
    hot: Arc<Generation>,
    /// The generation before, until it is cooled. All of it is durable.
    sealed: Option<Arc<Generation>>,
    cold: Option<Arc<Cold>>,
}

impl Tree {
    pub fn create(folder: &Path) -> io::Result<()> {
        Generation::create(folder, 1)
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        let cold = Cold::open(folder)?.map(Arc::new);
        let cooled = cold.as_ref().map_or(0, |cold| cold.generation);
        let (mut hot, mut sealed) = (Arc::new(Generation::open(folder, cooled + 1)?), None);
        if Generation::folder(folder, cooled + 2).try_exists()? {
            sealed = Some(mem::replace(&mut hot, Arc::new(Generation::open(folder, cooled + 2)?)));
            // The host that made it may not have lived to do this.
            files::sync_folder(folder)?;
        }
        remove_cooled(folder, cooled);
        let layers = RwLock::new(Arc::new(Layers { hot, sealed, cold }));
        Ok(Self { folder: folder.to_owned(), layers, next: Mutex::default(), cooling: Mutex::default() })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let layers = self.layers();
        layers.hot.get(key)?.map_or_else(|| layers.beneath_hot(key), Ok)
    }

    /// It may or may not show what is written meanwhile.
    pub fn scan<K: AsRef<[u8]>>(&self, range: impl RangeBounds<K>, direction: Direction) -> Scan {
        let bounds = (range.start_bound().map(AsRef::as_ref), range.end_bound().map(AsRef::as_ref));
        Scan::new(&self.layers(), bounds, direction)
    }

    /// sled keeps the first part of a batch that meets a damaged page, so such a batch must not be begun.
    pub fn check_page(&self, key: &[u8]) -> Result<()> {
        self.layers().hot.get(key).map(drop)
    }

    /// Applies all or none. Only the writer may.
    pub fn apply(&self, writes: &[Write]) -> Result<()> {
        let layers = self.layers();
        layers.hot.apply(writes, |key| !matches!(layers.beneath_hot(key), Ok(None)))
    }

    /// Makes all that was applied durable. Only the writer may.
    pub fn sync(&self) -> Result<()> {
        self.layers().hot.sync()?;
        // Here, no write to the old generation can be waiting for a sync that would go to the new one.
        let mut next = self.next.lock();
        if let Some(next) = next.take() {
            self.change(|layers| layers.sealed = Some(mem::replace(&mut layers.hot, Arc::new(next))));
        }
        Ok(())
    }

    pub fn check_room(&self, bytes: u64) -> Result<()> {
        if self.layers().hot.free_bytes().is_ok_and(|free| free < RESERVED_BYTES + bytes) {
            return Err(Error::Unavailable("the disk that holds it is full".into()));
        }
        Ok(())
    }

    /// Whether [`tend`](Self::tend) has work, and the room for it.
    pub fn needs_tending(&self) -> bool {
        let (next, layers) = (self.next.lock(), self.layers());
        (layers.sealed.is_some() || next.is_none() && layers.hot.is_full())
            && self.check_room(RESERVED_BYTES + 2 * generation::FULL_BYTES).is_ok()
    }

    /// Takes the next step towards a small hot generation. It blocks.
    pub fn tend(&self) -> Result<()> {
        let has_sealed = self.layers().sealed.is_some();
        if has_sealed { self.cool() } else { self.prepare_next() }
    }

    /// Makes the generation that takes over at the next sync, unless the last change is still under way.
    pub fn prepare_next(&self) -> Result<()> {
        let _alone = self.cooling.lock();
        let (next, layers) = (self.next.lock(), self.layers());
        if next.is_some() || layers.sealed.is_some() {
            return Ok(());
        }
        drop(next);
        let number = layers.hot.number + 1;
        Generation::create(&self.folder, number)?;
        let next = Generation::open(&self.folder, number)?;
        *self.next.lock() = Some(next);
        Ok(())
    }

    /// Moves the sealed generation, if there is one, into the cold file.
    pub fn cool(&self) -> Result<()> {
        let _alone = self.cooling.lock();
        let Layers { sealed: Some(sealed), cold, .. } = Layers::clone(&self.layers()) else { return Ok(()) };
        let (number, writes) = (sealed.number, self.while_there_is_room(sealed.all()));
        let cold = match cold {
            Some(cold) => cold.extended(writes, number)?,
            None => Cold::draft(&self.folder, writes, number)?.install(&self.folder)?,
        };
        self.change(|layers| (layers.sealed, layers.cold) = (None, Some(Arc::new(cold))));
        if let Some(sealed) = Arc::into_inner(sealed) {
            sealed.close()?;
        }
        remove_cooled(&self.folder, number);
        Ok(())
    }

    /// The cold file reuses its room, but hardly ever gets shorter. This puts a copy in its place, if that is smaller.
    pub fn shrink(&self, may_go_on: impl Fn() -> Result<()>) -> Result<()> {
        let _alone = self.cooling.lock();
        let Some(cold) = self.layers().cold.clone() else { return Ok(()) };
        let writes = self.while_there_is_room(cold.all()).map(|write| may_go_on().and(write));
        let copy = Cold::draft(&self.folder, writes, cold.generation)?;
        if copy.is_smaller(&self.folder)? {
            let copy = Arc::new(copy.install(&self.folder)?);
            self.change(|layers| layers.cold = Some(copy));
        }
        Ok(())
    }

    /// Upkeep must never be what fills the disk under the running agents.
    fn while_there_is_room(&self, writes: impl Iterator<Item = Result<Write>>) -> impl Iterator<Item = Result<Write>> {
        writes.enumerate().map(|(done, write)| match done % ENTRIES_PER_CHECK {
            0 => self.check_room(RESERVED_BYTES).and(write),
            _ => write,
        })
    }

    fn layers(&self) -> Arc<Layers> {
        self.layers.read().clone()
    }

    fn change(&self, change: impl FnOnce(&mut Layers)) {
        let mut layers = self.layers.write();
        let earlier = layers.clone();
        change(Arc::make_mut(&mut layers));
        // Closing a layer takes time, and nobody is to wait for that.
        drop((layers, earlier));
    }
}

impl Layers {
    fn beneath_hot(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let sealed = self.sealed.as_ref().map_or(Ok(None), |sealed| sealed.get(key))?;
        sealed.map_or_else(|| self.cold.as_ref().map_or(Ok(None), |cold| cold.get(key)), Ok)
    }
}

/// What cannot be removed now is harmless, since the cold file says which generations it holds.
fn remove_cooled(folder: &Path, cooled: u64) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| Generation::number_of(path).is_some_and(|number| number <= cooled)) {
        // The cold file may be new, and its name must be durable before its source goes.
        if let Err(error) = files::sync_folder(folder).and_then(|()| fs::remove_dir_all(&path)) {
            tracing::warn!(%error, path = %path.display(), "cannot remove a generation that was cooled");
        }
    }
}
