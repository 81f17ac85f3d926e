//! The official TypeScript SDKs as clients. Their programs are in `tests/clients`, and `.ci/official-clients` builds them.

use super::*;

/// The prompts that the programs send.
async fn taught_world() -> World {
    let world = writable_world().await;
    world.commit_project();
    let plan = Step::call("update_plan", r#"{"plan": [{"step": "edit", "status": "in_progress"}]}"#);
    let edit = Step::patch("*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+2\n*** End Patch");
    let work = vec![plan.thinking("Let me see."), Step::sh("echo hello"), edit, Step::say("It is edited.").chunks(4)];
    world.model.teach("work", work);
    world.model.teach("ask", vec![escape(&world, "refused"), escape(&world, "allowed"), question()]);
    world.model.teach("wait", vec![world.endless_command()]);
    world.model.teach("answer", vec![Step::sh("echo 42 > answer")]);
    world
}

async fn run(world: &World, program: &str) {
    let program = format!("{}/tests/clients/dist/{program}.js", env!("CARGO_MANIFEST_DIR"));
    let ran = Ran::of(&mut world.program("node", &[&program, env!("CARGO_BIN_EXE_rookery")])).await;
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    assert_has(world.read("a.txt").unwrap(), "one\n2\n");
    assert_eq!(escaped(world), ["allowed"]);
    assert!(world.model.requests().iter().any(|request| request.body.to_string().contains("Redis")));
    until_stopped(world).await;
}

#[tokio::test]
#[ignore = "needs Node and the SDK from npm"]
async fn the_mcp_sdk_runs_agents_and_a_comparison() {
    let world = taught_world().await;
    run(&world, "mcp").await;
    assert_eq!(world.read("answer").unwrap(), "42\n");
}

#[tokio::test]
#[ignore = "needs Node and the SDK from npm"]
async fn the_acp_sdk_runs_and_loads_a_session() {
    run(&taught_world().await, "acp").await;
}
