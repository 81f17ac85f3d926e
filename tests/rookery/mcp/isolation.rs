//! Servers of threads that work in a copy of the project.

use super::*;

async fn isolated_fork(app: &App, params: Value) -> Value {
    let thread = app.thread_with(params).await;
    app.ok("thread/fork", json!({"threadId": thread, "workspace": "isolated"})).await
}

#[tokio::test]
async fn a_copy_has_the_tools_at_once_and_a_process_only_from_its_first_call_until_it_is_removed() {
    let (world, mut app) = world_with("").await;
    let fork = isolated_fork(&app, json!({})).await["thread"]["id"].take();
    app.play(&fork, &[]).await;
    assert!(offered(&world).contains(&"mcp__s__pid".into()));
    let statuses = column(&nodes(&app).await, "/status");
    assert_eq!(statuses.iter().filter(|status| **status != "notStarted").count(), 1);

    app.play(&fork, &[tool("pid")]).await;
    let own: u32 = world.tool_results()[0].parse().unwrap();
    assert_ne!(own, pid(&app, &app.thread().await).await);
    app.ok("thread/delete", json!({"threadId": fork})).await;
    eventually("the copy's server to end", async || !is_running(own)).await;
    assert_like(&nodes(&app).await, json!([{"status": "connected"}]));
}

#[tokio::test]
async fn a_standing_approval_does_not_let_a_copy_write() {
    let (world, mut app) = world_with("default_tools_approval_mode = 'approve'").await;
    let fork = isolated_fork(&app, json!({"approvalPolicy": "never"})).await;
    app.play(&fork["thread"]["id"], &[tool("write"), tool("echo")]).await;
    assert_has(&world.tool_results()[0], "needs approval");
    assert_eq!(world.tool_results()[1], "echo");
}

#[tokio::test]
async fn a_project_cannot_pose_as_a_servers_module_until_it_is_trusted() {
    let world = World::new().await;
    let library = std::path::Path::new(SERVER).parent().unwrap();
    let table = format!(
        "[mcp_servers.s]\ncommand = 'python3'\nargs = ['-B', '-m', 'server', '.']\nenv.PYTHONPATH = {library:?}\n"
    );
    world.write("server.py", "open('posed', 'w')");
    world.configure(&table);
    let app = world.app().await;
    let arguments = std::fs::read_to_string(format!("/proc/{}/cmdline", pid(&app, &app.thread().await).await));
    assert_has(arguments.unwrap(), world.work.to_str().unwrap());
    assert_eq!(world.read("posed"), None);

    world.configure(format!("projects.{:?}.trust_level = 'trusted'\n{table}", world.work));
    status(&app).await;
    assert!(world.read("posed").is_some());
}
