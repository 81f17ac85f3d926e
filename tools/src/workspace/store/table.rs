//! A hash table in a file: one page of header, then a power of two of pages, each a bucket of slots.
//!
//! A slot never moves and lies within one sector, so a power cut leaves each either old or new.

use std::{fs::File, io, path::Path};

use rookery_os::{bytes::FileExt, files::private_file};
use uuid::Uuid;

use super::Id;

const PAGE_BYTES: usize = 4096;
const SLOT_BYTES: usize = 64;
pub const SLOTS_PER_BUCKET: usize = PAGE_BYTES / SLOT_BYTES;
const FORMAT: &[u8; 24] = b"rookery checkpoints 1\n\0\0";

type Page = [[u8; SLOT_BYTES]; SLOTS_PER_BUCKET];
const EMPTY_PAGE: Page = [[0; SLOT_BYTES]; SLOTS_PER_BUCKET];

/// Where an object is.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: Id,
    /// Counts from one. Zero marks a free slot.
    pub segment: u64,
    pub offset: u64,
    pub length: u64,
    /// When a checkpoint's record was last made, in nanoseconds since 1970. Zero for other objects.
    pub made: u64,
}

impl Slot {
    fn encode(&self) -> [u8; SLOT_BYTES] {
        let mut bytes = [0; SLOT_BYTES];
        bytes[..32].copy_from_slice(&self.id.0);
        bytes[32..]
            .copy_from_slice([self.segment, self.offset, self.length, self.made].map(u64::to_le_bytes).as_flattened());
        bytes
    }

    fn decode(bytes: &[u8; SLOT_BYTES]) -> Option<Self> {
        let (id, numbers) = bytes.split_first_chunk()?;
        let [segment, offset, length, made] = <[_; 4]>::try_from(numbers.as_chunks().0).ok()?.map(u64::from_le_bytes);
        (segment != 0).then_some(Self { id: Id(*id), segment, offset, length, made })
    }
}

pub struct Table {
    pub file: File,
    pub buckets: u64,
    /// Secret, so that no one can craft files that all land in one bucket.
    salt: u64,
}

impl Table {
    /// With the salt of `model`, each of its buckets maps to neighbouring ones here.
    pub fn create(path: &Path, buckets: u64, model: Option<&Self>) -> io::Result<Self> {
        let salt = model.map_or_else(|| Uuid::now_v7().as_u64_pair().1 | 1, |model| model.salt);
        let file = private_file().read(true).truncate(true).open(path)?;
        file.write_all_at(&[&FORMAT[..], &salt.to_le_bytes()].concat(), 0)?;
        file.set_len(position(buckets))?;
        Ok(Self { file, buckets, salt })
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let (mut format, mut salt) = ([0; FORMAT.len()], [0; 8]);
        file.read_exact_at(&mut format, 0)?;
        file.read_exact_at(&mut salt, FORMAT.len() as u64)?;
        let buckets = (file.metadata()?.len() / PAGE_BYTES as u64).saturating_sub(1);
        if format != *FORMAT || !buckets.is_power_of_two() {
            return Err(io::Error::other(format!("{} is damaged, or from a newer Rookery", path.display())));
        }
        Ok(Self { file, buckets, salt: u64::from_le_bytes(salt) })
    }

    pub fn get(&self, id: Id) -> io::Result<Option<Slot>> {
        Ok(self.page(self.bucket_of(id))?.iter().filter(|slot| slot.starts_with(&id.0)).find_map(Slot::decode))
    }

    pub fn slots_in(&self, bucket: u64) -> io::Result<Vec<Slot>> {
        Ok(self.page(bucket)?.iter().filter_map(Slot::decode).collect())
    }

    /// Adds or replaces slots, and gives back those whose bucket is full.
    pub fn insert(&self, mut slots: Vec<Slot>) -> io::Result<Vec<Slot>> {
        slots.sort_unstable_by_key(|slot| self.bucket_of(slot.id));
        let mut left_over = Vec::new();
        for group in slots.chunk_by(|one, other| self.bucket_of(one.id) == self.bucket_of(other.id)) {
            let bucket = self.bucket_of(group[0].id);
            let mut page = self.page(bucket)?;
            for slot in group {
                let own = page.iter().position(|place| place.starts_with(&slot.id.0));
                match own.or_else(|| page.iter().position(|place| *place == [0; SLOT_BYTES])) {
                    Some(place) => page[place] = slot.encode(),
                    None => left_over.push(*slot),
                }
            }
            self.file.write_all_at(page.as_flattened(), position(bucket))?;
        }
        Ok(left_over)
    }

    fn page(&self, bucket: u64) -> io::Result<Page> {
        let mut page = EMPTY_PAGE;
        self.file.read_exact_at(page.as_flattened_mut(), position(bucket))?;
        Ok(page)
    }

    fn bucket_of(&self, id: Id) -> u64 {
        let mixed = u64::from_le_bytes(id.0.as_chunks().0[0]).wrapping_mul(self.salt);
        ((u128::from(mixed) * u128::from(self.buckets)) >> 64) as u64
    }
}

fn position(bucket: u64) -> u64 {
    (bucket + 1) * PAGE_BYTES as u64
}
