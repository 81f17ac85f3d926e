//! Comparisons.

use rookery_protocol::{CheckResult, Comparison, ComparisonStatus, DiffStat, Variant, VariantStatus};

use super::item::shown_output;
use crate::{
    Ending, Exit, Killed,
    comparison::{self, DiffSize, Stage, State, VariantPlan},
    summary::preview,
};

pub fn comparison(state: &State) -> Comparison {
    let (plan, all) = (&state.plan, || state.variants.iter());
    let status = match () {
        () if state.is_running() => ComparisonStatus::Running,
        () if all().any(|variant| variant.is_promoted) => ComparisonStatus::Promoted,
        () if all().all(|variant| variant.stage == Stage::Discarded) => ComparisonStatus::Discarded,
        () if all().any(|variant| variant.stage == Stage::Cancelled) => ComparisonStatus::Cancelled,
        () => ComparisonStatus::Completed,
    };
    Comparison {
        id: state.id,
        thread_id: plan.parent,
        status,
        created_at: state.created_at / 1000,
        preview: plan.variants.first().map(|first| preview(&first.message.parts)).unwrap_or_default(),
        check: plan.check.as_ref().map(|check| check.script.to_string()),
        ranking: state.ranking().into_iter().map(|number| plan.variants[number].label.clone()).collect(),
        variants: plan.variants.iter().zip(all()).map(|(plan, state)| variant(plan, state)).collect(),
    }
}

fn variant(plan: &VariantPlan, state: &comparison::Variant) -> Variant {
    let work = state.work.as_deref();
    let turn_error =
        work.and_then(|work| if let Ending::Failed(error) = &work.ending { Some(&error.message) } else { None });
    let error = state.failure.as_ref().or(turn_error).filter(|_| !state.is_running()).cloned();
    let status = match state.stage {
        _ if state.is_promoted => VariantStatus::Promoted,
        Stage::Preparing => VariantStatus::Preparing,
        Stage::Working => VariantStatus::Running,
        Stage::Checking => VariantStatus::Checking,
        Stage::Cancelled => VariantStatus::Cancelled,
        Stage::Discarded => VariantStatus::Discarded,
        Stage::Finished if error.is_some() => VariantStatus::Failed,
        Stage::Finished if work.is_some_and(|work| work.ending == Ending::Interrupted) => VariantStatus::Interrupted,
        Stage::Finished => VariantStatus::Completed,
    };
    let DiffSize { files, insertions, deletions } = work.map(|work| work.size).unwrap_or_default();
    Variant {
        label: plan.label.clone(),
        thread_id: plan.thread,
        cwd: plan.settings.cwd.clone(),
        model: plan.settings.model.clone(),
        model_provider: plan.settings.provider.clone(),
        effort: plan.settings.effort.clone(),
        status,
        error,
        check: state.check.as_ref().map(check_result),
        diff_stat: DiffStat { files, insertions, deletions },
        changed_test_files: work.map(|work| work.changed_tests.clone()).unwrap_or_default(),
        notes: state.setup_notes.iter().chain(&state.last_notes).cloned().collect(),
        token_usage: work.map(|work| work.usage).unwrap_or_default().into(),
        duration_ms: work.map_or(0, |work| work.duration_ms),
    }
}

fn check_result(exit: &Exit) -> CheckResult {
    CheckResult {
        exit_code: if exit.code == 0 && !exit.succeeded() { 1 } else { exit.code },
        output: shown_output(exit).to_string(),
        duration_ms: exit.duration_ms,
        timed_out: exit.killed == Some(Killed::TimedOut),
    }
}
