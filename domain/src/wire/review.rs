//! From a review's target to what the agent is asked.

use rookery_protocol::ReviewTarget;

use crate::{Text, prompt};

const MAX_REVISION_BYTES: usize = 1024;
const SUBJECT_CHARS: usize = 200;

/// A few words for the client's banner, and the message. The error is for the client.
pub fn review_request(target: &ReviewTarget) -> Result<(Text, Text), String> {
    let (subject, message) = match target {
        ReviewTarget::UncommittedChanges => ("uncommitted changes".into(), prompt::REVIEW_UNCOMMITTED.into()),
        ReviewTarget::BaseBranch { branch } => {
            (format!("changes against {}", branch.trim()), prompt::review_branch(&shell_word("branch", branch)?))
        }
        ReviewTarget::Commit { sha, title } => {
            let title = title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
            (format!("commit {:.12}{title}", sha.trim()), prompt::review_commit(&shell_word("sha", sha)?))
        }
        ReviewTarget::Custom { instructions } if instructions.trim().is_empty() => {
            return Err("a review's `instructions` must not be empty".into());
        }
        ReviewTarget::Custom { instructions } => (instructions.trim().into(), instructions.clone()),
    };
    Ok((format!("{subject:.SUBJECT_CHARS$}").into(), message.into()))
}

/// A revision goes into a command, where it must be neither syntax nor an option.
fn shell_word(field: &str, revision: &str) -> Result<String, String> {
    let revision = revision.trim();
    let is_name = (1..=MAX_REVISION_BYTES).contains(&revision.len())
        && !revision.starts_with('-')
        && !revision.contains(|c: char| c.is_control() || c.is_whitespace());
    let word = shlex::try_quote(revision).ok().filter(|_| is_name);
    word.map(String::from)
        .ok_or_else(|| format!("a review's `{field}` must name a git revision, and `{revision:.100}` cannot"))
}
