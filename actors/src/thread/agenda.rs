//! Serving the requests about a thread's goal and queue, and starting the turns that follow from them.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Due, ItemId, Part, Seq, Submission, SubmissionId, ThreadState, TurnId, UserMessage,
    machine::{AgendaInput, GoalChange, Input, Prompts, Refusal},
    wire,
};
use rookery_persistence::{History, Result};
use rookery_protocol::{Empty, GoalClearResponse, GoalResponse, QueueDeleteResponse, QueuedResponse, rpc};

use super::{Thread, commit::Committed, guidance::Guided, requests::Served};
use crate::{Caller, Peer, Prompt, agenda, check_folder};

/// Those that may start a turn bring what it would run with. Ids are as the client gave them.
pub enum AgendaCommand {
    SetGoal(GoalChange, Arc<Config>),
    ClearGoal,
    Add(Submission, Arc<Config>),
    Update(String, Submission),
    Delete(String),
    Reorder(Vec<String>),
    Start(Option<String>, Arc<Config>),
}

/// The connection whose environment, provider and key the next turn runs with.
pub(super) struct Sponsor {
    peer: Arc<Peer>,
    config: Arc<Config>,
    /// It has resumed the thread, and has not asked for this work.
    is_returning: bool,
}

impl Thread {
    pub(super) async fn serve_agenda(&mut self, command: AgendaCommand, caller: &Caller) -> Served {
        let Caller { peer, reply } = caller;
        if matches!(command, AgendaCommand::SetGoal(..) | AgendaCommand::Add(..)) {
            self.keep_for(peer);
        }
        let committed = match command {
            AgendaCommand::SetGoal(change, config) => {
                let committed = self.change_agenda(AgendaInput::SetGoal(change)).await?;
                match self.read_agenda(agenda::shown_goal).await {
                    Ok(goal) => reply.send(&GoalResponse { goal }),
                    // Followers must still hear of what is committed.
                    Err(error) => reply.fail(&error.into()),
                }
                if self.state.agenda.active_goal().is_some() {
                    self.sponsor_due(peer, config, false);
                }
                committed
            }
            AgendaCommand::ClearGoal => {
                let cleared = self.state.agenda.goal.is_some();
                let committed = self.change_agenda(AgendaInput::ClearGoal).await?;
                reply.send(&GoalClearResponse { cleared });
                committed
            }
            AgendaCommand::Add(submission, config) => return self.enqueue(submission, config, caller).await,
            AgendaCommand::Update(id, Submission { message, notes }) => {
                let earlier = self.queued(self.find_queued(&id)?).await?;
                let message =
                    UserMessage { client_id: earlier.message.client_id.clone(), ..Arc::unwrap_or_clone(message) };
                let submission = Submission { message: message.into(), notes: notes.or(earlier.notes) };
                let queued_submission = wire::submission(&submission);
                let committed = self.change_agenda(AgendaInput::Enqueue(submission)).await?;
                reply.send(&QueuedResponse { queued_submission });
                committed
            }
            AgendaCommand::Delete(id) => {
                let Some(id) = id.parse().ok().filter(|id| self.state.agenda.find(*id).is_some()) else {
                    reply.send(&QueueDeleteResponse { deleted: false });
                    return Ok(None);
                };
                let committed = self.change_agenda(AgendaInput::Dequeue(id)).await?;
                reply.send(&QueueDeleteResponse { deleted: true });
                committed
            }
            AgendaCommand::Reorder(ids) => {
                let ids = ids.iter().map(|id| id.parse()).collect::<Result<_, _>>();
                let ids = ids.map_err(|_| rpc::Error::invalid(Refusal::NotTheQueue))?;
                let committed = self.change_agenda(AgendaInput::Reorder(ids)).await?;
                reply.send(&Empty {});
                committed
            }
            AgendaCommand::Start(id, config) => return self.start_queued(id, config, caller).await,
        };
        Ok(Some(committed))
    }

    async fn change_agenda(&mut self, input: AgendaInput) -> Result<Committed, rpc::Error> {
        self.accept(Input::Agenda(input)).await
    }

    /// A repeat adds nothing, whether the first still waits or a turn has taken it.
    async fn enqueue(&mut self, mut submission: Submission, config: Arc<Config>, caller: &Caller) -> Served {
        let mut committed = None;
        if let Some(seq) = self.state.agenda.find(submission.id()) {
            submission = self.queued(seq).await?;
        } else if self.turn_that_took(submission.message.client_id.clone()).await?.is_none() {
            committed = Some(self.change_agenda(AgendaInput::Enqueue(submission.clone())).await?);
        }
        caller.reply.send(&QueuedResponse { queued_submission: wire::submission(&submission) });
        self.sponsor_due(&caller.peer, config, false);
        Ok(committed)
    }

