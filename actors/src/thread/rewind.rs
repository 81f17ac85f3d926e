//! Reverting a thread, with or without its files.

use std::path::{Path, PathBuf};

use rookery_domain::{
    Closure, FileSpan, Opening, Summary, TurnId,
    machine::{self, Input},
    shown_paths,
};
use rookery_persistence::timeline;
use rookery_protocol::{ThreadRevertResponse, ThreadUndoRestoreResponse, rpc};

use super::{Thread, requests::Served};
use crate::{
    Caller, Command, Reply,
    branching::{Cut, Stock},
};

impl Thread {
    pub(super) async fn revert(&mut self, before: TurnId, restore_files: bool, caller: &Caller) -> Served {
        let log = self.me.loaded.log.clone();
        let stock = self.me.services.read(move || Stock::read(&log, Cut::Before(before))).await?;
        if let Some(comparison) = self.state.comparisons.first() {
            return Err(rpc::Error::invalid(format!("comparison {comparison} is not finished: cancel it first")));
        }
        if self.state.turn.is_some() {
            return Ok(self.interrupt_before(caller, Command::Revert { before, restore_files }));
        }
        self.halt_agents().await;
        self.close_all_terminals(Closure::Branched).await?;
        let store = self.me.services.store.clone();
        let read = move || {
            let changes = restore_files.then(|| stock.changes_after_cut(&store)).transpose()?;
            Ok((changes, stock.promotions_after_cut(), stock))
        };
        let (changes, promotions, stock) = self.me.services.read(read).await?;
        let agenda = self.agenda_to_keep().await?;
        let files = match changes {
            Some(changes) => Some(self.undo(changes.map_err(not_restored)?, Some(before)).await?),
            None => None,
        };

        let (Stock { history, last, state, summary, prompts, .. }, facts) = (stock, self.me.services.facts(None));
        let summary = Summary { updated_at: facts.now, ..summary };
        let mut decision = machine::branch(state, self.state.seq, Opening::Reverted, summary.clone(), prompts, &facts);
        let restoring = self
            .state
            .last_restore
            .clone()
            .filter(|_| restore_files)
            .map(|span| Input::Restoring { span: *span, before: None });
        let promoting = promotions
            .into_iter()
            .flat_map(|(comparison, it)| [Input::Link(comparison), Input::Unlink { comparison, promoted: Some(it) }]);
        let budgeting = Input::Budget { budget: self.state.budget, meter: self.state.meter };
        for kept in promoting.chain(restoring).chain([budgeting, agenda]) {
            decision = machine::decide_further(decision, kept, &facts).map_err(rpc::Error::invalid)?;
        }
        let committed = self.commit_on(Some((history, last)), decision).await?;
        caller.reply.send(&ThreadRevertResponse {
            thread: self.described(summary),
            cursors: timeline::backwards_cursors(self.state.seq),
            files,
        });
        Ok(Some(committed))
    }

    /// A rewind that was cut off has restored all its files or none. If all, the conversation follows.
    pub(super) async fn finish_rewind(&mut self) {
        let Some((before, span)) = self.state.rewinding.zip(self.state.last_restore.clone()) else { return };
        let again = self.me.services.plan_merge(&span.before.root.clone(), vec![*span]).await;
        if again.is_ok_and(|merge| merge.is_empty()) {
            let caller = Caller { peer: self.me.services.nobody.clone(), reply: Reply::internal().0 };
            self.serve_next(caller, Command::Revert { before, restore_files: true });
        }
    }

    pub(super) async fn undo_restore(&mut self, caller: &Caller) -> Served {
        if self.state.is_busy() {
            return Err(rpc::Error::invalid("files cannot be put back while a turn is running: interrupt it first"));
        }
        let span = self.state.last_restore.clone();
        let span = span.ok_or_else(|| rpc::Error::invalid("the thread's last revert restored no files"))?;
        caller.reply.send(&ThreadUndoRestoreResponse { files: self.undo(vec![*span], None).await? });
        Ok(None)
    }

    /// Takes these changes back, and keeps all others. What it replaces is in the log before any file changes.
    async fn undo(&mut self, changes: Vec<FileSpan>, before: Option<TurnId>) -> Result<Vec<PathBuf>, rpc::Error> {
        let Some(first) = changes.first() else { return Ok(Vec::new()) };
        let root: PathBuf = match &self.state.settings.isolation {
            // It inherited turns that ran in the project, and takes them back in its own copy.
            Some(isolation) => isolation.folder.canonicalize().map_err(|cause| not_restored(cause.to_string()))?,
            None => one_root(&changes, &first.before.root)?,
        };
        let reversed = changes.into_iter().rev().map(FileSpan::reversed).collect();
        let services = self.me.services.clone();
        let merge = services.plan_merge(&root, reversed).await.map_err(not_restored)?;
        let files = shown_paths(merge.targets());
        if !merge.is_empty() {
            let committed = self.accept(Input::Restoring { span: merge.span().clone(), before }).await?;
            self.carry_out(committed, None).await.map_err(rpc::Error::internal)?;
            services.apply_merge(merge, self.me.loaded.id()).await.map_err(not_restored)?;
        }
        Ok(files)
    }
}

fn one_root(changes: &[FileSpan], root: &Path) -> Result<PathBuf, rpc::Error> {
    match changes.iter().find(|span| span.before.root != root) {
        Some(other) => Err(not_restored(format!("those turns changed both {root:?} and {:?}", other.before.root))),
        None => Ok(root.to_owned()),
    }
}

fn not_restored(cause: String) -> rpc::Error {
    rpc::Error::invalid(format!("cannot restore the files, so nothing was changed: {cause}"))
}
