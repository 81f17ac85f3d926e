//! Calls that the thread's client answers.

use rookery_domain::{ItemId, LentCall, Outcome, Question, TurnId, machine::Input, wire};
use rookery_tools::images;
use tokio::{sync::oneshot, time::Instant};

use super::{Job, Parent};
use crate::{feed::Reach, services::blocking};

/// A call of the client's own tool.
pub struct ClientCall {
    pub turn: TurnId,
    pub item: ItemId,
    pub call: LentCall,
    /// The call is given up when its sender is dropped.
    pub stop: oneshot::Receiver<()>,
}

impl Job for ClientCall {
    async fn run(self, Parent { loaded, .. }: &Parent) -> Input {
        let (Self { turn, item, call, stop }, start) = (self, Instant::now());
        let request = wire::client_call((loaded.id(), turn, item), &call);
        let answer = loaded.feed.lock().consult(item, &request, Reach::OneClientOnce);
        let answer = tokio::select! {
            biased;
            answer = answer => answer.ok(),
            _ = stop => None,
        };
        let duration_ms = start.elapsed().as_millis() as u64;
        let outcome = match answer {
            Some(Ok(result)) => {
                let read = move || wire::client_result(result.get(), duration_ms).map(images::admitted);
                let unreadable = |cause| format!("The app's result cannot be read: {:.300}", format!("{cause}"));
                blocking(read).await.map_or_else(|cause| Outcome::Failed(unreadable(cause)), Outcome::Returned)
            }
            Some(Err(refusal)) => Outcome::Failed(format!("The app answered with an error: {refusal:.2000}")),
            None => Outcome::Unknown,
        };
        Input::ToolDone { item, outcome }
    }
}

/// Questions to the user. Asking changes nothing, so it is simply done again after a crash.
pub struct Inquiring {
    pub turn: TurnId,
    pub item: ItemId,
    pub questions: Vec<Question>,
}

impl Job for Inquiring {
    async fn run(self, Parent { loaded, .. }: &Parent) -> Input {
        let Self { turn, item, questions } = self;
        let request = wire::inquiry((loaded.id(), turn, item), &questions);
        let answer = loaded.feed.lock().consult(item, &request, Reach::Deciders);
        let result = answer.await.ok().and_then(Result::ok);
        Input::ToolDone { item, outcome: wire::replies(&questions, result.as_ref().map(|result| result.get())) }
    }
}
