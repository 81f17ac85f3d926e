//! One attempt at a model call. Its deltas go straight to the feed, and its finished items to the thread.

use std::{mem, sync::Arc, time::Duration};

use rookery_domain::{
    AgentMessage, Attempt, Endpoint, ErrorKind, Json, Output, Reasoning, Settings, ThreadId, TurnError,
    machine::{Input, Progress, Streamed},
};
use rookery_persistence::Error;
use rookery_providers::{Call, Failure, ModelStream, StreamEvent};
use tokio::{sync::oneshot, time::Instant};

use super::{Job, Parent};
use crate::{
    faults::{self, Place},
    scheduler,
    services::now,
    thread::Message,
    transcripts::Wanted,
};

/// A response's last item and its end come together, and waiting this long lets them share one commit.
const HOLD: Duration = Duration::from_millis(20);

pub struct ModelCall {
    pub attempt: Attempt,
    pub earlier_failures: u32,
    pub after: Duration,
    pub endpoint: Arc<Endpoint>,
    pub settings: Arc<Settings>,
    pub transcript: Wanted,
    pub output_schema: Option<Json>,
    pub cache_key: ThreadId,
}

impl Job for ModelCall {
    async fn run(self, parent: &Parent) -> Input {
        let report = self.failure_report();
        let _ticket = parent.services.scheduler.admit_call(&self.endpoint, self.after).await;
        let response = Response { parent, attempt: self.attempt, held: Vec::new(), due: None };
        // Boxed, so that what sending takes is not held while the response streams.
        match Box::pin(self.send(parent)).await {
            Ok(mut stream) => response.follow(&mut stream).await.unwrap_or_else(report),
            Err(failure) => report(failure),
        }
    }
}

impl ModelCall {
    /// What the thread is told when this attempt fails.
    pub fn failure_report(&self) -> impl FnOnce(Failure) -> Input + Send + Sync + use<> {
        let (attempt, earlier, max_retries) = (self.attempt, self.earlier_failures, self.endpoint.max_retries);
        move |failure| {
            let retry_in = scheduler::retry_in(&failure, earlier, max_retries);
            Input::ModelFailed { attempt, partial: Vec::new(), error: failure.error, retry_in }
        }
    }

    async fn send(self, parent: &Parent) -> Result<ModelStream, Failure> {
        let unreadable = |error: Error| Failure {
            retryable: matches!(error, Error::Unavailable(_)),
            error: TurnError { kind: ErrorKind::Other, message: error.to_string() },
            retry_after: None,
        };
        let call = Call {
            endpoint: &self.endpoint,
            settings: &self.settings,
            transcript: parent.services.transcript(&parent.loaded.log, self.transcript).await.map_err(unreadable)?,
            output_schema: self.output_schema.as_ref(),
            cache_key: self.cache_key,
            heard: &drop,
        };
        parent.services.providers.stream(call).await
    }
}

struct Response<'a> {
    parent: &'a Parent,
    attempt: Attempt,
    /// Finished outputs that the thread has not been given.
    held: Vec<Streamed>,
    /// When clients must hear that one of those is complete. They see nothing of a call before the response ends.
    due: Option<Instant>,
}

impl Response<'_> {
    async fn follow(mut self, stream: &mut ModelStream) -> Result<Input, Failure> {
        loop {
            let event = match self.due {
                None => Ok(stream.next().await),
                Some(due) => Box::pin(tokio::time::timeout_at(due, stream.next())).await,
            };
            let Ok(event) = event else {
                self.hand_over().await;
                continue;
            };
            match event? {
                StreamEvent::MessageStarted { id, phase } => {
                    self.start(Output::Message(AgentMessage { id, text: "".into(), phase })).await;
                }
                StreamEvent::ReasoningStarted { id } => {
                    let reasoning = Reasoning { id, summary: Vec::new(), content: Vec::new(), sealed: None };
                    self.start(Output::Reasoning(reasoning)).await;
                }
                StreamEvent::Delta { id, channel, text } => {
                    self.parent.loaded.feed.lock().extend(id, channel, &text);
                    faults::pass(self.parent.loaded.id(), Place::Model);
                }
                StreamEvent::Output(output) => self.hold(output),
                StreamEvent::Finished(usage) => return Ok(self.report(Progress::Finished(usage))),
            }
        }
    }

    async fn start(&mut self, draft: Output) {
        self.hand_over().await;
        self.parent.loaded.feed.lock().start_output(self.attempt, draft, now());
    }

    fn hold(&mut self, output: Output) {
        let started_at = match &output {
            Output::Message(AgentMessage { id, .. }) | Output::Reasoning(Reasoning { id, .. }) => {
                self.due.get_or_insert_with(|| Instant::now() + HOLD);
                self.parent.loaded.feed.lock().started_at(*id)
            }
            Output::Call(_) => None,
        };
        self.held.push(Streamed { output, started_at: started_at.unwrap_or_else(now) });
    }

    /// Waits for the commit, which keeps items in order and the thread's mailbox short.
    async fn hand_over(&mut self) {
        if self.due.take().is_some() {
            let (receipt, committed) = oneshot::channel();
            let _ = self.parent.actor.send_message(Message::Result(self.report(Progress::Streaming), Some(receipt)));
            let _ = committed.await;
        }
    }

    fn report(&mut self, progress: Progress) -> Input {
        Input::ModelOutput { attempt: self.attempt, outputs: mem::take(&mut self.held), progress }
    }
}
