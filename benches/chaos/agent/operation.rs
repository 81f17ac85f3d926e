//! The requests that change something, and what their answers promise.

use rookery_protocol::{
    Request, StoreGcParams, Thread, ThreadArchiveParams, ThreadDeleteParams, ThreadForkParams, ThreadId,
    ThreadRevertParams, ThreadSetNameParams, ThreadStartParams, ThreadUnarchiveParams, TurnId, TurnInterruptParams,
    TurnStartParams, TurnStatus, TurnSteerParams, UserInput,
};
use serde_json::{Value, json};

use super::Session;
use crate::{
    failure::{Outcome, excerpt, require, require_same},
    ledger::{Ledger, Message, SeenTurn},
};

#[derive(Debug, Clone)]
pub enum Operation {
    Start { key: String },
    Fork { thread: ThreadId, key: String, before: Option<TurnId>, inherited: Vec<SeenTurn> },
    Prompt { thread: ThreadId, message: Message },
    Steer { thread: ThreadId, turn: TurnId, message: Message },
    Interrupt { thread: ThreadId, turn: TurnId },
    Name { thread: ThreadId, name: String },
    Revert { thread: ThreadId, before: TurnId },
    Archive { thread: ThreadId, for_good: bool },
    Unarchive { thread: ThreadId },
    Delete { thread: ThreadId },
    Collect,
}

impl Operation {
    fn has_key(&self) -> bool {
        matches!(self, Self::Start { .. } | Self::Fork { .. } | Self::Prompt { .. } | Self::Steer { .. })
    }

    /// The thread whose running turn this ends.
    fn interrupts(&self) -> Option<ThreadId> {
        match self {
            Self::Interrupt { thread, .. }
            | Self::Revert { thread, .. }
            | Self::Archive { thread, .. }
            | Self::Delete { thread } => Some(*thread),
            _ => None,
        }
    }
}

impl Session<'_> {
    pub(super) async fn perform(&mut self, operation: Operation) -> Outcome {
        if let Some(thread) = operation.interrupts() {
            let ledger = self.agent.ledger(thread)?;
            ledger.interrupting = ledger.running();
        }
        (self.agent.unanswered, self.agent.repeatable) = (Some(operation.clone()), None);
        let method =
            self.send(&operation).await.map_err(|failure| failure.within(format!("{:.150}", excerpt(&operation))))?;
        self.figures.count(&format!("answered: {method}"));
        self.agent.repeatable = self.agent.unanswered.take().filter(Operation::has_key);
        Ok(())
    }

    /// Notes the answer in the ledgers, and returns the method's name.
    async fn send(&mut self, operation: &Operation) -> Outcome<&'static str> {
        Ok(match *operation {
            Operation::Start { ref key } => {
                let params = json!({
                    "idempotencyKey": key,
                    "cwd": self.agent.effects.workspace,
                    "sandbox": "workspace-write",
                    "approvalPolicy": "on-request",
                });
                let started = self.call::<ThreadStartParams>(params).await?.thread;
                self.adopt(key, &started, &[])?;
                ThreadStartParams::METHOD
            }
            Operation::Fork { thread, ref key, before, ref inherited } => {
                let params = json!({"threadId": thread, "idempotencyKey": key, "beforeTurnId": before});
                let fork = self.call::<ThreadForkParams>(params).await?.thread;
                self.adopt(key, &fork, inherited)?;
                ThreadForkParams::METHOD
            }
            Operation::Prompt { thread, ref message } => {
                let turn = self.call::<TurnStartParams>(input(thread, message)).await?.turn;
                self.agent.ledger(thread)?.accept(message, turn.id)?;
                TurnStartParams::METHOD
            }
            Operation::Steer { thread, turn, ref message } => {
                let mut params = input(thread, message);
                params["expectedTurnId"] = json!(turn);
                if let Some(steered) = self.call_unless_ended::<TurnSteerParams>(thread, turn, params).await? {
                    self.agent.ledger(thread)?.accept(message, steered.turn_id)?;
                }
                TurnSteerParams::METHOD
            }
            Operation::Interrupt { thread, turn } => {
                let params = json!({"threadId": thread, "turnId": turn});
                self.call_unless_ended::<TurnInterruptParams>(thread, turn, params).await?;
                TurnInterruptParams::METHOD
            }
            Operation::Name { thread, ref name } => {
                self.call::<ThreadSetNameParams>(json!({"threadId": thread, "name": name})).await?;
                self.agent.ledger(thread)?.name = Some(name.clone());
                ThreadSetNameParams::METHOD
            }
            Operation::Revert { thread, before } => {
                let reverted = self.call::<ThreadRevertParams>(json!({"threadId": thread, "beforeTurnId": before}));
                let reverted = reverted.await?.thread;
                self.agent.ledger(thread)?.revert(before, &reverted);
                ThreadRevertParams::METHOD
            }
            Operation::Archive { thread, for_good } => {
                self.call::<ThreadArchiveParams>(json!({"threadId": thread})).await?;
                self.agent.ledger(thread)?.is_archived = true;
                if for_good && let Some(ledger) = self.agent.take_ledger(thread) {
                    self.agent.shelved.push(ledger);
                }
                ThreadArchiveParams::METHOD
            }
            Operation::Unarchive { thread } => {
                self.call::<ThreadUnarchiveParams>(json!({"threadId": thread})).await?;
                self.agent.ledger(thread)?.is_archived = false;
                ThreadUnarchiveParams::METHOD
            }
            Operation::Delete { thread } => {
                self.call::<ThreadDeleteParams>(json!({"threadId": thread})).await?;
                self.agent.forget(thread);
                ThreadDeleteParams::METHOD
            }
            Operation::Collect => self.call::<StoreGcParams>(json!({})).await.map(|_| StoreGcParams::METHOD)?,
        })
    }

    /// A request about a turn may be refused only if the turn has been heard to end.
    async fn call_unless_ended<R: Request>(
        &mut self,
        thread: ThreadId,
        turn: TurnId,
        params: Value,
    ) -> Outcome<Option<R::Response>> {
        let answer = self.try_call::<R>(params).await?;
        if let Err(refusal) = &answer {
            require!(self.agent.ledger(thread)?.has_ended(turn), "{}: {refusal}", R::METHOD);
        }
        Ok(answer.ok())
    }

    fn adopt(&mut self, key: &str, thread: &Thread, inherited: &[SeenTurn]) -> Outcome {
        if let Some((_, first)) = self.agent.newest.as_ref().filter(|(earlier, _)| earlier == key) {
            return require_same("the thread of a repeated key", first, &thread.id);
        }
        let ledger = Ledger::new(thread);
        require_same("how many turns it starts with", &inherited.len(), &ledger.turns.len())?;
        for (parents, own) in inherited.iter().zip(&ledger.turns) {
            if parents.status == TurnStatus::InProgress {
                let is_closed_copy = own.status != TurnStatus::InProgress && own.items.starts_with(&parents.items);
                require!(own.id == parents.id && is_closed_copy, "the running turn became {}", excerpt(own));
            } else {
                require_same("an inherited turn", parents, own)?;
            }
        }
        self.agent.newest = Some((key.to_owned(), thread.id));
        self.agent.threads.push(ledger);
        Ok(())
    }
}

fn input(thread: ThreadId, Message { client_id, text, .. }: &Message) -> Value {
    json!({"threadId": thread, "clientUserMessageId": client_id, "input": [UserInput::text(text.as_str())]})
}
