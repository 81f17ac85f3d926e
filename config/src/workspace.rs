//! `[workspace]`: what an isolated folder needs besides the project's recorded files.

use std::path::{Path, PathBuf};

use crate::{
    ConfigError,
    file::{read_text, unreadable},
    layer::Node,
    lookup::Lookup,
};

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

    /// With what a project's file adds. No other key of that file counts, since anyone may have written it.
    pub fn with_project(mut self, root: &Path) -> Result<Self, ConfigError> {
        let path = root.join(PROJECT_FILE);
        // An error may quote the file, and a model may get to read that.
        if path.canonicalize().is_ok_and(|real| !real.starts_with(root)) {
            return Err(unreadable(&path, "it is a link that leads out of the project"));
        }
        let Some(text) = read_text(&path)? else { return Ok(self) };
        let own = Self::read(&Lookup::root(&Node::from_file(&path, &text)?))?;
        self.copy.extend(own.copy);
        Ok(Self { command: own.command.or(self.command), ..self })
    }
}
