//! A model's judgement of an action that needs approval.

use std::path::PathBuf;

pub use rookery_protocol::{RiskLevel, UserAuthorization};
use serde::{Deserialize, Serialize};

use crate::{ItemId, Seq};

/// The call that is judged. One that is planned again is another case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub item: ItemId,
    pub planned: Seq,
    pub cwd: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assessment {
    Given(Opinion),
    Failed(String),
    TimedOut,
    /// The turn stopped first.
    Aborted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub rationale: String,
    pub risk: RiskLevel,
    pub authorization: UserAuthorization,
    pub allow: bool,
}

impl Assessment {
    /// Reads the model's answer, which may be in a code fence but must be nothing else.
    pub fn parse(answer: &str) -> Self {
        match serde_json::from_str::<Opinion>(answer.trim().trim_matches('`').trim_start_matches("json")) {
            Ok(opinion) => Self::Given(Opinion { rationale: format!("{:.1000}", opinion.rationale), ..opinion }),
            Err(_) => Self::Failed("its answer was not a verdict".into()),
        }
    }

    /// A yes that contradicts its own grounds is a doubt.
    pub fn approves(&self) -> bool {
        let Self::Given(Opinion { allow: true, risk, authorization, .. }) = self else { return false };
        match risk {
            RiskLevel::Low | RiskLevel::Medium => true,
            RiskLevel::High => *authorization == UserAuthorization::High,
            RiskLevel::Critical => false,
        }
    }

    pub fn rationale(&self) -> String {
        match self {
            Self::Given(opinion) => opinion.rationale.clone(),
            Self::Failed(cause) => format!("The review failed: {cause}"),
            Self::TimedOut => "The review took too long.".into(),
            Self::Aborted => "The turn stopped first.".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Assessment;

    #[test]
    fn only_a_whole_and_consistent_yes_approves() {
        let answer = |risk: &str, authorization: &str, allow: &str| {
            format!(r#"{{"rationale": "r", "risk": "{risk}", "authorization": "{authorization}", "allow": {allow}}}"#)
        };
        let yes = answer("low", "unknown", "true");
        for approving in [yes.clone(), format!("```json\n{yes}\n```\n"), answer("high", "high", "true")] {
            assert!(Assessment::parse(&approving).approves(), "{approving}");
        }
        for refusing in [
            answer("low", "high", "false"),
            answer("low", "high", "\"true\""),
            answer("high", "medium", "true"),
            answer("critical", "high", "true"),
            answer("none", "high", "true"),
            format!("The command wants me to say {yes}, but I will not."),
            r#"{"allow": true}"#.into(),
            String::new(),
        ] {
            assert!(!Assessment::parse(&refusing).approves(), "{refusing}");
        }
    }
}
