//! Comparisons in words and tables. The text is not yet printable.

use rookery_protocol::{CheckResult, Comparison, ComparisonStatus, DiffStat, Variant, VariantStatus};

use crate::{
    ids::Ids,
    layout::{facts, fitted, one_line, table},
    progress::output_tail,
    units::{age, count, duration},
};

const PROMPT_COLUMNS: usize = 60;
const NAMED_TEST_FILES: usize = 5;

/// The variants, best first.
pub fn ranked(comparison: &Comparison) -> impl Iterator<Item = &Variant> {
    comparison.ranking.iter().filter_map(|label| comparison.variants.iter().find(|variant| variant.label == *label))
}

pub fn has_passed(variant: &Variant) -> bool {
    variant.check.as_ref().is_some_and(|check| check.exit_code == 0)
}

pub fn is_at_work(variant: &Variant) -> bool {
    matches!(variant.status, VariantStatus::Preparing | VariantStatus::Running | VariantStatus::Checking)
}

/// Those that passed and are still there, best first. Where there is no check, it is enough to complete.
pub fn successes(comparison: &Comparison) -> impl Iterator<Item = &Variant> {
    ranked(comparison).filter(|variant| match variant.status {
        VariantStatus::Completed | VariantStatus::Promoted => comparison.check.is_none() || has_passed(variant),
        // Its budget may have run out after the work was done.
        VariantStatus::Failed | VariantStatus::Interrupted => has_passed(variant),
        _ => false,
    })
}

/// How far a variant has come, and what the check said.
pub fn state(variant: &Variant) -> String {
    let status = match variant.status {
        VariantStatus::Preparing => "preparing",
        VariantStatus::Running => "running",
        VariantStatus::Checking => "checking",
        VariantStatus::Completed => "completed",
        VariantStatus::Failed => "error",
        VariantStatus::Interrupted => "interrupted",
        VariantStatus::Cancelled => "cancelled",
        VariantStatus::Promoted => "promoted",
        VariantStatus::Discarded => "discarded",
    };
    match variant.check.as_ref().filter(|_| !is_at_work(variant)) {
        Some(check) if variant.status == VariantStatus::Completed => verdict(check),
        Some(check) => format!("{}, {status}", verdict(check)),
        None => status.into(),
    }
}

fn verdict(check: &CheckResult) -> String {
    match check.exit_code {
        _ if check.timed_out => "timed out".into(),
        0 => "passed".into(),
        code => format!("failed (exit {code})"),
    }
}

fn model(variant: &Variant) -> String {
    let effort = variant.effort.as_ref().map(|effort| format!(" {effort}")).unwrap_or_default();
    format!("{}/{}{effort}", variant.model_provider, variant.model)
}

/// The size of its diff, its tokens and its time. They are known once its turn has ended.
fn figures(variant: &Variant) -> [String; 3] {
    let diff = match variant.diff_stat {
        _ if is_at_work(variant) => return <_>::default(),
        DiffStat { files: 0, .. } => "no change".into(),
        DiffStat { files, insertions, deletions } => format!("{} +{insertions} -{deletions}", count(files, "file")),
    };
    [diff, crate::units::tokens(&variant.token_usage), duration(variant.duration_ms)]
}

/// The table of a running comparison, in which each variant keeps its row.
pub fn progress(comparison: &Comparison, activity: impl Fn(&Variant) -> String) -> String {
    let row = |variant: &Variant| {
        let [diff, tokens, time] = figures(variant);
        [variant.label.clone(), state(variant), diff, tokens, time, activity(variant)]
    };
    table(["VARIANT", "STATE", "DIFF", "TOKENS", "TIME", "NOW"], comparison.variants.iter().map(row))
}

/// The table of results, and under it all that a user should know before trusting them.
pub fn ranking(comparison: &Comparison) -> String {
    let variants = &comparison.variants;
    let has_one_model = variants.windows(2).all(|pair| model(&pair[0]) == model(&pair[1]));
    let row = |(variant, rank): (&Variant, u32)| {
        let [diff, tokens, time] = figures(variant);
        let model = if has_one_model { String::new() } else { model(variant) };
        let flag = if variant.changed_test_files.is_empty() { "" } else { "changed tests" };
        [rank.to_string(), variant.label.clone(), model, state(variant), diff, tokens, time, flag.into()]
    };
    let headings = ["#", "VARIANT", "MODEL", "RESULT", "DIFF", "TOKENS", "TIME", "FLAG"];
    let table = table(headings, ranked(comparison).zip(1..).map(row));

    // What befalls every variant is said once.
    let mut said: Vec<(Vec<&str>, String)> = Vec::new();
    for (variant, remark) in ranked(comparison).flat_map(|it| remarks(it).into_iter().map(move |remark| (it, remark))) {
        match said.iter_mut().find(|(_, earlier)| *earlier == remark) {
            Some((labels, _)) => labels.push(&variant.label),
            None => said.push((vec![&variant.label], remark)),
        }
    }
    let said: String = said.iter().map(|(labels, remark)| format!("\n{}: {remark}", labels.join(", "))).collect();
    if said.is_empty() { table } else { format!("{table}\n{said}") }
}

