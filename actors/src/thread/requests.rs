//! From a request's command to what serves it.

use rookery_domain::{
    StopReason, Summary,
    machine::{self, Input},
};
use rookery_protocol::{Empty, rpc};

use super::{Fault, Thread, commit::Committed};
use crate::{Caller, Command, Reply, Request, views};

/// What clients must be told of after the answer, if anything.
pub(super) type Served = Result<Option<Committed>, rpc::Error>;

impl Thread {
    pub(super) async fn serve(&mut self, Request { caller, command }: Request) -> Result<(), Fault> {
        // On a full disk a user must still be able to stop a turn, and to make room.
        if let Some(stall) = &self.stall
            && !matches!(command, Command::Interrupt { .. } | Command::Delete | Command::AwaitRest)
        {
            caller.reply.fail(stall);
            return Ok(());
        }
        let served = match command {
            Command::Open(open) => self.open(*open, &caller).await,
            Command::Prompt(prompt) => self.prompt(*prompt, &caller).await,
            Command::Interrupt { .. } if self.has_only_agents_at_work() => {
                self.halt_agents().await;
                self.change(None, &caller).await
            }
            Command::Interrupt { turn } => machine::expect_turn(&self.state, &turn, "interrupt")
                .map_err(rpc::Error::invalid)
                .map(|_| self.interrupt_before(&caller, Command::AwaitStop)),
            Command::AwaitStop => self.change(None, &caller).await,
            Command::Name(name) => self.change(Some(Input::Name(name)), &caller).await,
            Command::Configure(change, config) => self.configure(*change, config, &caller).await,
            Command::Agenda(command) => self.serve_agenda(*command, &caller).await,
            Command::Annotate(change) => self.annotate(*change, &caller).await,
            Command::Inject(injections) => self.change(Some(Input::Inject(injections)), &caller).await,
            Command::Archive => self.archive(&caller).await,
            Command::Unarchive => self.unarchive(&caller).await,
            Command::Revert { before, restore_files } => self.revert(before, restore_files, &caller).await,
            Command::Compact(config) => self.compact(config, &caller).await,
            Command::Terminals(asked) => self.serve_terminals(asked, &caller).await,
            Command::Recall(config) => self.recall(config, &caller).await,
            Command::UndoRestore => self.undo_restore(&caller).await,
            Command::AwaitRest => {
                let mut waiters = self.me.loaded.waiters.lock();
                waiters.retain(Reply::is_awaited);
                waiters.push(caller.reply.clone());
                Ok(None)
            }
            Command::Errand(errand) => self.run_errand(*errand, &caller).await,
            Command::Link(comparison) => self.link(comparison, &caller).await,
            Command::Unlink { comparison, promoted } => {
                self.change(Some(Input::Unlink { comparison, promoted }), &caller).await
            }
            Command::Delete => self.delete(&caller).await,
        };
        match served {
            Ok(Some(committed)) => self.carry_out(committed, Some(&caller.peer)).await?,
            Ok(None) => {}
            Err(error) => caller.reply.fail(&error),
        }
        Ok(())
    }

    pub(super) async fn accept(&mut self, input: Input) -> Result<Committed, rpc::Error> {
        let decision = self.decide(input).map_err(rpc::Error::invalid)?;
        Ok(self.commit(decision).await?)
    }

    /// For a request whose answer is empty.
    pub(super) async fn change(&mut self, input: Option<Input>, caller: &Caller) -> Served {
        let committed = match input {
            Some(input) => Some(self.accept(input).await?),
            None => None,
        };
        caller.reply.send(&Empty {});
        Ok(committed)
    }

    /// Serves `command` next, once the turn has ended.
    pub(super) fn interrupt_before(&mut self, caller: &Caller, command: Command) -> Option<Committed> {
        self.stop_turn(StopReason::Interrupt);
        self.serve_next(caller.clone(), command);
        None
    }

    pub(super) fn serve_next(&self, caller: Caller, command: Command) {
        self.me.loaded.requests.lock().push_front(Request { caller, command });
    }

    /// For the answer to a change that is committed.
    pub(super) fn described(&self, summary: Summary) -> rookery_protocol::Thread {
        let thread = views::thread(&self.me.loaded.log, summary, self.status());
        rookery_protocol::Thread { seq: Some(self.state.seq.0), ..thread }
    }
}
