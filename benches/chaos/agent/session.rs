//! An agent's connection to one life of the host. Answers and notifications are taken in the order they were sent.

use std::{collections::HashMap, time::Duration};

use rookery_client::{Client, ClientError, Event};
use rookery_protocol::{
    ApprovalDecision, ApprovalResponse, ItemBody, ItemId, Notification, Request, ServerRequest, ThreadId,
    rpc::{self, RequestId},
};
use serde_json::{Value, from_value};
use tokio::time::{sleep, timeout};

use super::Agent;
use crate::{
    failure::{Failure, Outcome, excerpt, require_same},
    figures::Figures,
    script::Load,
};

/// A host that owes something and says nothing for this long hangs.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Session<'a> {
    pub(super) agent: &'a mut Agent,
    pub(super) figures: &'a Figures,
    client: Client,
    streamed: HashMap<ItemId, String>,
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        if error == ClientError::HostGone { Self::HostGone } else { Self::Violation(error.to_string()) }
    }
}

impl<'a> Session<'a> {
    pub fn new(agent: &'a mut Agent, client: Client, figures: &'a Figures) -> Self {
        Self { agent, figures, client, streamed: HashMap::new() }
    }

    pub async fn initialize(&self) -> Outcome {
        self.client.initialize("chaos").await?;
        Ok(())
    }

    /// Goes on until the host is gone.
    pub async fn work(&mut self, load: Load) -> Outcome {
        loop {
            match self.agent.choose(load) {
                Some(operation) => self.perform(operation).await?,
                None => drop(self.listen().await?),
            }
        }
    }

    pub async fn finish_turn(&mut self) -> Outcome {
        while self.agent.running().is_some() {
            self.listen().await?;
        }
        Ok(())
    }

    pub(super) async fn call<R: Request>(&mut self, params: Value) -> Outcome<R::Response> {
        self.try_call::<R>(params).await?.map_err(|refusal| Failure::Violation(format!("{}: {refusal}", R::METHOD)))
    }

    pub(super) async fn try_call<R: Request>(&mut self, params: Value) -> Outcome<Result<R::Response, rpc::Error>> {
        // If the host is gone, what it said before must still be heard.
        let _ =
            self.client.send_line(rpc::request_line(&RequestId::String(R::METHOD.into()), R::METHOD, &params)).await;
        loop {
            if let Some(mut response) = self.listen().await? {
                let outcome = match response["error"].take() {
                    Value::Null => from_value(response["result"].take()).map(Ok),
                    error => from_value(error).map(Err),
                };
                return outcome.map_err(|cause| Failure::Violation(format!("the answer to {}: {cause}", R::METHOD)));
            }
        }
    }

    /// Takes one message, and returns it if it is a response.
    async fn listen(&mut self) -> Outcome<Option<Value>> {
        let event = timeout(PATIENCE, self.client.next()).await.map_err(|_| {
            let (turn, operation) = (self.agent.running(), excerpt(&self.agent.unanswered));
            Failure::Violation(format!("the host is silent, with the turn {turn:?} and the request {operation} open"))
        })?;
        match event? {
            Event::Other(message) => return Ok(message.get("id").is_some().then_some(message)),
            Event::Notification(notification) => self.hear(&notification)?,
            Event::Request(id, request) => self.decide(&id, request.as_deref()).await?,
        }
        Ok(None)
    }

    fn hear(&mut self, notification: &Notification) -> Outcome {
        if let Notification::AgentMessageDelta(delta) = notification {
            self.streamed.entry(delta.item_id).or_default().push_str(&delta.delta);
        }
        let Some((thread, seq)) = durable(notification) else { return Ok(()) };
        let heard = self.agent.ledger(thread)?.hear(seq, notification);
        if !heard.map_err(|failure| failure.within(format_args!("thread {thread}")))? {
            self.figures.count("checks: notifications sent again, unchanged");
            return Ok(());
        }
        self.figures.count("heard: durable notifications");
        match notification {
            Notification::TurnCompleted(ended) => self.figures.count(&format!("turns: {:?}", ended.turn.status)),
            Notification::ItemCompleted(completed) => {
                self.figures.count("heard: items");
                if let Some((kind, status)) = self.agent.effects.report(&completed.item.body)? {
                    self.figures.count(&format!("{kind}: {status:?}"));
                }
                if let (ItemBody::AgentMessage(message), Some(streamed)) =
                    (&completed.item.body, self.streamed.remove(&completed.item.id))
                {
                    require_same("a message, as streamed and as completed", &*streamed, &*message.text)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn decide(&mut self, id: &RequestId, request: Option<&ServerRequest>) -> Outcome {
        let Some(ServerRequest::CommandApproval(asked)) = request else {
            return Err(Failure::Violation(format!("no script leads to the question {}", excerpt(&request))));
        };
        self.figures.count("heard: requests for approval");
        // So that blows find approvals pending.
        sleep(Duration::from_millis(self.agent.rng.u64(..20))).await;
        let decision = if self.agent.rng.u8(..100) < 75 {
            self.agent.effects.approve(&asked.command)?;
            ApprovalDecision::Accept
        } else {
            ApprovalDecision::Decline
        };
        let _ = self.client.answer(id, &ApprovalResponse { decision }).await;
        Ok(())
    }
}

fn durable(notification: &Notification) -> Option<(ThreadId, u64)> {
    use Notification::*;
    match notification {
        ThreadArchived(it) | ThreadUnarchived(it) | ThreadReverted(it) => Some((it.thread_id, it.seq?)),
        TurnStarted(it) | TurnCompleted(it) => Some((it.thread_id, it.seq?)),
        ThreadNameUpdated(it) => Some((it.thread_id, it.seq)),
        TokenUsageUpdated(it) => Some((it.thread_id, it.seq)),
        ItemCompleted(it) => Some((it.thread_id, it.seq)),
        Error(it) => Some((it.thread_id, it.seq?)),
        _ => None,
    }
}