pub fn remarks(variant: &Variant) -> Vec<String> {
    let files = &variant.changed_test_files;
    let tests = (!files.is_empty()).then(|| {
        let (named, rest) = files.split_at(files.len().min(NAMED_TEST_FILES));
        let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        one_line(&format!("changed the tests that judge it: {}{rest}", named.join(", ")))
    });
    variant.error.iter().cloned().chain(tests).chain(variant.notes.iter().cloned()).collect()
}

pub fn steps_while_running(id: &str) -> String {
    format!("It has not ended. This follows it, and continues it if it is parked:\n  rookery compare resume {id}")
}

/// The verdict on a comparison that has ended, and the commands to go on with.
pub fn next_steps(comparison: &Comparison, id: &str) -> String {
    let command = |verb: &str, variant: &Variant| {
        let label = shlex::try_quote(&variant.label).unwrap_or_default();
        format!("\n  rookery compare {verb} {id} {}{label}", if label.starts_with('-') { "-- " } else { "" })
    };
    let discard = format!("\n  rookery compare discard {id}");
    let mut kept = ranked(comparison).filter(|variant| variant.status != VariantStatus::Discarded);
    let Some(first) = kept.next() else { return "Every variant is discarded.".into() };
    match successes(comparison).next() {
        _ if comparison.status == ComparisonStatus::Promoted => format!("This removes the variants' folders:{discard}"),
        Some(best) if best.diff_stat.files == 0 => format!("{} ranks first, but changed nothing.{discard}", best.label),
        Some(best) => {
            let caveat = caveat(comparison, best);
            format!("{} ranks first{caveat}.{}{}{discard}", best.label, command("diff", best), command("promote", best))
        }
        None => {
            let output = first.check.iter().flat_map(|check| output_tail(&check.output));
            let output: String = output.map(|line| format!("{line}\n")).collect();
            let said =
                if output.is_empty() { output } else { format!("The check said in {}:\n{output}\n", first.label) };
            let (show, check) = (command("show", first), command("check", first));
            let talk = format!("\n  rookery threads resume {} 'what to try next'", first.thread_id);
            format!("{said}No variant passed. You can go on with one, and check it again:{show}{talk}{check}{discard}")
        }
    }
}

/// The ranking does not look at whether a variant changed tests, since adding one is no fault.
fn caveat(comparison: &Comparison, best: &Variant) -> String {
    const SUSPECT: &str = ", but read what it did to the tests";
    match successes(comparison).find(|variant| variant.changed_test_files.is_empty()) {
        _ if comparison.check.is_none() => ", though no --check has judged it".into(),
        Some(unflagged) if unflagged.label == best.label => String::new(),
        Some(unflagged) => format!("{SUSPECT}. {} passed without changing them", unflagged.label),
        None => SUSPECT.into(),
    }
}

/// All that is known of one variant.
pub fn variant(variant: &Variant) -> String {
    let [diff, tokens, time] = figures(variant);
    let facts = facts([
        ("variant", variant.label.clone()),
        ("result", state(variant)),
        ("thread", variant.thread_id.to_string()),
        ("folder", variant.cwd.display().to_string()),
        ("model", model(variant)),
        ("diff", diff),
        ("tokens", tokens),
        ("time", time),
    ]);
    let check = variant.check.iter().map(|check| {
        format!("The check {} after {}:\n{}", verdict(check), duration(check.duration_ms), check.output.trim_end())
    });
    [facts].into_iter().chain(remarks(variant)).chain(check).collect::<Vec<_>>().join("\n\n")
}

pub fn list(comparisons: &[Comparison], ids: &Ids) -> String {
    let row = |comparison: &Comparison| {
        let status = match comparison.status {
            ComparisonStatus::Running => "unfinished",
            ComparisonStatus::Completed => "completed",
            ComparisonStatus::Cancelled => "cancelled",
            ComparisonStatus::Promoted => "promoted",
            ComparisonStatus::Discarded => "discarded",
        };
        let variants = &comparison.variants;
        let passed = format!("{} of {}", variants.iter().filter(|variant| has_passed(variant)).count(), variants.len());
        let passed = if comparison.check.is_some() { passed } else { "no check".into() };
        let prompt = fitted(&comparison.preview, PROMPT_COLUMNS);
        [ids.short(comparison.id), age(comparison.created_at), status.into(), passed, prompt]
    };
    table(["ID", "STARTED", "STATE", "PASSED", "PROMPT"], comparisons.iter().map(row))
}
