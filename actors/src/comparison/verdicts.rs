//! What the user does with a variant: reading its diff, promoting it, discarding it.

use rookery_domain::{
    FileSpan,
    comparison::{Event, Promotion, Stage, Step, stream_of},
    prompt, shown_paths,
};
use rookery_protocol::{ComparisonDiffResponse, ComparisonPromoteResponse, ThreadStatus, rpc};
use rookery_tools::workspace::{Folder, WorkspaceError, Workspaces};

use super::actor::Comparison;
use crate::{Command, Reply};

impl Comparison {
    /// Of its folder as it is now or, once that is gone, as it was last judged.
    pub(super) async fn diff(&mut self, label: &str, undone: bool, reply: &Reply) -> Result<(), rpc::Error> {
        let number = self.find(label)?;
        let (variant, folder) = (&self.state.variants[number], self.folder(number));
        let files = match &variant.base {
            Some(base) if folder.is_ready() => {
                Some(self.services.checkpoint_again(base).await.map_err(rpc::Error::internal)?)
            }
            _ => variant.work.as_ref().map(|work| work.files.clone()),
        };
        let span = variant.base.clone().zip(files).map(|(before, after)| FileSpan { before, after });
        let span = if undone { variant.undone.as_deref().cloned() } else { span };
        let diff = self.services.diff(folder.path(), span.into_iter().collect()).await;
        reply.send(&ComparisonDiffResponse { diff: diff.map_err(rpc::Error::internal)? });
        Ok(())
    }

    pub(super) async fn promote(&mut self, label: &str, reply: &Reply) -> Result<(), rpc::Error> {
        self.at_rest(Some(label), "promoted")?;
        self.settle_promotions().await?;
        let (number, plan, services) = (self.find(label)?, self.state.plan.clone(), self.services.clone());
        let refused =
            |cause: String| rpc::Error::invalid(format!("cannot promote {label:?}, so nothing was changed: {cause}"));
        let folder = self.folder(number);
        if self.state.variants[number].stage == Stage::Discarded || !folder.is_ready() {
            return Err(refused("it has no folder".into()));
        }
        if let ThreadStatus::Active { .. } = services.status(folder.name()) {
            return Err(refused("a turn is running in it".into()));
        }
        let planning = services.in_folder(&plan.files.root, move |all| all.plan_handover(&folder));
        let (merge, from) = planning.await.map_err(refused)?;

        let files = shown_paths(merge.targets());
        if !(merge.is_empty() && self.state.variants[number].is_promoted) {
            let note = prompt::promoted(label, &plan.variants[number].message.parts, &files).into();
            let promotion = Promotion { from, span: merge.span().clone(), note };
            // Through the link, resuming the parent settles a promotion that a crash cut off.
            self.tell_parent(Command::Link(self.state.id)).await?;
            self.commit(Event::Variant(number, Step::Promoting(Box::new(promotion.clone())))).await?;
            let applied = services.apply_merge(merge, stream_of(self.state.id)).await;
            self.end_promotion(number, promotion, applied.is_ok()).await?;
            applied.map_err(refused)?;
        }
        reply.send(&ComparisonPromoteResponse { comparison: self.describe().await, files });
        Ok(())
    }

    /// The files of a promotion that was cut off are all there or none, so only its bookkeeping is left to do.
    pub(super) async fn settle_promotions(&mut self) -> Result<(), rpc::Error> {
        for number in 0..self.state.variants.len() {
            let Some(promotion) = self.state.variants[number].promoting.clone() else { continue };
            let (folder, Promotion { from, span, .. }) = (self.folder(number), Promotion::clone(&promotion));
            let is_there = move |all: &Workspaces| -> Result<bool, WorkspaceError> {
                let again = all.plan_merge(&span.before.root.clone(), &[span]);
                again.map(|merge| merge.is_empty()).or_else(|_| Ok(folder.merged()? == from))
            };
            let applied = self.services.in_folder(&promotion.span.before.root, is_there).await;
            self.end_promotion(number, *promotion, applied == Ok(true)).await?;
        }
        Ok(())
    }

    async fn end_promotion(&mut self, number: usize, promotion: Promotion, applied: bool) -> Result<(), rpc::Error> {
        if applied {
            let (folder, from) = (self.folder(number), promotion.from.clone());
            // Without this note its folder is kept, and the next promotion finds these changes there already.
            let _ = self.services.in_folder(&promotion.from.root, move |_| folder.set_merged(&from)).await;
        }
        let promoted = applied.then(|| Box::new(promotion));
        self.tell_parent(Command::Unlink { comparison: self.state.id, promoted }).await?;
        Ok(self.commit(Event::Variant(number, Step::PromotionEnded { applied })).await?)
    }

    /// A variant's work can be promoted even if its parent's conversation is gone.
    async fn tell_parent(&self, command: Command) -> Result<(), rpc::Error> {
        let log = self.services.log(self.state.plan.parent);
        if self.services.read(move || log.exists()).await? {
            self.services.ask(self.state.plan.parent, command).await?;
        }
        Ok(())
    }

    pub(super) async fn discard(&mut self, label: Option<&str>) -> Result<(), rpc::Error> {
        for number in self.at_rest(label, "discarded")? {
            let folder = self.folder(number);
            // One that was never made, or is deleted, needs no archiving. Any other failure keeps its folder.
            let _ = self.services.ask(folder.name(), Command::Archive).await;
            let user =
                self.services.remove_folder(folder, |user| !user.archived).await.map_err(rpc::Error::internal)?;
            let note = user.map(|user| format!("Its folder is kept, since thread {user} works in it."));
            self.commit(Event::Variant(number, Step::Discarded { note })).await?;
        }
        Ok(())
    }

    /// The variant with this label, or all of them.
    pub(super) fn at_rest(&self, label: Option<&str>, done: &str) -> Result<Vec<usize>, rpc::Error> {
        let numbers =
            label.map_or(Ok((0..self.state.variants.len()).collect()), |label| self.find(label).map(|it| vec![it]))?;
        if self.state.is_running() {
            return Err(rpc::Error::invalid(format!(
                "nothing can be {done} while the comparison runs: wait, or cancel it"
            )));
        }
        Ok(numbers)
    }

    fn find(&self, label: &str) -> Result<usize, rpc::Error> {
        let labels: Vec<&str> = self.state.plan.variants.iter().map(|variant| &*variant.label).collect();
        let unknown = || rpc::Error::invalid(format!("there is no variant `{label:.100}`; the labels are {labels:?}"));
        labels.iter().position(|known| *known == label).ok_or_else(unknown)
    }

    pub(super) fn folder(&self, number: usize) -> Folder {
        self.services.tools.workspaces.folder(self.state.plan.variants[number].thread)
    }
}
