mod crashes;
mod diffs;
mod edits;
mod files;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::{PatchError, Plan, TurnDiff, plan};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn wrap(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

/// Every name under a folder, with its content and whether it is executable.
type Tree = BTreeMap<PathBuf, String>;

/// A project, and beside it a folder for journals that does not exist yet.
struct Project {
    _scratch: TempDir,
    root: PathBuf,
    journals: PathBuf,
    diff: TurnDiff,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = TempDir::new().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, journals) = (base.join("project"), base.join("state/journals"));
        fs::create_dir(&root).unwrap();
        let project = Self { _scratch: scratch, root, journals, diff: TurnDiff::default() };
        for (name, content) in files {
            project.write(name, content);
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn plan(&self, body: &str) -> Result<Plan, PatchError> {
        plan(&wrap(body), &self.root)
    }

    fn patch(&mut self, body: &str) -> Result<(), PatchError> {
        self.plan(body)?.apply(&self.journals, &mut self.diff)
    }

    fn journal_count(&self) -> usize {
        fs::read_dir(&self.journals).map_or(0, Iterator::count)
    }

    fn tree(&self) -> Tree {
        let mut tree = Tree::new();
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let description = if metadata.is_dir() {
                    folders.push(path.clone());
                    "folder".to_owned()
                } else if metadata.is_symlink() {
                    format!("link to {}", fs::read_link(&path).unwrap().display())
                } else {
                    let is_executable = metadata.permissions().mode() & 0o100 != 0;
                    format!("{is_executable} {}", fs::read(&path).unwrap().escape_ascii())
                };
                tree.insert(path.strip_prefix(&self.root).unwrap().to_owned(), description);
            }
        }
        tree
    }
}
