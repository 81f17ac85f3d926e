//! Finding the borrowed tool that a call names. The thread's state holds only where in the log their lists are.

use std::sync::Arc;

use rookery_domain::{Action, Attempt, Event, Lender, LentCall, LentTool, Seq, ToolCall, machine::Input};
use rookery_persistence::{History, Result};

use super::{Job, Parent};

pub struct LookingUp {
    pub attempt: Attempt,
    pub call: Arc<ToolCall>,
    pub loans: Vec<(Lender, Seq)>,
}

impl Job for LookingUp {
    async fn run(self, Parent { services, loaded, .. }: &Parent) -> Input {
        let (Self { attempt, call, loans }, log) = (self, loaded.log.clone());
        let item = call.id;
        let read = move || {
            let history = log.history()?;
            let loans = loans.into_iter().map(|(lender, seq)| Ok((lender, lent_at(&history, seq)?)));
            Ok(LentCall::parse(&call, &loans.collect::<Result<Vec<_>>>()?))
        };
        let plan = services.read(read).await.unwrap_or_else(|error| Err(error.to_string()));
        Input::Planned { attempt, item, plan: plan.map(Action::Lent) }
    }
}

pub fn lent_at(history: &History, seq: Seq) -> Result<Arc<[LentTool]>> {
    Ok(match history.get(seq)?.as_ref().map(|record| &record.event) {
        Some(Event::Lent { tools, .. }) => tools.clone(),
        _ => Arc::default(),
    })
}
