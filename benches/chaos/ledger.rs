//! All that a client was told of one thread. The server must never contradict it.

use std::collections::{HashSet, VecDeque};

use rookery_protocol::{ItemBody, Notification, Thread, ThreadId, ThreadItem, Turn, TurnId, TurnStatus, UserInput};

use crate::failure::{Failure, Outcome, excerpt, require, require_same};

pub struct Ledger {
    pub id: ThreadId,
    pub name: Option<String>,
    pub is_archived: bool,
    /// Built from notifications alone, so a gap in them shows when it is compared with what is read.
    pub turns: Vec<SeenTurn>,
    /// The turn that the client itself asked to end.
    pub interrupting: Option<TurnId>,
    accepted: Vec<Accepted>,
    /// The cursor that the thread's creation or last revert gave.
    floor: u64,
    /// The durable notifications since then, with their `seq`.
    heard: Vec<(u64, Notification)>,
    due_again: VecDeque<Notification>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SeenTurn {
    pub id: TurnId,
    pub status: TurnStatus,
    pub items: Vec<ThreadItem>,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub client_id: String,
    pub text: String,
    /// What a turn that it starts must end with.
    pub answer: Option<String>,
}

struct Accepted {
    message: Message,
    turn: TurnId,
}

impl From<&Turn> for SeenTurn {
    fn from(turn: &Turn) -> Self {
        Self { id: turn.id, status: turn.status, items: turn.items.clone() }
    }
}

impl Ledger {
    pub fn new(thread: &Thread) -> Self {
        Self {
            id: thread.id,
            name: thread.name.clone(),
            is_archived: false,
            turns: thread.turns.iter().map(SeenTurn::from).collect(),
            interrupting: None,
            accepted: Vec::new(),
            floor: thread.seq.unwrap_or_default(),
            heard: Vec::new(),
            due_again: VecDeque::new(),
        }
    }

    /// The turn that was accepted, and has not been heard to end.
    pub fn running(&self) -> Option<TurnId> {
        self.accepted.last().map(|accepted| accepted.turn).filter(|turn| !self.has_ended(*turn))
    }

    pub fn has_ended(&self, id: TurnId) -> bool {
        self.turns.iter().any(|turn| turn.id == id && turn.status != TurnStatus::InProgress)
    }

    pub fn accept(&mut self, message: &Message, turn: TurnId) -> Outcome {
        match self.accepted.iter().find(|earlier| earlier.message.client_id == message.client_id) {
            Some(earlier) => require_same("the turn of a repeated message", &earlier.turn, &turn)?,
            None => self.accepted.push(Accepted { message: message.clone(), turn }),
        }
        Ok(())
    }

    pub fn revert(&mut self, before: TurnId, reverted: &Thread) {
        let gone = self.turns.split_off(self.turns.iter().take_while(|turn| turn.id != before).count());
        self.accepted.retain(|accepted| gone.iter().all(|turn| turn.id != accepted.turn));
        self.floor = reverted.seq.unwrap_or_default();
        self.heard.clear();
        self.due_again.clear();
    }

    /// A cursor from before the last `count` notifications, which must then come again exactly as they were.
    pub fn rewind(&mut self, count: usize) -> u64 {
        let (kept, again) = self.heard.split_at(self.heard.len().saturating_sub(count));
        self.due_again = again.iter().map(|(_, notification)| notification.clone()).collect();
        kept.last().map_or(self.floor, |(seq, _)| *seq)
    }

