mod checkpoints;
mod crashes;
mod diffs;
mod folders;
mod merges;
mod repositories;
mod storage;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use rookery_domain::{Checkpoint, FileSpan, ThreadId};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use tempfile::TempDir;

use super::{Folder, WorkspaceError, Workspaces, store::Id};

/// A project, and beside it a home that does not exist yet.
struct Project {
    scratch: TempDir,
    root: PathBuf,
    home: PathBuf,
    workspaces: Workspaces,
}

impl Project {
    /// No repository.
    fn plain(script: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, home) = (base.join("project"), base.join("home"));
        fs::create_dir(&root).unwrap();
        sh(&root, script);
        Self { scratch, root, workspaces: workspaces(&home), home }
    }

    /// With one commit of what `script` makes.
    fn repository(script: &str) -> Self {
        Self::plain(&format!("git init -q -b main\n{script}\ngit add -A; git commit -q --allow-empty -m first"))
    }

    fn restart(&mut self) {
        self.workspaces = workspaces(&self.home);
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.root, script)
    }

    fn checkpoint(&self) -> Checkpoint {
        self.workspaces.checkpoint(&self.root, None).unwrap()
    }

    fn turn(&self, script: &str) -> FileSpan {
        let before = self.checkpoint();
        self.sh(script);
        FileSpan { before, after: self.checkpoint() }
    }

    fn merge(&self, spans: &[FileSpan]) -> Result<(), WorkspaceError> {
        self.workspaces.plan_merge(&self.root, spans)?.apply()
    }

    fn revert(&self, spans: &[FileSpan]) -> Result<(), WorkspaceError> {
        self.merge(&spans.iter().rev().cloned().map(FileSpan::reversed).collect::<Vec<_>>())
    }

    fn fork(&self, from: &Checkpoint) -> Folder {
        let folder = self.workspaces.folder(ThreadId::generate());
        assert_eq!(folder.create(from, &[]).unwrap(), [""; 0]);
        folder.finish(None).unwrap();
        folder
    }

    /// What `script` does in `folder`, from as far as it was merged.
    fn work(&self, folder: &Folder, script: &str) -> FileSpan {
        sh(folder.path(), script);
        FileSpan { before: folder.merged().unwrap(), after: self.workspaces.checkpoint(folder.path(), None).unwrap() }
    }

    /// The paths in `checkpoint`.
    fn recorded(&self, checkpoint: &Checkpoint) -> Vec<String> {
        let mut objects = self.workspaces.0.objects().unwrap();
        let nothing = objects.put_tree([].into_iter()).unwrap();
        let changes = objects.changes(nothing, Id::parse(&checkpoint.id).unwrap()).unwrap();
        changes.keys().map(|path| path.display().to_string()).collect()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    fn tree(&self) -> Tree {
        tree(&self.root)
    }
}

fn workspaces(home: &Path) -> Workspaces {
    Workspaces::new(home.join("rookery"), home.to_owned(), home.join("rookery/patches"))
}

fn sh(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env_clear().env("PATH", env!("PATH"));
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let output = command.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// Every name under a folder but its `.git`, with mode and content.
type Tree = BTreeMap<PathBuf, String>;

fn tree(root: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let description = if metadata.is_dir() {
                folders.push(path.clone());
                "folder".to_owned()
            } else if metadata.is_symlink() {
                format!("link to {:?}", fs::read_link(&path).unwrap())
            } else {
                let bytes = fs::read(&path).unwrap();
                let text = if bytes.len() < 200 {
                    bytes.escape_ascii().to_string()
                } else {
                    Id::of_content(&bytes).to_string()
                };
                format!("{:o} {text}", metadata.permissions().mode())
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), description);
        }
    }
    tree
}

fn conflicts(outcome: Result<(), WorkspaceError>) -> Vec<String> {
    let Err(WorkspaceError::Conflict(paths)) = outcome else { panic!("no conflict: {outcome:?}") };
    paths.iter().map(|path| path.display().to_string()).collect()
}

/// Makes file modes bind this test's thread, even if it runs as root.
fn obey_modes() {
    let mut sets = capabilities(None).unwrap();
    sets.effective -= CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH;
    set_capabilities(None, sets).unwrap();
}

/// One of each kind of file and name.
const ODD_FILES: &str = r#"
    mkdir -p deep/er "$(printf 'dir\377')"
    printf 'a\r\nb\r\n' > crlf; printf '\0\1\377' > binary; : > empty; echo x > deep/er/file
    echo run > script; chmod 755 script; echo key > private; chmod 600 private; echo kept > fixed; chmod 444 fixed
    ln -s nowhere dangling; ln -s deep link; ln -s /etc/passwd outside
    echo odd > "$(printf 'dir\377/caf\351')"; echo odd > "$(printf 'new\nline')"; echo odd > ' a "b" \c'; echo odd > -é
    seq 400000 > large
"#;
