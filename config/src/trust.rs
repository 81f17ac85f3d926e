//! Which `[projects."path"]` entry speaks for a folder.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{
    ConfigError, Source,
    file::{read_text, unreadable},
    lookup::Lookup,
};

#[derive(Clone, Copy)]
pub enum Trust {
    Trusted,
    Untrusted,
}

pub struct Projects(HashMap<PathBuf, Trust>);

impl Projects {
    pub fn read(table: Lookup) -> Result<Self, ConfigError> {
        let mut projects = HashMap::new();
        for (path, project) in table.entries()? {
            let level = project.table()?.get("trust_level");
            if let Some(trust) = level.choice(&[("trusted", Trust::Trusted), ("untrusted", Trust::Untrusted)])? {
                projects.insert(PathBuf::from(path), trust);
            }
        }
        Ok(Self(projects))
    }

    /// The entry of the folder itself, else that of its git checkout. Other parents do not count:
    /// trusting `~/code` must not trust everything that is later cloned into it.
    pub fn trust(&self, cwd: &Path) -> Option<Trust> {
        if self.0.is_empty() {
            return None;
        }
        let entry = |folder: &Path| self.0.get(folder).copied();
        let of_folder = |folder: &Path| {
            entry(folder).or_else(|| {
                let checkout = checkout_of(folder)?;
                entry(checkout).or_else(|| entry(&main_checkout(checkout)?))
            })
        };
        entry(cwd).or_else(|| of_folder(&cwd.canonicalize().ok()?))
    }
}

/// What the configuration says of a folder's project.
pub struct ProjectTrust {
    /// The root of its checkout, or else the folder itself.
    pub project: PathBuf,
    /// Its path as a key of TOML.
    pub key: String,
    /// False if the folder or its project is marked untrusted, and else true if the project is trusted.
    pub is_trusted: Option<bool>,
}

impl Source {
    /// Blocks.
    pub fn project_trust(&self, folder: &Path) -> Result<ProjectTrust, ConfigError> {
        let real = folder.canonicalize().map_err(|cause| unreadable(folder, cause))?;
        let project = checkout_of(&real).unwrap_or(&real).to_owned();
        let name = project.to_str().filter(|_| real.is_dir());
        let name = name.ok_or_else(|| unreadable(folder, "it is not a folder with a Unicode path"))?;
        let key = toml_edit::Key::new(name).to_string();

        let stack = self.stack()?;
        let all = stack.merged(stack.profile()?.map(|(_, profile)| profile).as_ref());
        let projects = Projects::read(Lookup::root(&all).get("projects"))?;
        let is_trusted = match (projects.trust(folder), projects.trust(&project)) {
            (Some(Trust::Untrusted), _) | (_, Some(Trust::Untrusted)) => Some(false),
            (_, trust) => trust.map(|_| true),
        };
        Ok(ProjectTrust { project, key, is_trusted })
    }
}

pub fn checkout_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|parent| parent.join(".git").exists())
}

/// The checkout that a linked worktree belongs to.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let pointed_to = |folder: &Path, file: &str, prefix: &str| {
        let text = read_text(&folder.join(file)).ok()??;
        folder.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let record = pointed_to(worktree, ".git", "gitdir:")?;
    // Any download can claim to be a worktree. Only the repository's own record proves it.
    let is_registered = pointed_to(&record, "gitdir", "")? == worktree.join(".git");
    let records = record.parent().filter(|records| is_registered && records.ends_with(".git/worktrees"))?;
    Some(records.parent()?.parent()?.to_owned())
}