    /// Takes a durable notification, and says whether it is news.
    pub fn hear(&mut self, seq: u64, notification: &Notification) -> Outcome<bool> {
        if let Some(earlier) = self.due_again.pop_front() {
            return require_same("a notification that `afterSeq` sent again", &earlier, notification).map(|()| false);
        }
        if matches!(notification, Notification::ThreadReverted(_)) && seq == self.floor {
            return Ok(false);
        }
        let cursor = self.heard.last().map_or(self.floor, |(seq, _)| *seq);
        require!(seq > cursor, "seq {seq} came after {cursor}: {}", excerpt(notification));
        self.heard.push((seq, notification.clone()));
        match notification {
            Notification::TurnStarted(started) if self.turns.iter().all(|turn| turn.id != started.turn.id) => {
                let unfinished = self.turns.iter().find(|turn| turn.status == TurnStatus::InProgress);
                require!(
                    unfinished.is_none(),
                    "turn {} started before {} ended",
                    started.turn.id,
                    excerpt(&unfinished)
                );
                self.turns.push(SeenTurn::from(&started.turn));
            }
            Notification::TurnStarted(continued) => drop(self.open_turn(continued.turn.id)?),
            Notification::ItemCompleted(completed) => {
                // One that a blow cut off has no exit code.
                if let ItemBody::CommandExecution(command) = &completed.item.body {
                    let may_fail = self.interrupting == Some(completed.turn_id);
                    require!(command.exit_code.unwrap_or(0) == 0 || may_fail, "a command failed: {}", excerpt(command));
                }
                let items = &mut self.open_turn(completed.turn_id)?.items;
                require!(items.iter().all(|item| item.id != completed.item.id), "{} came twice", completed.item.id);
                items.push(completed.item.clone());
            }
            Notification::TurnCompleted(completed) => {
                let Turn { id, status, error, .. } = &completed.turn;
                let was_asked_for = *status == TurnStatus::Interrupted && self.interrupting == Some(*id);
                require!(*status == TurnStatus::Completed || was_asked_for, "turn {id} ended {status:?}: {error:?}");
                self.open_turn(*id)?.status = *status;
            }
            // The scripted model refuses a request that a real one would refuse, and fails in no other way.
            Notification::Error(failed) => return Err(Failure::Violation(format!("{:?}", failed.error))),
            _ => {}
        }
        Ok(true)
    }

    fn open_turn(&mut self, id: TurnId) -> Outcome<&mut SeenTurn> {
        let open = self.turns.last_mut().filter(|turn| turn.id == id && turn.status == TurnStatus::InProgress);
        open.ok_or_else(|| Failure::Violation(format!("news came of turn {id}, which is not running")))
    }

    /// `stored` must have been read at exactly the point that the notifications have reached.
    pub fn compare(&self, stored: &Thread) -> Outcome {
        require!(self.due_again.is_empty(), "`afterSeq` left out {}", excerpt(&self.due_again));
        require_same("its name", &self.name, &stored.name)?;
        let heard: Vec<_> = self.turns.iter().map(|turn| (turn.id, turn.status)).collect();
        require_same("its turns", &heard, &stored.turns.iter().map(|turn| (turn.id, turn.status)).collect())?;
        for (heard, stored) in self.turns.iter().zip(&stored.turns) {
            for index in 0..heard.items.len().max(stored.items.len()) {
                require_same("an item, as heard and as read", &heard.items.get(index), &stored.items.get(index))?;
            }
        }
        let mut client_ids = HashSet::new();
        for (client_id, _) in self.turns.iter().flat_map(SeenTurn::user_messages) {
            require!(client_ids.insert(client_id), "the message {client_id:?} was taken twice");
        }
        self.accepted.iter().try_for_each(|accepted| self.check_accepted(accepted))
    }

    fn check_accepted(&self, Accepted { message, turn: id }: &Accepted) -> Outcome {
        let turn = self.turns.iter().find(|turn| turn.id == *id);
        let turn = turn.ok_or_else(|| Failure::Violation(format!("the acknowledged turn {id} is lost")))?;
        let content = turn.user_messages().find(|(client_id, _)| *client_id == Some(&message.client_id));
        // Input that steers is shown only once the turn takes it.
        if message.answer.is_some() || turn.status != TurnStatus::InProgress {
            let sent = [UserInput::text(message.text.as_str())];
            require_same("an acknowledged message", &Some(&sent[..]), &content.map(|(_, content)| content))?;
        }
        if message.answer.is_some() && turn.status == TurnStatus::Completed {
            require_same("a turn's answer", &message.answer.as_deref(), &turn.answer())?;
        }
        Ok(())
    }
}

impl SeenTurn {
    fn user_messages(&self) -> impl Iterator<Item = (Option<&String>, &[UserInput])> {
        self.items.iter().filter_map(|item| match &item.body {
            ItemBody::UserMessage { client_id, content } => Some((client_id.as_ref(), &content[..])),
            _ => None,
        })
    }

    fn answer(&self) -> Option<&str> {
        match &self.items.last()?.body {
            ItemBody::AgentMessage(message) => Some(&message.text),
            _ => None,
        }
    }
}
