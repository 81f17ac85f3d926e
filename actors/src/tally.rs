//! What all threads have done since the host started.

use parking_lot::Mutex;
use rookery_domain::{Ending, Event};
use rookery_protocol::Totals;

#[derive(Default)]
pub struct Tally(Mutex<Totals>);

impl Tally {
    pub fn count(&self, event: &Event) {
        let mut totals = self.0.lock();
        match event {
            Event::TurnEnded { ending: Ending::Completed, .. } => totals.completed_turns += 1,
            Event::TurnEnded { ending: Ending::Interrupted, .. } => totals.interrupted_turns += 1,
            Event::TurnEnded { ending: Ending::Failed(_), .. } => totals.failed_turns += 1,
            Event::ToolStarted { .. } => totals.tool_calls += 1,
            Event::ModelFailed { .. } => totals.failed_model_calls += 1,
            Event::ModelFinished(None) => totals.model_calls += 1,
            Event::ModelFinished(Some(spend)) | Event::Spent(spend) => {
                totals.model_calls += 1;
                totals.input_tokens = totals.input_tokens.saturating_add(spend.last.input);
                totals.output_tokens = totals.output_tokens.saturating_add(spend.last.output);
            }
            _ => {}
        }
    }

    pub fn totals(&self) -> Totals {
        self.0.lock().clone()
    }
}
