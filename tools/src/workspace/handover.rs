//! Taking an isolated folder's work to its origin.

use rookery_domain::{Checkpoint, FileSpan};

use super::{Folder, Merge, Result, WorkspaceError, Workspaces};

impl Workspaces {
    /// All of the folder's work that its origin lacks. Also gives the folder's files, which that covers.
    pub fn plan_handover(&self, folder: &Folder) -> Result<(Merge, Checkpoint)> {
        let before = folder.merged()?;
        let after = self.checkpoint(&before.root, None)?;
        let spans: Vec<_> =
            self.taken_back(folder)?.into_iter().chain([FileSpan { before, after: after.clone() }]).collect();
        Ok((self.plan_merge(&folder.origin()?, &spans)?, after))
    }

    /// Whether removing the folder would lose anything.
    pub fn holds_work(&self, folder: &Folder) -> Result<bool> {
        Ok(folder.is_ready() && (folder.has_unmerged_work()? || self.taken_back(folder)?.is_some()))
    }

    /// What was merged, if a rewind or the user has undone any of it since. A conflict shows that they built on it.
    fn taken_back(&self, folder: &Folder) -> Result<Option<FileSpan>> {
        let merged = FileSpan { before: folder.base()?, after: folder.merged()? };
        if merged.before == merged.after {
            return Ok(None);
        }
        match self.plan_merge(&folder.origin()?, std::slice::from_ref(&merged)) {
            Ok(merge) => Ok((!merge.is_empty()).then_some(merged)),
            Err(WorkspaceError::Conflict(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
