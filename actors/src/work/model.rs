//! One attempt at a model call. Its deltas go straight to the feed, and its finished items to the thread.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use rookery_domain::{
    AgentMessage, Attempt, BYTES_PER_TOKEN, Channel, Endpoint, ErrorKind, Json, Output, Prices, Reasoning, Settings,
    ThreadId, TurnError, Usage,
    machine::{Input, Progress, Streamed},
};
use rookery_persistence::Error;
use rookery_protocol::{Notification, RateLimitsResponse};
use rookery_providers::{Call, Failure, ModelStream, StreamEvent, Transcript};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};

use super::{Job, Parent};
use crate::{
    faults::{self, Place},
    scheduler::{self, Line, Ticket},
    services::now,
    thread::Message,
    transcripts::Wanted,
};

/// A response's last item and its end come together, and waiting this long lets them share one commit.
const HOLD: Duration = Duration::from_millis(20);
/// A turn that waits longer than this for a rate limit says so.
const SILENT_WAIT: Duration = Duration::from_secs(1);
/// The failure before it has been reported already.
const SILENT_BACKOFF: Duration = Duration::from_secs(30);

pub struct ModelCall {
    pub attempt: Attempt,
    pub earlier_failures: u32,
    pub after: Duration,
    pub endpoint: Arc<Endpoint>,
    pub settings: Arc<Settings>,
    pub transcript: Wanted,
    pub output_schema: Option<Json>,
    pub cache_key: ThreadId,
    pub line: Line,
    pub prices: Option<Prices>,
}

