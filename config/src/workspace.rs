//! `[workspace]`: what an isolated folder needs besides the project's recorded files.

use std::path::{Path, PathBuf};

use crate::{ConfigError, lookup::Lookup, project::ProjectFile};

/// A project's own settings, from its root.
pub const PROJECT_FILE: &str = ".rookery/config.toml";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FolderSetup {
    /// Ignored paths to copy, from the project's root.
    pub copy: Vec<PathBuf>,
    pub command: Option<String>,
}

impl FolderSetup {
    pub(crate) fn read(all: &Lookup) -> Result<Self, ConfigError> {
        let table = all.get("workspace").table()?;
        let copy = table.get("copy").texts()?.into_iter().map(PathBuf::from).collect();
        Ok(Self { copy, command: table.get("setup").text()?.filter(|command| !command.trim().is_empty()) })
    }

    /// With what the file at a project's root adds, whether or not the project is trusted.
    pub fn with_project(mut self, root: &Path) -> Result<Self, ConfigError> {
        let file = ProjectFile { path: root.join(PROJECT_FILE), root: root.to_owned(), is_trusted: false };
        let own = Self::read(&Lookup::root(&file.parse()?))?;
        self.copy.extend(own.copy);
        Ok(Self { command: own.command.or(self.command), ..self })
    }
}
