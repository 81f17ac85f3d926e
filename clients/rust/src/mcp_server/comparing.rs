//! The tools that run a comparison, and read, keep or drop what it made.

use std::{path::PathBuf, time::Duration};

use rookery_protocol::{
    Comparison, ComparisonCancelParams, ComparisonDiffParams, ComparisonDiffResponse, ComparisonDiscardParams,
    ComparisonId, ComparisonPromoteParams, ComparisonPromoteResponse, ComparisonReadParams, ComparisonResponse,
    ComparisonStatus, Notification, SandboxMode,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Arguments, Reply,
    agent::{checked_prompt, sandbox_schema},
    call::{Call, News},
    caller::Caller,
};
use crate::{
    bridge::{BridgeError, Following},
    compare::{self, Sketch, Start, Variants},
    layout::changed_files,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compare {
    /// What every variant is to do.
    prompt: String,
    /// A shell command that exits with 0 in a good variant's folder, such as the project's tests.
    check: Option<String>,
    /// How long the check may take. 600 by default.
    check_timeout_seconds: Option<u32>,
    /// What sets each variant apart.
    #[serde(default)]
    variants: Vec<Sketch>,
    /// How many variants run. Those in `variants` are repeated in turn. By default each runs once, or 3 run.
    #[schemars(range(min = 1, max = 32))]
    count: Option<u8>,
    /// The folder to start from. By default, and for a relative path, the server's own.
    cwd: Option<PathBuf>,
    /// What the variants may touch without approval. `workspace-write` by default.
    #[serde(default)]
    #[schemars(schema_with = "sandbox_schema")]
    sandbox: Option<SandboxMode>,
}

impl Arguments for Compare {
    const NAME: &str = "compare";
    const DESCRIPTION: &str = "Have several coding agents try one task at once, each in its own copy of a folder, \
        and rank them by a check command. The folder itself does not change until `compare-promote`.";
    type Output = ComparisonResponse;

    async fn run(self, mut call: Call<'_>) -> Result<Reply<ComparisonResponse>, BridgeError> {
        let start = Start {
            variants: Variants::described(self.variants, self.count),
            check: self.check,
            check_timeout: self.check_timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            cd: self.cwd,
            sandbox: self.sandbox,
            ..<_>::default()
        };
        let plan = start.plan_for(Some(checked_prompt(self.prompt)?), call.caller().can_approve())?;
        let (client, dialer) = (call.connect().await?, call.server.dialer.clone());
        let mut comparison = plan.begin(&client, dialer.cwd()).await?;
        let mut following = Following::at_work(dialer, client, call.caller(), comparison.thread_id);
        let id = comparison.id;
        call.report(format!("comparison {id}")).await;
        Ok(match see_through(&mut call, &mut following, &mut comparison).await {
            Ok(()) => {
                let text = format!("comparison {id}\n\n{}", compare::ranking(&comparison));
                Reply::success(text, ComparisonResponse { comparison })
            }
            Err(error) => {
                let text = format!("{error}\nThis continues it: rookery compare resume {id}");
                Reply { text, output: ComparisonResponse { comparison }, is_error: true }
            }
        })
    }
}

async fn see_through(
    call: &mut Call<'_>,
    following: &mut Following<Caller>,
    comparison: &mut Comparison,
) -> Result<(), BridgeError> {
    let comparison_id = comparison.id;
    while comparison.status == ComparisonStatus::Running {
        let now = match call.next(following).await? {
            News::Notification(notification) => match *notification {
                Notification::ComparisonUpdated(news) | Notification::ComparisonCompleted(news) => news.comparison,
                _ => continue,
            },
            News::Cancelled => following.request(ComparisonCancelParams { comparison_id }).await?.comparison,
            News::Recovered => following.request(ComparisonReadParams { comparison_id }).await?.comparison,
        };
        if now.id == comparison_id {
            let states = now.variants.iter().map(|variant| format!("{}: {}", variant.label, compare::state(variant)));
            call.report(states.collect::<Vec<_>>().join(", ")).await;
            *comparison = now;
        }
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Diff {
    /// From the result of `compare`.
    #[schemars(with = "String")]
    comparison_id: ComparisonId,
    /// The variant.
    label: String,
}

impl Arguments for Diff {
    const NAME: &str = "compare-diff";
    const DESCRIPTION: &str = "Read what one variant of a comparison changed, as a patch.";
    const ONLY_READS: bool = true;
    type Output = ComparisonDiffResponse;

    async fn run(self, call: Call<'_>) -> Result<Reply<ComparisonDiffResponse>, BridgeError> {
        let params = ComparisonDiffParams { comparison_id: self.comparison_id, label: self.label, undone: false };
        let answer = call.connect().await?.request(params).await?;
        let text = if answer.diff.is_empty() { "it changed nothing".into() } else { answer.diff.clone() };
        Ok(Reply::success(text, answer))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Promote {
    /// From the result of `compare`.
    #[schemars(with = "String")]
    comparison_id: ComparisonId,
    /// The variant to keep.
    label: String,
}

impl Arguments for Promote {
    const NAME: &str = "compare-promote";
    const DESCRIPTION: &str = "Merge one variant's changes into the folder that its comparison started from, \
        wholly or not at all. The variants' copies stay until `compare-discard`.";
    type Output = ComparisonPromoteResponse;

    async fn run(self, call: Call<'_>) -> Result<Reply<ComparisonPromoteResponse>, BridgeError> {
        let params = ComparisonPromoteParams { comparison_id: self.comparison_id, label: self.label.clone() };
        let promoted = call.connect().await?.request(params).await?;
        let text = format!("promoted {}, which changed {}", self.label, changed_files(&promoted.files));
        Ok(Reply::success(text, promoted))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Discard {
    /// From the result of `compare`.
    #[schemars(with = "String")]
    comparison_id: ComparisonId,
    /// The variant to drop. All, if absent.
    label: Option<String>,
}

impl Arguments for Discard {
    const NAME: &str = "compare-discard";
    const DESCRIPTION: &str = "Remove the copies that a comparison's variants worked in. What was promoted stays.";
    type Output = ComparisonResponse;

    async fn run(self, call: Call<'_>) -> Result<Reply<ComparisonResponse>, BridgeError> {
        let text = format!("discarded {}", self.label.as_deref().unwrap_or("every variant"));
        let params = ComparisonDiscardParams { comparison_id: self.comparison_id, label: self.label };
        Ok(Reply::success(text, call.connect().await?.request(params).await?))
    }
}
