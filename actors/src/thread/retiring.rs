//! Archiving and deleting a thread, with its sub-agents.

use rookery_domain::{Closure, machine::Input};
use rookery_protocol::{ThreadResponse, rpc};

use super::{Thread, requests::Served};
use crate::{Caller, Command, ComparisonCommand, Reply};

impl Thread {
    pub(super) async fn archive(&mut self, caller: &Caller) -> Served {
        if self.me.loaded.log.is_ephemeral() {
            return Err(rpc::Error::invalid("an ephemeral thread cannot be archived"));
        }
        if self.state.turn.is_some() {
            return Ok(self.interrupt_before(caller, Command::Archive));
        }
        self.close_all_terminals(Closure::Lost).await?;
        self.pass_on(|| Command::Archive).await?;
        self.change(Some(Input::Archive { archived: true }), caller).await
    }

    pub(super) async fn unarchive(&mut self, caller: &Caller) -> Served {
        self.pass_on(|| Command::Unarchive).await?;
        let log = self.me.loaded.log.clone();
        let summary = self.me.services.read(move || log.summary()).await?;
        let committed = self.accept(Input::Archive { archived: false }).await?;
        caller.reply.send(&ThreadResponse { thread: self.described(summary) });
        Ok(Some(committed))
    }

    pub(super) async fn delete(&mut self, caller: &Caller) -> Served {
        if self.state.turn.is_some() && self.stall.is_none() {
            return Ok(self.interrupt_before(caller, Command::Delete));
        }
        for comparison in &self.state.comparisons {
            self.me.services.submit_to_comparison(*comparison, ComparisonCommand::Cancel, Reply::internal().0);
        }
        self.kill_terminals().await;
        self.pass_on(|| Command::Delete).await?;
        self.me.services.delete(&self.me.loaded, caller).await?;
        self.finish();
        Ok(None)
    }
}
