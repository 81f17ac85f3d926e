//! The names under a root that are not ignored, folder by folder.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    in_parallel,
    rules::{self, Rules},
};
use crate::{
    evidence::Evidence,
    workspace::{UserPaths, exclude_files},
};

/// The walk goes level by level, and leaves out what it meets after this many.
pub const MAX_ENTRIES: usize = 1_000_000;
/// How many folders are listed before the entries are counted again.
const BATCH: usize = 2048;
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub struct Index {
    /// The root's comes first.
    pub listings: Vec<Arc<Listing>>,
    pub entries: usize,
}

pub struct Listing {
    /// The folder's path from the root, with a final slash. Empty for the root.
    pub prefix: String,
    /// One after the other.
    names: String,
    entries: Vec<Entry>,
    /// The names that are symlinks to folders, and where they lead.
    links: HashMap<String, PathBuf>,
    /// The fingerprint of the rules that it was given, and those that it hands down.
    inherited: u64,
    rules: Rules,
    evidence: Evidence,
}

struct Entry {
    name_bytes: u16,
    is_folder: bool,
}

impl Index {
    /// Takes over from `last` all that still holds.
    pub fn current(root: &Path, user: &UserPaths, last: Option<Arc<Self>>) -> Arc<Self> {
        let rules = Rules::around(root, user);
        let known = last.as_ref().map_or(&[][..], |last| &last.listings);
        let holds = in_parallel(known, |share| share.iter().map(|listing| listing.evidence.holds()).collect());
        let has_same_rules = known.first().is_some_and(|top| top.inherited == rules.fingerprint());
        if let Some(last) = last.as_ref().filter(|_| has_same_rules && !holds.contains(&false)) {
            return last.clone();
        }
        let fresh = known.iter().zip(holds).filter(|(_, holds)| *holds).map(|(listing, _)| (&*listing.prefix, listing));
        Arc::new(Self::walk(root, user, rules, &fresh.collect()))
    }

    fn walk(root: &Path, user: &UserPaths, rules: Rules, fresh: &HashMap<&str, &Arc<Listing>>) -> Self {
        let list = |(prefix, rules): &(String, Rules)| match fresh.get(&**prefix) {
            Some(listing) if listing.inherited == rules.fingerprint() => Arc::clone(listing),
            _ => Arc::new(Listing::read(root, prefix, rules, user)),
        };
        let mut index = Self { listings: Vec::new(), entries: 0 };
        let (mut folders, mut trees) = (vec![(String::new(), rules)], vec![root.to_owned()]);
        while index.listings.len() < folders.len() && index.entries < MAX_ENTRIES {
            let waiting = &folders[index.listings.len()..];
            for listing in in_parallel(&waiting[..waiting.len().min(BATCH)], |share| share.iter().map(list).collect()) {
                for (name, _) in listing.entries().filter(|(_, is_folder)| *is_folder) {
                    // A link is followed only to files that are not found otherwise, which rules out circles.
                    if let Some(target) = listing.links.get(name) {
                        if trees.iter().any(|tree| tree.starts_with(target) || target.starts_with(tree)) {
                            continue;
                        }
                        trees.push(target.clone());
                    }
                    folders.push((format!("{}{name}/", listing.prefix), listing.rules.clone()));
                }
                index.entries += listing.entries.len();
                index.listings.push(listing);
            }
        }
        index
    }
}

impl Listing {
    /// Each name, and whether it is a folder's.
    pub fn entries(&self) -> impl Iterator<Item = (&str, bool)> {
        self.entries.iter().scan(&*self.names, |rest, entry| {
            let name;
            (name, *rest) = rest.split_at(entry.name_bytes.into());
            Some((name, entry.is_folder))
        })
    }

    fn read(root: &Path, prefix: &str, inherited: &Rules, user: &UserPaths) -> Self {
        let folder: PathBuf = root.join(prefix).components().collect();
        let mut evidence = Evidence::default();
        let found = evidence.look(&folder).and_then(|_| named_entries(&folder)).unwrap_or_else(|cause| {
            evidence.note_failure(&cause);
            Vec::new()
        });
        let has = |wanted: &&str| found.iter().any(|(name, _)| name == wanted);
        let (rules, mut files) = match !prefix.is_empty() && has(&".git") {
            true => (Rules::default(), exclude_files(&folder, user)),
            false => (inherited.clone(), Vec::new()),
        };
        files.extend(rules::FILES.into_iter().filter(has).map(|name| folder.join(name)));
        files.retain(|file| evidence.look(file).is_ok());
        let rules = rules.with(&folder, files);

        let (mut names, mut entries, mut links) = (String::new(), Vec::new(), HashMap::new());
        for (name, kind) in found.iter().filter(|(name, _)| !VERSION_CONTROL.contains(&&**name)) {
            let path = folder.join(name);
            let target =
                (kind.is_symlink() && evidence.look(&path).is_ok() && path.is_dir()).then(|| path.canonicalize());
            let is_folder = kind.is_dir() || matches!(target, Some(Ok(_)));
            let Ok(name_bytes) = name.len().try_into() else { continue };
            if !rules.exclude(&path, is_folder) {
                names += name;
                entries.push(Entry { name_bytes, is_folder });
                links.extend(target.into_iter().flatten().map(|target| (name.clone(), target)));
            }
        }
        names.shrink_to_fit();
        entries.shrink_to_fit();
        Self { prefix: prefix.to_owned(), names, entries, links, inherited: inherited.fingerprint(), rules, evidence }
    }
}

/// A name that is not UTF-8 could not be sent.
fn named_entries(folder: &Path) -> io::Result<Vec<(String, fs::FileType)>> {
    let named = |entry: fs::DirEntry| Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?));
    fs::read_dir(folder)?.take(MAX_ENTRIES).filter_map(|entry| entry.map(named).transpose()).collect()
}