    async fn start_queued(&mut self, id: Option<String>, config: Arc<Config>, caller: &Caller) -> Served {
        if self.state.turn.is_some() {
            return Err(rpc::Error::invalid("the thread has an unfinished turn: wait for it, or interrupt it"));
        }
        let seq = match id {
            Some(id) => self.find_queued(&id)?,
            None => self.state.agenda.queue.first().ok_or_else(|| rpc::Error::invalid("the queue is empty"))?.1,
        };
        let message = self.queued(seq).await?.message;
        self.prompt(*Prompt::plain(message, config), caller).await
    }

    fn find_queued(&self, id: &str) -> Result<Seq, rpc::Error> {
        let found = id.parse::<SubmissionId>().ok().and_then(|id| self.state.agenda.find(id));
        found.ok_or_else(|| rpc::Error::invalid(format!("queued submission not found: {id:.80}")))
    }

    async fn queued(&mut self, seq: Seq) -> Result<Submission> {
        self.read_agenda(move |history, _| agenda::submission(history, seq)).await
    }

    async fn read_agenda<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&History, &ThreadState) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (log, state) = (self.me.loaded.log.clone(), self.state.clone());
        self.me.services.read(move || read(&log.history()?, &state)).await
    }

    /// What a revert keeps. Damage is a reason to revert, so what cannot be read is left behind.
    pub(super) async fn agenda_to_keep(&mut self) -> Result<Input> {
        let read = |history: &History, state: &ThreadState| {
            let queue = state.agenda.queue.iter().map(|place| agenda::submission(history, place.1));
            let queue = queue.filter_map(|it| past_damage(it).transpose()).collect::<Result<_>>()?;
            let goal = past_damage(agenda::goal(history, state))?.flatten();
            Ok(Input::Agenda(AgendaInput::Inherit { goal, queue }))
        };
        self.read_agenda(read).await
    }

    /// Has this client start what is due, and follow it.
    pub(super) fn sponsor_due(&mut self, peer: &Arc<Peer>, config: Arc<Config>, is_returning: bool) {
        if self.state.due().is_some() {
            // A keeper reads nothing and answers nothing, and never leaves.
            if !peer.is_keeper() {
                self.me.loaded.feed.lock().subscribe(peer);
            }
            self.sponsor = Some(Sponsor { peer: peer.clone(), config, is_returning });
        }
    }

    /// Starts what is due, with the credentials of the turn that has just ended unless a client has brought its own.
    /// Returns whether it did.
    pub(super) async fn go_on(&mut self) -> bool {
        let (sponsor, loaded) = (self.sponsor.take(), &self.me.loaded);
        let Some(due) =
            self.state.due().filter(|_| !loaded.feed.lock().is_abandoned() && loaded.quarantine().is_none())
        else {
            return false;
        };
        let former = loaded.runner.lock().take().map(|runner| Sponsor {
            peer: loaded.feed.lock().starter().unwrap_or_else(|| self.me.services.nobody.clone()),
            config: runner.config.clone(),
            is_returning: false,
        });
        let Some(sponsor) = sponsor.or(former) else { return false };
        let started = Box::pin(self.take_up(due, sponsor)).await;
        started.inspect_err(|error| self.me.loaded.feed.lock().warn(format!("The next turn waits: {error}"))).is_ok()
    }

    async fn take_up(&mut self, due: Due, Sponsor { peer, config, is_returning }: Sponsor) -> Result<(), rpc::Error> {
        let message = match due {
            Due::Message(seq) => self.queued(seq).await?.message,
            Due::Goal => {
                let objective =
                    self.read_agenda(agenda::goal).await?.map(|(_, text)| Part::Text { text, spans: Vec::new() });
                Arc::new(UserMessage { id: ItemId::generate(), client_id: None, parts: Vec::from_iter(objective) })
            }
        };
        let settings = self.settings_for(&self.wish_of(&peer))?;
        let runner = self.take_charge(&peer, &config, &settings)?;
        runner.access.clone().map_err(rpc::Error::invalid)?;
        check_folder(&settings.cwd)?;
        self.open_purse(&runner.config).await?;
        let Guided { message, guidance, warnings } = self.guide(&config, &settings, message, <_>::default()).await;
        warnings.into_iter().for_each(|warning| self.me.loaded.feed.lock().warn(warning));
        self.forget_wish(&peer);
        self.note(Input::Configure { settings, prompts: Prompts::default() });
        if is_returning {
            self.note(Input::Agenda(AgendaInput::Expire));
        }
        let (turn, budget) = (TurnId::generate(), runner.config.spending.turn);
        self.note(Input::Agenda(AgendaInput::GoOn { turn, message: Some(message), guidance, budget }));
        self.wakes_wards = Some(config);
        Ok(())
    }
}

fn past_damage<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(rookery_persistence::Error::Damaged { .. }) => Ok(None),
        read => read.map(Some),
    }
}
