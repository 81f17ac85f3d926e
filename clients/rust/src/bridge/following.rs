//! Following one thread for a user, through deaths of the host.

use std::{collections::HashMap, sync::Arc};

use rookery_protocol::{
    ItemId, Notification, Request, ThreadId, ThreadOpenResponse, ThreadOverrides, ThreadResumeParams, TurnId,
    TurnInterruptParams, TurnStartParams, UserInput, rpc::RequestId,
};
use serde_json::{Map, Value};
use tokio::task::{AbortHandle, JoinSet};

use super::{BridgeError, Dialer, User, questions::Question};
use crate::{Client, ClientError, CommandError, Event, approval::OpenCalls, listener::ENDINGS, threads};

/// In one turn or comparison. Work that keeps killing the host must not keep starting it.
const MAX_RECOVERIES: u32 = 3;

pub struct Following<U> {
    dialer: Dialer,
    client: Arc<Client>,
    user: U,
    thread_id: ThreadId,
    /// The host does not store it, so each new connection brings it again.
    config: Option<Map<String, Value>>,
    cursor: Option<u64>,
    /// Until then, a new host is to leave parked work alone.
    has_given_work: bool,
    recoveries: u32,
    calls: OpenCalls,
    questions: JoinSet<()>,
    unresolved: HashMap<RequestId, AbortHandle>,
}

impl<U: User> Following<U> {
    /// `client` follows the thread already, and has yet to hear all that came after `cursor`.
    pub fn new(
        dialer: Dialer,
        client: Client,
        user: U,
        (thread_id, cursor): (ThreadId, Option<u64>),
        config: Option<Map<String, Value>>,
    ) -> Self {
        Self {
            dialer,
            client: Arc::new(client),
            user,
            thread_id,
            config,
            cursor,
            has_given_work: false,
            recoveries: 0,
            calls: <_>::default(),
            questions: JoinSet::new(),
            unresolved: HashMap::new(),
        }
    }

    /// For a thread that `client` has set to work already.
    pub fn at_work(dialer: Dialer, client: Client, user: U, thread_id: ThreadId) -> Self {
        Self { has_given_work: true, ..Self::new(dialer, client, user, (thread_id, None), None) }
    }

    pub fn thread_id(&self) -> ThreadId {
        self.thread_id
    }

    /// For a request that does no harm if it arrives twice.
    pub async fn request<R: Request + Clone>(&mut self, params: R) -> Result<R::Response, BridgeError> {
        match self.client.request(params.clone()).await {
            Err(ClientError::HostGone) => self.recover().await?,
            outcome => return Ok(outcome?),
        }
        Ok(self.client.request(params).await?)
    }

    /// Starts a turn, or steers the unfinished one.
    pub async fn prompt(&mut self, input: Vec<UserInput>) -> Result<TurnId, BridgeError> {
        self.recoveries = 0;
        let client_user_message_id = Some(ItemId::generate().to_string());
        let params = TurnStartParams { client_user_message_id, ..TurnStartParams::new(self.thread_id, input) };
        let turn_id = self.request(params).await?.turn.id;
        self.has_given_work = true;
        Ok(turn_id)
    }

    /// Opens the thread again, and leaves its work as it is.
    pub async fn reopen(&mut self, params: ThreadResumeParams) -> Result<ThreadOpenResponse, BridgeError> {
        self.recoveries = 0;
        let config = params.overrides.config.clone();
        let opened = self.request(params).await?;
        self.config = config.or(self.config.take());
        Ok(opened)
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Stops the turn and its sub-agents, unless they have ended.
    pub async fn interrupt(&mut self, turn_id: TurnId) -> Result<(), BridgeError> {
        match self.request(TurnInterruptParams { thread_id: self.thread_id, turn_id: turn_id.to_string() }).await {
            Ok(_) | Err(BridgeError::Client(ClientError::Refused(_))) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Connects anew, continues the work, and catches up on what was missed.
    pub async fn recover(&mut self) -> Result<(), BridgeError> {
        self.withdraw_questions();
        while self.recoveries < MAX_RECOVERIES {
            self.recoveries += 1;
            match self.reconnect().await {
                Err(error) if error.is_host_gone() => {}
                outcome => return outcome,
            }
        }
        Err(BridgeError::Parked("the host keeps dying; see its log in rookery/logs".into()))
    }

    async fn reconnect(&mut self) -> Result<(), BridgeError> {
        let client = self.dialer.connect(U::CLIENT_NAME).await?;
        let params = ThreadResumeParams {
            overrides: ThreadOverrides { config: self.config.clone(), ..<_>::default() },
            after_seq: self.cursor,
            continue_turn: Some(self.has_given_work),
            ..threads::following(self.thread_id)
        };
        let resumed = client.request(params).await;
        if matches!(resumed, Err(ClientError::Refused(_))) {
            // A cursor from before a revert would be refused for ever.
            self.cursor = None;
        }
        self.cursor = self.cursor.or(resumed?.thread.seq);
        self.client = Arc::new(client);
        Ok(())
    }

    /// Meanwhile, the host's requests are put to the user, side by side. Cancelling loses nothing.
    pub async fn next(&mut self) -> Result<Box<Notification>, BridgeError> {
        loop {
            match self.client.next().await.inspect_err(|_| self.withdraw_questions())? {
                Event::Notification(notification) => {
                    self.note(&notification);
                    return Ok(notification);
                }
                Event::Request(id, request) => self.ask(id, request.and_then(|it| Question::of(*it, &self.calls))),
                Event::Other(message) if ENDINGS.iter().any(|method| message["method"] == *method) => {
                    return Err(ClientError::Unreadable(message.to_string()).into());
                }
                Event::Other(_) => {}
            }
        }
    }

    /// Fails if this news means that the work will not end.
    pub async fn check(&self, notification: &Notification) -> Result<(), BridgeError> {
        match notification {
            Notification::ThreadDeleted(gone) | Notification::ThreadClosed(gone)
                if gone.thread_id == self.thread_id =>
            {
                Err(CommandError::Closed.into())
            }
            Notification::Warning(warning) => match warning.thread_id {
                // If the host has just died, the next read says so.
                Some(thread_id) if threads::is_parked(&self.client, thread_id).await == Ok(true) => {
                    Err(BridgeError::Parked(warning.message.clone()))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn note(&mut self, notification: &Notification) {
        self.calls.note(notification);
        match notification {
            Notification::ItemCompleted(item) if item.thread_id == self.thread_id => self.cursor = Some(item.seq),
            Notification::TurnCompleted(turn) if turn.thread_id == self.thread_id => self.cursor = turn.seq,
            Notification::ThreadReverted(revert) if revert.thread_id == self.thread_id => self.cursor = revert.seq,
            Notification::ServerRequestResolved(resolved) => {
                self.unresolved.remove(&resolved.request_id).inspect(|question| question.abort());
            }
            _ => {}
        }
    }

    fn ask(&mut self, id: RequestId, question: Option<Question>) {
        while self.questions.try_join_next().is_some() {}
        let (client, user, request) = (self.client.clone(), self.user.clone(), id.clone());
        let asking = self.questions.spawn(async move {
            let answer = match question {
                Some(question) => question.put_to(&user).await,
                None => None,
            };
            // If the host has gone, the next one asks again.
            let _ = match answer {
                Some(answer) => client.answer(&request, &answer).await,
                None => client.refuse(&request, "the client cannot ask its user this").await,
            };
        });
        self.unresolved.insert(id, asking).inspect(|repeated| repeated.abort());
    }

    fn withdraw_questions(&mut self) {
        self.questions.abort_all();
        self.unresolved.clear();
    }
}
