//! What a model is told of planning and reviewing.

use crate::Mode;

pub const PLAN_OPENS: &str = "<proposed_plan>";
pub const PLAN_CLOSES: &str = "</proposed_plan>";

pub const ONLY_LOOKING: &str = "Files cannot be changed while you plan or review. Describe the change instead.";

const PLANNING: &str = "\
You are in plan mode, until a note like this one says otherwise. Change nothing, even if the user tells you to: take \
that as a wish for a plan. First read the code, so that you ask only what it cannot tell you. Put choices that are the \
user's to them with request_user_input. When nothing is left to decide, write the plan in Markdown, between a line \
<proposed_plan> and a line </proposed_plan>. Make it enough for another engineer to work from: the goal, the changes \
file by file, how to test them, and what you assumed. A revised plan is written out whole.";

const REVIEWING: &str = "\
For this turn you are a code reviewer. Change nothing. Read the change and the code around it, and check each suspicion \
before you report it. Report only faults that the change brings in and that its author would want to fix: wrong results, \
lost data, security, races, broken callers, serious slowness. Leave out taste. Give a verdict in one sentence, then the \
findings, worst first, each as `- [P0 to P3] title — path:line` and a short paragraph on when it happens. P0 must not \
ship, and P3 is minor. If there are none, say so, and what you could not check.";

const WORKING: &str = "You are no longer planning or reviewing. Do what the user asks, changes included.";

/// What to say on going from one mode to another.
pub fn mode_change(before: &Mode, now: &Mode) -> Option<&'static str> {
    let words = |mode: &Mode| match mode {
        Mode { reviews: true, .. } => REVIEWING,
        Mode { plans: true, .. } => PLANNING,
        _ => WORKING,
    };
    Some(words(now)).filter(|now| *now != words(before))
}

pub const REVIEW_UNCOMMITTED: &str = "Review the uncommitted changes: staged, unstaged and untracked files. Start with \
`git status --short` and `git diff HEAD`.";

pub fn review_branch(word: &str) -> String {
    format!("Review what would be merged into the branch {word}. Start with:\n\ngit diff --merge-base {word} --")
}

pub fn review_commit(word: &str) -> String {
    format!("Review the commit {word}. Start with:\n\ngit show {word} --")
}
