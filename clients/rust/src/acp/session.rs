//! An open session: the editor's commands on one side, and its thread's news on the other.

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate, StopReason};
use rookery_protocol::{Notification, ThreadOpenResponse, ThreadSettingsParams, Turn, TurnId, TurnStatus, UserInput};
use tokio::sync::mpsc;

use super::{
    asking::EditorUser,
    choices::{Choices, MODE},
    editor::Responder,
    errors::{self, invalid},
    opening::Opening,
    transcript::Transcript,
};
use crate::bridge::{BridgeError, Following};

pub enum Command {
    Prompt(Vec<UserInput>, Responder),
    Cancel,
    Reopen(Box<Opening>, Responder),
    SetMode(acp::SessionModeId, Responder),
    SetOption(acp::SessionConfigId, acp::SessionConfigOptionValue, Responder),
    Close(Responder),
}

pub struct Session {
    pub(super) following: Following<EditorUser>,
    user: EditorUser,
    choices: Choices,
    last_turn: Option<TurnId>,
    /// A prompt that comes while a turn runs steers it, and ends with it.
    prompts: Vec<Prompt>,
}

struct Prompt {
    turn_id: TurnId,
    responder: Responder,
    is_cancelled: bool,
}

impl Session {
    pub fn new(
        following: Following<EditorUser>,
        user: EditorUser,
        choices: Choices,
        last_turn: Option<TurnId>,
    ) -> Self {
        Self { following, user, choices, last_turn, prompts: Vec::new() }
    }

