//! Judging a variant by the user's command. What that leaves behind is not the variant's work, and is put back.

use std::time::{Duration, SystemTime};

use rookery_config::PROJECT_FILE;
use rookery_domain::{
    Ending, FileSpan,
    comparison::{Step, Work},
};

use super::variant::{Stepped, VariantJob};
use crate::heartbeat;

const PASSES_UNCHANGED: &str =
    "It passes though it changed no recorded file. What it did to ignored files, if anything, cannot be promoted.";

impl VariantJob {
    pub(super) async fn check(&self, stop: impl Future<Output = ()>) -> Stepped {
        let work = self.variant.work.as_ref().filter(|it| it.ending == Ending::Completed || it.ending.stops_agents());
        let Some((check, work)) = self.plan.check.as_ref().zip(work) else {
            return Ok(Some(Step::Judged { check: None, notes: Vec::new(), undone: None }));
        };
        let (services, tenant, cwd) = (&self.services, self.tenant(), self.own().settings.cwd.clone());
        let mut notes = Vec::from_iter(self.tidy_after_crash(work).await.err());
        let before = services.checkpoint_again(&work.files).await?;
        let exit = services.run_in_folder(&tenant, check.script.clone(), cwd, check.timeout_ms, true, stop).await?;
        let tidy = async {
            let after = services.checkpoint_again(&before).await?;
            self.put_back(work, FileSpan { before, after }).await
        };
        let undone = tidy.await.inspect_err(|note| notes.push(note.clone())).ok().flatten();

        let Some(exit) = exit else { return Ok(None) };
        if let Some(span) = undone.clone() {
            let changed = services.in_folder(&work.files.root, move |all| all.stat(&[*span])).await?;
            notes.extend(changed.first().map(|first| {
                let (count, first) = (changed.len(), &first.path);
                format!(
                    "What changed during the check is put back: {first:?} and {} more. \
                     `rookery compare diff --undone` shows them.",
                    count - 1
                )
            }));
        }
        if !exit.succeeded() {
            notes.extend(self.lack_of_ignored_files().await?);
        } else if work.size.files == 0 {
            notes.push(PASSES_UNCHANGED.into());
        }
        Ok(Some(Step::Judged { check: Some(exit), notes, undone }))
    }

    /// What changed after the last host died is the user's.
    async fn tidy_after_crash(&self, work: &Work) -> Result<(), String> {
        if work.at >= self.services.heartbeat.started {
            return Ok(());
        }
        let (services, before, at) = (self.services.clone(), work.files.clone(), work.at);
        let until_crash = move |all: &rookery_tools::workspace::Workspaces| {
            let died = Duration::from_millis(services.heartbeat.last_alive(at)) + 2 * heartbeat::WHILE_WRITING;
            Ok(FileSpan { after: all.checkpoint_until(&before, SystemTime::UNIX_EPOCH + died)?, before })
        };
        self.put_back(work, self.services.in_folder(&work.files.root, until_crash).await?).await.map(drop)
    }

    /// If a turn has run meanwhile, its changes cannot be told from the check's, and all stay.
    async fn put_back(&self, work: &Work, span: FileSpan) -> Result<Option<Box<FileSpan>>, String> {
        let (services, log) = (&self.services, self.services.log(self.own().thread));
        if span.before == span.after || services.read(move || Ok(log.history()?.last())).await.ok() != Some(work.seq) {
            return Ok(None);
        }
        let undo = async {
            let merge = services.plan_merge(&work.files.root, vec![span.clone().reversed()]).await?;
            services.apply_merge(merge, self.own().thread).await
        };
        undo.await
            .map_err(|cause| format!("What the check left could not be removed, and would be promoted too: {cause}"))?;
        Ok(Some(Box::new(span)))
    }

    async fn lack_of_ignored_files(&self) -> Result<Option<String>, String> {
        let folder = self.services.tools.workspaces.folder(self.own().thread);
        let missing = self.services.in_folder(&self.own().settings.cwd, move |_| Ok(folder.missing_ignored())).await?;
        Ok((!missing.is_empty()).then(|| {
            format!(
                "The check may have failed for want of ignored files, which this folder lacks: {missing:?}. \
                 Name them in `workspace.copy`, or make them with `workspace.setup`, in {PROJECT_FILE}."
            )
        }))
    }
}
