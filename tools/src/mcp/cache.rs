//! Servers' tool lists on disk, so that a turn need not start a server to know them. Every method blocks.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use rookery_domain::mcp::{Link, Transport};
use rookery_os::files;

use super::Listing;

const MAX_FILES: usize = 512;
/// An older list is still used, while its server is started to give a new one.
pub const LIST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// The file of one server.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    link: Arc<Link>,
}

impl crate::Tools {
    pub fn mcp_cache(&self, link: Arc<Link>) -> Cache {
        Cache { folder: self.paths.mcp_cache.clone(), link }
    }
}

impl Cache {
    /// With how much of its life is left.
    pub fn load(&self) -> Option<(Arc<Listing>, Duration)> {
        let path = self.path();
        let left = LIST_LIFE.saturating_sub(modified(&path)?.elapsed().unwrap_or_default());
        Some((serde_json::from_slice(&fs::read(&path).ok()?).ok()?, left))
    }

    /// A file that a crash has torn does not parse, and so counts as missing.
    pub fn save(&self, listing: &Listing) -> io::Result<()> {
        files::create_private_folder(&self.folder)?;
        fs::write(self.path(), serde_json::to_vec(listing)?)?;
        let mut all: Vec<PathBuf> = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()).collect();
        if all.len() > MAX_FILES {
            all.sort_by_cached_key(|path| modified(path));
            all[..all.len() - MAX_FILES].iter().try_for_each(fs::remove_file)?;
        }
        Ok(())
    }

    /// A program or script that has changed is another server.
    fn path(&self) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (&self.link.name, &self.link.transport).hash(&mut hasher);
        if let Transport::Stdio(program) = &self.link.transport {
            let named = program.args.iter().map(|arg| arg.expose().as_ref()).chain([&*program.command]);
            let files = named.map(|path: &Path| program.cwd.join(path)).filter(|path| path.is_file());
            files.for_each(|path| modified(&path).hash(&mut hasher));
        }
        self.folder.join(format!("{:016x}.json", hasher.finish()))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
