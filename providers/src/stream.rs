//! A response as it arrives.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use rookery_domain::{Channel, Endpoint, ItemId, Output, Usage};
use tokio::{
    task::yield_now,
    time::{Instant, sleep_until},
};

use crate::{Failure, http, items::Items, limits, proposal::Proposals, sse, throttle::Throttle, wire::Decode};

/// Chunks that come closer together than this are a burst.
const BURST_GAP: Duration = Duration::from_micros(500);
/// How much of a burst is read into one delta.
const BURST_BYTES: usize = 256 << 10;

/// Each message and reasoning is started once, then has its deltas, then its output.
#[derive(Debug, Clone, PartialEq)]
pub enum StreamEvent {
    MessageStarted {
        id: ItemId,
        phase: Option<String>,
    },
    ReasoningStarted {
        id: ItemId,
    },
    Delta {
        id: ItemId,
        channel: Channel,
        text: String,
    },
    /// Outputs come in the response's order.
    Output(Output),
    Finished(Option<Usage>),
}

/// A response in flight. Dropping it before it finishes closes its connection, which stops the model.
pub struct ModelStream {
    /// `None` once nothing more is to be read.
    body: Option<http::Download>,
    reader: Reader,
    /// Waits here until the events that came before it are taken.
    failure: Option<Failure>,
    /// For redacting a failure.
    endpoint: Box<Endpoint>,
    proposals: Option<Box<Proposals>>,
    throttle: Arc<Throttle>,
    rests_until: Option<Instant>,
}

impl ModelStream {
    pub(crate) fn new(body: http::Download, reader: Reader, endpoint: &Endpoint, throttle: Arc<Throttle>) -> Self {
        let endpoint = Box::new(endpoint.clone());
        Self { body: Some(body), reader, failure: None, endpoint, proposals: None, throttle, rests_until: None }
    }

    pub(crate) fn with_plans(self) -> Self {
        Self { proposals: Some(Box::default()), ..self }
    }

    /// Cancel-safe. Not to be called again after `Finished` or an error.
    pub async fn next(&mut self) -> Result<StreamEvent, Failure> {
        loop {
            if let Some(event) = self.proposals.as_mut().and_then(|proposals| proposals.pop()) {
                return Ok(event);
            }
            let event = self.read().await?;
            let Some(proposals) = &mut self.proposals else { return Ok(event) };
            proposals.push(event);
        }
    }

    async fn read(&mut self) -> Result<StreamEvent, Failure> {
        let rest = self.rests_until.filter(|_| self.reader.items.is_idle());
        if let Some(until) = rest {
            Box::pin(sleep_until(until)).await;
        }
        let burst_end = self.reader.received + BURST_BYTES;
        while let Some(body) = &mut self.body {
            let chunk = if self.reader.items.is_idle() {
                body.chunk().await
            } else if self.reader.items.has_only_a_delta()
                && (rest.is_some() || body.gap() < BURST_GAP)
                && self.reader.received < burst_end
            {
                // The connection's task hands over one chunk at a time, so it takes a turn of the scheduler to learn
                // whether more has arrived. A delta that comes alone does not pay for that.
                tokio::select! {
                    biased;
                    chunk = body.chunk() => chunk,
                    () = yield_now() => break,
                }
            } else {
                break;
            };
            match chunk.and_then(|chunk| self.reader.read(chunk.as_deref())) {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => {
                    if let Some(body) = self.body.take() {
                        body.release().await;
                    }
                }
                Err(failure) => (self.body, self.failure) = (None, Some(failure)),
            }
        }
        // With other events behind it, a delta costs no turn of its own.
        self.rests_until = self.reader.items.has_only_a_delta().then(|| self.throttle.count(Instant::now())).flatten();
        let failure = || self.failure.take().unwrap_or_else(Failure::cut_short).published(&self.endpoint);
        self.reader.items.next_event().ok_or_else(failure)
    }
}

/// From the bytes of a body to events, without I/O.
pub(crate) struct Reader {
    parser: sse::Parser,
    decoder: Box<dyn Decode>,
    received: usize,
    pub items: Items,
}

impl Reader {
    pub fn new(decoder: Box<dyn Decode>, items: Items) -> Self {
        Self { parser: sse::Parser::default(), decoder, received: 0, items }
    }

    /// Takes a chunk, or `None` for the end of the body, and breaks when the response is complete.
    pub fn read(&mut self, chunk: Option<&[u8]>) -> Result<ControlFlow<()>, Failure> {
        let mut decode = |event: sse::Event<'_>| self.decoder.decode(event, &mut self.items);
        let Some(chunk) = chunk else {
            if self.parser.finish(&mut decode)?.is_continue() {
                self.decoder.run_out(&mut self.items)?;
            }
            return Ok(ControlFlow::Break(()));
        };
        self.received += chunk.len();
        if self.received > limits::RESPONSE_BYTES {
            return Err(Failure::nonsense(format_args!("a response of over {} MiB", limits::RESPONSE_BYTES >> 20)));
        }
        self.parser.feed(chunk, &mut decode)
    }
}