    pub fn id(&self) -> &acp::SessionId {
        &self.user.session_id
    }

    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    pub async fn serve(mut self, mut commands: mpsc::Receiver<Command>) {
        // A host that dies while no prompt waits is not started again until the editor wants something.
        let mut is_listening = true;
        let farewell = loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(Command::Close(responder)) => break Some(responder),
                    Some(command) => {
                        self.obey(command).await;
                        is_listening = true;
                    }
                    None => break None,
                },
                heard = self.following.next(), if is_listening => {
                    let was_read = heard.is_ok();
                    if let Err(error) = self.hear(heard).await {
                        is_listening = was_read;
                        self.end_prompts(|_| true, Err(error.into())).await;
                    }
                }
            }
        };
        commands.close();
        if farewell.is_some() {
            self.cancel().await;
        }
        let left = BridgeError::Parked("the editor has left the session".into());
        self.end_prompts(|_| true, Err(left.into())).await;
        while let Some(command) = commands.recv().await {
            if let Command::Prompt(_, late)
            | Command::Reopen(_, late)
            | Command::SetMode(_, late)
            | Command::SetOption(.., late)
            | Command::Close(late) = command
            {
                late.refuse(errors::not_found("the session has been closed")).await;
            }
        }
        if let Some(responder) = farewell {
            responder.send(Ok(acp::CloseSessionResponse::new())).await;
        }
    }

    async fn obey(&mut self, command: Command) {
        match command {
            Command::Prompt(input, responder) => match self.following.prompt(input).await {
                Ok(turn_id) => {
                    self.last_turn = Some(turn_id);
                    self.prompts.push(Prompt { turn_id, responder, is_cancelled: false });
                }
                Err(error) => responder.refuse(error.into()).await,
            },
            Command::Cancel | Command::Close(_) => self.cancel().await,
            Command::Reopen(opening, responder) => responder.send(opening.repeat(self).await).await,
            Command::SetMode(mode, responder) => {
                responder.send(self.choose(MODE, &mode.0).await.map(|()| acp::SetSessionModeResponse::new())).await;
            }
            Command::SetOption(option, value, responder) => {
                let outcome = self.set_option(&option, &value).await;
                responder
                    .send(outcome.map(|()| acp::SetSessionConfigOptionResponse::new(self.choices.options())))
                    .await;
            }
        }
    }

    pub async fn reopened(&mut self, opened: ThreadOpenResponse, replays: bool) {
        self.choices = self.choices.as_opened(&opened);
        self.user.transcript.lock().cwd = opened.cwd;
        if replays {
            self.show(|transcript| transcript.start_over(&opened.thread.turns)).await;
        }
    }

    async fn cancel(&mut self) {
        self.prompts.iter_mut().for_each(|prompt| prompt.is_cancelled = true);
        if let Some(turn_id) = self.last_turn
            && let Err(error) = self.following.interrupt(turn_id).await
        {
            self.end_prompts(|_| true, Err(error.into())).await;
        }
    }

    pub async fn set_option(
        &mut self,
        option: &acp::SessionConfigId,
        value: &acp::SessionConfigOptionValue,
    ) -> acp::Result<()> {
        let acp::SessionConfigOptionValue::ValueId { value } = value else {
            return Err(invalid(format!("the value of {:?} must be a string", option.0)));
        };
        self.choose(&option.0, &value.0).await
    }

    async fn choose(&mut self, option: &str, value: &str) -> acp::Result<()> {
        let (overrides, chosen) = self.choices.choose(option, value)?;
        self.following.request(ThreadSettingsParams { thread_id: self.following.thread_id(), overrides }).await?;
        self.choices = chosen;
        Ok(())
    }

    async fn hear(&mut self, heard: Result<Box<Notification>, BridgeError>) -> Result<(), BridgeError> {
        let notification = match heard {
            Err(error) if error.is_host_gone() && !self.prompts.is_empty() => {
                self.following.recover().await?;
                self.show(|transcript| transcript.host_replaced()).await;
                return Ok(());
            }
            heard => heard?,
        };
        self.show(|transcript| transcript.hear(&notification)).await;
        let thread_id = self.following.thread_id();
        match &*notification {
            Notification::TurnStarted(started) if started.thread_id == thread_id && self.prompts.is_empty() => {
                self.last_turn = Some(started.turn.id);
            }
            Notification::TurnCompleted(ended) => {
                self.end_prompts(|prompt| prompt.turn_id == ended.turn.id, stop_reason(&ended.turn)).await;
            }
            // The editor's own choices come back too, which keeps its modes and its options in step.
            Notification::ThreadSettingsUpdated(news) if news.thread_id == thread_id => {
                self.choices = self.choices.as_in(&news.thread_settings);
                let mode = acp::CurrentModeUpdate::new(self.choices.modes().current_mode_id);
                let options = acp::ConfigOptionUpdate::new(self.choices.options());
                self.show(|_| vec![SessionUpdate::CurrentModeUpdate(mode), SessionUpdate::ConfigOptionUpdate(options)])
                    .await;
            }
            _ => {}
        }
        self.following.check(&notification).await
    }

    async fn show(&self, updates: impl FnOnce(&mut Transcript) -> Vec<SessionUpdate>) {
        let updates = updates(&mut self.user.transcript.lock());
        for update in updates {
            self.user.editor.update(self.id(), update).await;
        }
    }

    /// ACP wants a cancelled prompt to say so, however its turn ended.
    async fn end_prompts(&mut self, has_ended: impl Fn(&Prompt) -> bool, outcome: acp::Result<StopReason>) {
        let ended: Vec<Prompt> = self.prompts.extract_if(.., |prompt| has_ended(prompt)).collect();
        for Prompt { responder, is_cancelled, .. } in ended {
            let outcome = if is_cancelled { Ok(StopReason::Cancelled) } else { outcome.clone() };
            responder.send(outcome.map(acp::PromptResponse::new)).await;
        }
    }
}

fn stop_reason(turn: &Turn) -> acp::Result<StopReason> {
    match (turn.status, &turn.error) {
        (TurnStatus::Interrupted, _) => Ok(StopReason::Cancelled),
        (_, Some(error)) => Err(errors::of_turn(error)),
        (_, None) => Ok(StopReason::EndTurn),
    }
}
