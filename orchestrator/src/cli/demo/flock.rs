//! `rookery demo --ui`: agents in each of the states that the console shows.

use rookery_client::{Client, terminal};
use rookery_protocol::{
    AskForApproval, SandboxMode, ThreadId, ThreadOverrides, ThreadSetNameParams, ThreadStartParams, TurnStartParams,
    UserInput,
};
use rookery_scripted::{ScriptedModel, Step};
use serde_json::json;

use super::{
    approaches::{AFTER_CRASH, say},
    repository::TEST_COMMAND,
    story,
};
use crate::cli::Outcome;

const SURVEY: &str = "Find every caller of price()";
const README: &str = "*** Begin Patch
*** Add File: README.md
+# Till
+
+`price` formats cents for a receipt. Test it with `sh tests/price_test.sh`.
*** End Patch";
const SUMMARY: &str = "I added `README.md`. The project has **two files**:

| file | job |
|---|---|
| `lib/price.sh` | formats cents |
| `tests/price_test.sh` | checks three prices |

Use it like this:

```sh
. ./lib/price.sh
price 1999   # 19.99
```";

/// The client must stay, or the agents are parked. It answers nothing: that is left to the console.
pub async fn start(client: &Client, model: &ScriptedModel) -> Outcome<()> {
    model.publish("/v1/models", json!({"data": [{"id": "scripted"}, {"id": "scripted-mini"}]}));
    model.open_gate(AFTER_CRASH);
    let comparing = story::comparison(open_thread(client).await?, model);
    client.request(ThreadSetNameParams { thread_id: comparing.thread_id, name: "Fix the receipts".into() }).await?;
    client.request(comparing).await?;

    model.teach(SURVEY, vec![Step::sh("grep -rn 'price ' lib tests"), say("That is every place.")]);
    for (prompt, steps) in tasks() {
        model.teach(prompt, steps);
        client.request(TurnStartParams::new(open_thread(client).await?, vec![UserInput::text(prompt)])).await?;
    }
    terminal::tell("The model is scripted, so it only acknowledges what you write. All else is real, and temporary.");
    Ok(())
}

async fn open_thread(client: &Client) -> Outcome<ThreadId> {
    let (sandbox, approval_policy) = (Some(SandboxMode::WorkspaceWrite), Some(AskForApproval::OnRequest));
    let overrides = ThreadOverrides { sandbox, approval_policy, ..<_>::default() };
    Ok(client.request(ThreadStartParams { overrides, ..<_>::default() }).await?.thread.id)
}

fn tasks() -> [(&'static str, Vec<Step>); 4] {
    let call = |name: &str, arguments: serde_json::Value| Step::call(name, &arguments.to_string());
    let plan = |[read, write]: [&str; 2]| {
        let steps = json!([{"step": "Read the code", "status": read}, {"step": "Write the README", "status": write}]);
        call("update_plan", json!({ "plan": steps }))
    };
    let options = json!([
        {"label": "Before", "description": "€12.05, as in Ireland"},
        {"label": "After", "description": "12.05 €, as in France"},
    ]);
    let question =
        json!({"id": "sign", "header": "Currency", "question": "Where does the sign go?", "options": options});
    let explain = vec![
        plan(["in_progress", "pending"]).thinking("The project is small, so I can read all of it before I write."),
        Step::sh("cat lib/price.sh").and(call("spawn_agent", json!({ "message": SURVEY }))),
        call("wait_agent", json!({})),
        plan(["completed", "in_progress"]).and(Step::patch(README)),
        plan(["completed", "completed"]),
        say(SUMMARY).chunks(40),
    ];
    let tag = Step::escalated("git tag v1.0", "Tags are written to .git, which the sandbox keeps read-only.");
    let watch = format!("for run in $(seq 10); do echo \"run $run: $({TEST_COMMAND})\"; sleep 2; done");
    let watch = call("exec_command", json!({"cmd": watch, "yield_time_ms": 30_000}));
    [
        ("Explain this project in a README", explain),
        ("Tag the first release", vec![say("I will tag the current commit.").and(tag), say("That was the one step.")]),
        (
            "Add a currency sign to receipts",
            vec![call("request_user_input", json!({"questions": [question]})), say("Thank you. I have noted it.")],
        ),
        ("Is the price test flaky?", vec![say("I will run it ten times.").and(watch), say("Those are the ten runs.")]),
    ]
}
