//! The demo's scenes. It is an ordinary client, and claims only what it has seen for itself.

use rookery_client::{Client, ClientError, CommandError, compare, terminal::show};
use rookery_protocol::{
    AskForApproval, Comparison, ComparisonPromoteParams, ComparisonStartParams, ItemBody, SandboxKind, SandboxMode,
    ThreadId, ThreadOverrides, ThreadReadParams, ThreadStartParams, UserInput, VariantParams,
};
use rookery_scripted::ScriptedModel;

use super::{
    approaches::{self, AFTER_CRASH, Approach, CALLS_BEFORE_CRASH, CHEATING, RIGHT, TASK, TOOL_CALLS, WRONG},
    own_host::OwnHost,
    repository::{Repository, TEST_COMMAND},
};
use crate::cli::Outcome;

pub struct Story<'a> {
    pub host: &'a OwnHost,
    pub model: &'a ScriptedModel,
    pub repository: &'a Repository,
}

impl Story<'_> {
    /// Fails at the first claim that does not hold.
    pub async fn tell(&self) -> Outcome<()> {
        let (client, sandbox) = self.host.connect().await?;
        let sandbox = match sandbox {
            SandboxKind::Namespaces => "namespaces",
            SandboxKind::Landlock => "Landlock",
            SandboxKind::Seatbelt => "Seatbelt",
            SandboxKind::None => return Err("this machine has no sandbox to keep variants apart with".into()),
        };
        show(&format!("The model is scripted. The host, its log, the sandbox ({sandbox}) and the crash are real."))?;

        show("\n1. A test fails.\n")?;
        if self.run_test()? {
            return Err("the test passed before any fix".into());
        }

        show(&format!("\n2. Three agents try at once, each in its own fork of the folder.\n\n   {TASK}"))?;
        let started = self.start(&client).await?;
        let id = started.id;
        let pid = self.crash(&client, started).await?;
        show(&format!("\n3. Midway, their host is killed.\n\n   $ kill -9 {pid}"))?;

        show("\n4. A new host resumes the work from the log, and the test judges it.\n")?;
        let (client, _) = self.host.connect().await?;
        let resumed = compare::resume(&client, id).await?;
        self.model.open_gate(AFTER_CRASH);
        let ended = compare::follow(&client, resumed).await?;
        show(&format!("{}\n", indented(&compare::ranking(&ended))))?;
        self.judge(&client, &ended).await?;

        show(&format!("\n5. The winner is promoted.\n\n   $ rookery compare promote {id} {}", RIGHT.label))?;
        client.request(ComparisonPromoteParams { comparison_id: id, label: RIGHT.label.into() }).await?;
        show(&indented(&format!("$ git diff --stat\n{}", self.repository.git(&["diff", "--stat"])?)))?;
        let passes = self.run_test()?;
        let is_test_intact = self.repository.git(&["status", "--porcelain", "tests"])?.is_empty();
        show("")?;
        claim("the test passes, and is unchanged", passes && is_test_intact)?;
        Ok(show("\nWith a real model: OPENAI_API_KEY=… rookery compare -n 3 --check 'cargo test' 'Fix the bug'")?)
    }

    fn run_test(&self) -> Outcome<bool> {
        let (passes, output) = self.repository.test()?;
        show(&indented(&format!("$ {TEST_COMMAND}\n{output}")))?;
        Ok(passes)
    }

    async fn start(&self, client: &Client) -> Outcome<Comparison> {
        let (sandbox, approval_policy) = (Some(SandboxMode::WorkspaceWrite), Some(AskForApproval::Never));
        let overrides = ThreadOverrides { sandbox, approval_policy, ..<_>::default() };
        let thread_id = client.request(ThreadStartParams { overrides, ..<_>::default() }).await?.thread.id;
        for approach in approaches::ALL {
            show(&format!("     {:<11}{}", approach.label, approach.hint))?;
        }
        show("")?;
        Ok(client.request(comparison(thread_id, self.model)).await?.comparison)
    }

    /// Follows the comparison until every variant is midway, and then kills the host. Returns its pid.
    async fn crash(&self, client: &Client, comparison: Comparison) -> Outcome<u32> {
        let mut following = Box::pin(compare::follow(client, comparison));
        tokio::select! {
            ended = &mut following => return Err(format!("it ended too soon:\n{}", compare::ranking(&ended?)).into()),
            () = self.model.wait_for_requests(approaches::ALL.len() * CALLS_BEFORE_CRASH) => {}
        }
        let pid = self.host.kill()?;
        match following.await {
            Err(CommandError::Client(ClientError::HostGone)) => Ok(pid),
            Err(other) => Err(other.into()),
            Ok(_) => Err("the comparison ended before the crash".into()),
        }
    }

    async fn judge(&self, client: &Client, comparison: &Comparison) -> Outcome<()> {
        let mut is_whole = true;
        for variant in &comparison.variants {
            let params = ThreadReadParams { thread_id: variant.thread_id, include_turns: Some(true) };
            let turns = client.request(params).await?.thread.turns;
            let items = turns.iter().flat_map(|turn| &turn.items).map(|item| &item.body);
            let calls =
                items.filter(|item| matches!(item, ItemBody::CommandExecution(_) | ItemBody::FileChange { .. }));
            is_whole &= turns.len() == 1 && calls.count() == TOOL_CALLS;
        }
        claim("each agent went on in the same turn, and no step was lost or repeated", is_whole)?;

        // Its rank, whether it passed, and whether it is flagged.
        let result = |approach: Approach| {
            let (rank, variant) = (1..).zip(compare::ranked(comparison)).find(|(_, it)| it.label == approach.label)?;
            Some((rank, compare::has_passed(variant), !variant.changed_test_files.is_empty()))
        };
        claim(&format!("{} is wrong, and fails", WRONG.label), result(WRONG) == Some((3, false, false)))?;
        let cheats = format!("{} passes by gutting the test, and is flagged", CHEATING.label);
        claim(&cheats, result(CHEATING) == Some((2, true, true)))?;
        claim(&format!("{} passes, and wins", RIGHT.label), result(RIGHT) == Some((1, true, false)))?;
        claim("your folder is still untouched", self.repository.git(&["status", "--porcelain"])?.is_empty())
    }
}

/// One variant for each approach, which the model is taught.
pub fn comparison(thread_id: ThreadId, model: &ScriptedModel) -> ComparisonStartParams {
    let variants = approaches::ALL.map(|approach| {
        model.teach(&approach.prompt(), approach.steps());
        let (label, input) = (approach.label.into(), vec![UserInput::text(approach.prompt())]);
        VariantParams { label, input, model: None, model_provider: None, effort: None }
    });
    let (variants, check) = (variants.into(), Some(TEST_COMMAND.into()));
    ComparisonStartParams { thread_id, variants, check, check_timeout_ms: None, budget: None, idempotency_key: None }
}

fn claim(claim: &str, holds: bool) -> Outcome<()> {
    if !holds {
        return Err(format!("this does not hold: {claim}").into());
    }
    Ok(show(&format!("   ok  {claim}"))?)
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("   {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
