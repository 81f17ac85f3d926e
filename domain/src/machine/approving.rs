//! What follows from a yes, and having a model give it in the user's place.

use super::{Draft, Effect};
use crate::{
    Action, Assessment, Case, Event, ItemId, Meter, OpenCall, Outcome, PermissionRequest, Returned, Spend, Stage,
    ToolCall, Usage,
    policy::{self, Answer, Grant},
    prompt,
};

impl Draft<'_> {
    pub(super) fn permission_request(&self, call: &ToolCall) -> Result<PermissionRequest, String> {
        if self.state().depth > 0 {
            return Err(prompt::SUB_AGENT_CANNOT_WIDEN.into());
        }
        PermissionRequest::parse(&call.input)
    }

    pub(super) fn approve(&mut self, item: ItemId, action: &Action, confined: bool, answer: Answer) {
        let Some(grant) = policy::grant(action, confined, answer, &self.state().settings) else {
            return self.run(item, confined);
        };
        self.emit_in_turn(Event::Granted(grant.clone()));
        match grant {
            Grant::Permit(permit) => {
                return self.tool_done(item, Outcome::Returned(Returned::text(prompt::permitted(&permit))));
            }
            Grant::Prefix { words, confined } => self.effect(Effect::RememberPrefix { words, confined }),
            _ => {}
        }
        self.run(item, confined);
    }

    pub(super) fn end_permits_of_turn(&mut self) {
        if self.state().grants.iter().any(Grant::ends_with_turn) {
            self.emit_in_turn(Event::PermitsLapsed);
        }
    }

    pub(super) fn begin_assessment(&mut self, item: ItemId, confined: bool) {
        let (Some(turn), Some(open)) = (&self.state().turn, self.state().call(item)) else { return };
        let (attempt, Some((case, action))) = (turn.attempt, self.case_of(open).zip(open.plan.clone().map(|it| it.1)))
        else {
            return;
        };
        if self.is_spent() {
            let unpaid = Assessment::Failed("the budget is spent.".into());
            return self.finish(item, Outcome::Declined(prompt::not_approved(&unpaid)));
        }
        self.meter(Meter { calls: 1, ..Meter::default() }, self.facts.now);
        self.emit_in_turn(Event::AssessmentBegan { case, confined });
        self.effect(Effect::Assess { attempt, item, action, confined });
    }

    pub(super) fn assessed(&mut self, item: ItemId, assessment: Assessment, usage: Option<Usage>, uncounted: u64) {
        let Some(open) = self.state().call(item) else { return };
        let (Some(case), Some((_, action)), Stage::UnderAssessment { confined }) =
            (self.case_of(open), open.plan.clone(), open.stage)
        else {
            return;
        };
        match usage {
            Some(usage) => {
                let spend = Spend { context: self.state().context, ..self.spend(usage) };
                self.emit_in_turn(Event::Spent(spend));
            }
            None => self.meter(Meter { tokens: uncounted, ..Meter::default() }, self.facts.now),
        }
        self.emit_in_turn(Event::Assessed { case, assessment: assessment.clone() });
        if assessment.approves() {
            self.approve(item, &action, confined, Answer::Once);
        } else {
            self.tool_done(item, Outcome::Declined(prompt::not_approved(&assessment)));
        }
    }

    pub(super) fn abort_assessments(&mut self) {
        let calls = self.state().turn.iter().flat_map(|turn| &turn.calls);
        let assessed = calls.filter(|open| matches!(open.stage, Stage::UnderAssessment { .. }));
        for case in assessed.filter_map(|open| self.case_of(open)).collect::<Vec<_>>() {
            self.emit_in_turn(Event::Assessed { case, assessment: Assessment::Aborted });
        }
    }

    fn case_of(&self, open: &OpenCall) -> Option<Case> {
        Some(Case { item: open.call.id, planned: open.plan.as_ref()?.0, cwd: self.state().settings.cwd.clone() })
    }
}