impl Job for ModelCall {
    async fn run(self, parent: &Parent) -> Input {
        // Boxed, so that what sending takes is not held while the response streams.
        let sending = Box::pin(async {
            let mut ticket = self.admission(parent).await;
            let history = self.history(parent).await?;
            Ok((history.weight(), self.send(parent, history, &mut ticket).await?, ticket))
        });
        let (bytes, mut stream, mut ticket) = match sending.await {
            Ok(sent) => sent,
            Err(failure) => return self.failure_report()(failure),
        };
        let response = Response { parent, call: &self, bytes, held: Vec::new(), due: None };
        let outcome = response.follow(&mut stream).await;
        outcome.inspect_err(|failure| note_refusal(&mut ticket, failure)).unwrap_or_else(self.failure_report())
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

    pub(super) async fn admission(&self, parent: &Parent) -> Ticket {
        if self.after > SILENT_BACKOFF {
            self.warn_of_wait(parent, "another try at", self.after);
        }
        if !self.after.is_zero() {
            sleep(self.after).await;
        }
        let mut waiting = pin!(parent.services.scheduler.admit_socket());
        let socket = match timeout(SILENT_WAIT, &mut waiting).await {
            Ok(socket) => socket,
            Err(_) => {
                self.warn_of_wait(parent, "the system's limit on open files to allow a call to", Duration::ZERO);
                waiting.await
            }
        };
        let mut ticket = self.pass_gate(parent).await;
        ticket.socket = socket;
        ticket
    }

    async fn pass_gate(&self, parent: &Parent) -> Ticket {
        let gate = parent.services.scheduler.gate(&self.endpoint, &self.settings.model);
        let mut place = match gate.enter(self.line, &self.settings.model) {
            Ok(ticket) => return ticket,
            Err(place) => pin!(place),
        };
        loop {
            if let Ok(ticket) = timeout(SILENT_WAIT, &mut place).await {
                return ticket;
            }
            if let Some(wait) = gate.holdup() {
                self.warn_of_wait(parent, "the rate limit of", wait);
                return place.await;
            }
        }
    }

    fn warn_of_wait(&self, parent: &Parent, cause: &str, wait: Duration) {
        let time = if wait.as_secs() > 0 { format!(", for {} s at least", wait.as_secs()) } else { String::new() };
        parent.loaded.feed.lock().warn(format!("The turn waits for {cause} {}{time}.", self.endpoint.provider));
    }

    pub(super) async fn history(&self, parent: &Parent) -> Result<Transcript, Failure> {
        parent.services.transcript(&parent.loaded.log, self.transcript.clone()).await.map_err(unreadable)
    }

    pub(super) async fn send(
        &self,
        parent: &Parent,
        transcript: Transcript,
        ticket: &mut Ticket,
    ) -> Result<ModelStream, Failure> {
        let call = Call {
            endpoint: &self.endpoint,
            settings: &self.settings,
            transcript,
            output_schema: self.output_schema.as_ref(),
            cache_key: self.cache_key,
            heard: &|allowance| {
                let rate_limits = ticket.heard(allowance);
                parent
                    .loaded
                    .feed
                    .lock()
                    .notify(&Notification::RateLimitsUpdated(Box::new(RateLimitsResponse { rate_limits })));
            },
        };
        let stream = parent.services.providers.stream(call).await;
        stream.inspect(|_| ticket.accepted()).inspect_err(|failure| note_refusal(ticket, failure))
    }

    /// For a response that no client sees.
    pub(super) async fn whole_answer(
        &self,
        parent: &Parent,
        transcript: Transcript,
        mut ticket: Ticket,
    ) -> Result<(String, Option<Usage>), Failure> {
        let mut stream = self.send(parent, transcript, &mut ticket).await?;
        let (mut whole, mut unfinished) = (Vec::new(), String::new());
        let usage = loop {
            match stream.next().await.inspect_err(|failure| note_refusal(&mut ticket, failure)) {
                Ok(StreamEvent::Delta { channel: Channel::Message, text, .. }) => unfinished += &text,
                Ok(StreamEvent::Output(Output::Message(message))) => {
                    whole.push(message.text.to_string());
                    unfinished.clear();
                }
                Ok(StreamEvent::Finished(usage)) => break usage,
                Ok(_) => {}
                // An answer that ran into the limit on output would do so every time.
                Err(failure) if !failure.retryable && failure.error.kind == ErrorKind::Other => break None,
                Err(failure) => return Err(failure),
            }
        };
        Ok((whole.join("\n\n") + &unfinished, self.priced(usage)))
    }

    fn priced(&self, usage: Option<Usage>) -> Option<Usage> {
        usage.map(|usage| self.prices.map_or(usage, |prices| prices.apply(usage)))
    }
}

fn note_refusal(ticket: &mut Ticket, failure: &Failure) {
    if failure.error.kind == ErrorKind::RateLimited {
        ticket.rate_limited(failure.retry_after);
    }
}

pub(super) fn unreadable(error: Error) -> Failure {
    Failure {
        retryable: matches!(error, Error::Unavailable(_)),
        error: TurnError { kind: ErrorKind::Other, message: error.to_string() },
        retry_after: None,
    }
}

struct Response<'a> {
    parent: &'a Parent,
    call: &'a ModelCall,
    /// Of the request and the response so far, in case the provider counts no tokens.
    bytes: usize,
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
                    self.bytes += text.len();
                    faults::pass(self.parent.loaded.id(), Place::Model);
                }
                StreamEvent::Output(output) => self.hold(output),
                StreamEvent::Finished(None) => {
                    return Ok(self.report(Progress::Uncounted((self.bytes / BYTES_PER_TOKEN) as u64)));
                }
                StreamEvent::Finished(usage) => return Ok(self.report(Progress::Finished(self.call.priced(usage)))),
            }
        }
    }

    async fn start(&mut self, draft: Output) {
        self.hand_over().await;
        self.parent.loaded.feed.lock().start_output(self.call.attempt, draft, now());
    }

    fn hold(&mut self, output: Output) {
        let shown = match &output {
            Output::Message(AgentMessage { id, .. }) | Output::Reasoning(Reasoning { id, .. }) => Some(*id),
            Output::Search(search) => Some(search.id),
            Output::Call(_) => None,
        };
        let started_at = shown.and_then(|id| {
            self.due.get_or_insert_with(|| Instant::now() + HOLD);
            self.parent.loaded.feed.lock().started_at(id)
        });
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
        Input::ModelOutput { attempt: self.call.attempt, outputs: mem::take(&mut self.held), progress }
    }
}
