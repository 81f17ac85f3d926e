//! The start and the end of an automatic review.

use rookery_protocol::{
    AutoReview, AutoReviewAction, AutoReviewCompletedNotification, AutoReviewNotification, AutoReviewSource,
    AutoReviewStatus, Notification, ReviewedCommandSource,
};

use crate::{Action, Assessment, Case, Event, Record, ThreadId};

/// `plan` is the record of the action. Without an assessment, the review is starting.
pub(super) fn notification(
    thread_id: ThreadId,
    record: &Record,
    plan: &Record,
    case: &Case,
    assessment: Option<&Assessment>,
) -> Option<Notification> {
    let Event::ToolPlanned { action, .. } = &plan.event else { return None };
    let about = AutoReviewNotification {
        thread_id,
        turn_id: record.turn?,
        review_id: format!("{}-{}", case.item, case.planned),
        target_item_id: super::started_item(plan).map(|item| item.id),
        started_at_ms: plan.at,
        review: review(assessment),
        action: reviewed(action, case)?,
        seq: record.seq.0,
    };
    Some(match assessment {
        None => Notification::AutoReviewStarted(Box::new(about)),
        Some(_) => Notification::AutoReviewCompleted(Box::new(AutoReviewCompletedNotification {
            about,
            completed_at_ms: record.at,
            decision_source: AutoReviewSource::Agent,
        })),
    })
}

fn review(assessment: Option<&Assessment>) -> AutoReview {
    let opinion = if let Some(Assessment::Given(opinion)) = assessment { Some(opinion) } else { None };
    AutoReview {
        status: match assessment {
            None => AutoReviewStatus::InProgress,
            Some(assessment) if assessment.approves() => AutoReviewStatus::Approved,
            Some(Assessment::Given(_) | Assessment::Failed(_)) => AutoReviewStatus::Denied,
            Some(Assessment::TimedOut) => AutoReviewStatus::TimedOut,
            Some(Assessment::Aborted) => AutoReviewStatus::Aborted,
        },
        risk_level: opinion.map(|opinion| opinion.risk),
        user_authorization: opinion.map(|opinion| opinion.authorization),
        rationale: assessment.map(Assessment::rationale),
    }
}

fn reviewed(action: &Action, case: &Case) -> Option<AutoReviewAction> {
    Some(match action {
        Action::Command(command) => AutoReviewAction::Command {
            source: ReviewedCommandSource::UnifiedExec,
            command: command.display(),
            cwd: command.cwd.clone(),
        },
        Action::Typing(typing) => AutoReviewAction::Command {
            source: ReviewedCommandSource::UnifiedExec,
            command: typing.display(),
            cwd: typing.terminal.cwd.clone(),
        },
        Action::Patch(plan) => AutoReviewAction::ApplyPatch { cwd: case.cwd.clone(), files: plan.targets.clone() },
        Action::Lent(call) => AutoReviewAction::McpToolCall {
            server: call.address.group.clone()?,
            tool_name: call.address.tool.clone(),
            tool_title: None,
            connector_id: None,
            connector_name: None,
        },
        Action::Permissions(request) => AutoReviewAction::RequestPermissions {
            reason: request.reason.clone(),
            permissions: (&request.wanted).into(),
        },
        _ => return None,
    })
}
