//! The reference servers from npm, which `.ci/run` installs.

use std::{net::TcpListener, process::Stdio};

use tokio::{net::TcpStream, process::Command};

use super::*;

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/mcp-servers/node_modules/@modelcontextprotocol");

#[tokio::test]
#[ignore = "needs Node and the servers from npm"]
async fn one_turn_uses_real_servers_on_stdio_and_on_http() {
    let world = World::new().await;
    let [everything, files] =
        ["everything", "filesystem"].map(|name| format!("{PACKAGES}/server-{name}/dist/index.js"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut node = Command::new("node");
    node.args([&everything, "streamableHttp"]).env("PORT", address.port().to_string());
    let _server = node.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually("the HTTP server", async || TcpStream::connect(address).await.is_ok()).await;
    world.configure(format!(
        "[mcp_servers]\n\
         piped = {{ command = 'node', args = [{everything:?}], required = true }}\n\
         web = {{ url = 'http://{address}/mcp', required = true }}\n\
         files = {{ command = 'node', args = [{files:?}, '.'], required = true }}"
    ));
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access", "approvalPolicy": "on-request"})).await;

    let path = world.work.join("note.txt");
    let call = |server: &str, tool: &str, arguments: Value| {
        Step::call(format!("mcp__{server}__{tool}"), &arguments.to_string())
    };
    let mut steps = vec![
        call("files", "write_file", json!({"path": path, "content": "from the agent"})),
        call("files", "read_text_file", json!({"path": path})),
    ];
    for server in ["piped", "web"] {
        let document = json!({"server": server, "uri": "demo://resource/dynamic/text/1"});
        steps.extend([
            call(server, "get-sum", json!({"a": 2, "b": 40})),
            call(server, "get-tiny-image", json!({})),
            call(server, "trigger-long-running-operation", json!({"duration": 0.4, "steps": 2})),
            call(server, "trigger-elicitation-request", json!({})),
            Step::call("mcp__read_resource", &document.to_string()),
        ]);
    }
    let turn = app.begin(&thread, &steps).await;
    for server in ["piped", "web"] {
        app.until("item/mcpToolCall/progress", json!({})).await;
        let asked = app.until(ELICITATION, json!({"serverName": server, "mode": "form"})).await;
        app.send(json!({"id": asked["id"], "result": {"action": "accept", "content": {"name": "Corvus"}}})).await;
    }
    let items = app.finish(&turn).await.items_of("mcpToolCall");

    assert_eq!(column(&items, "/status"), ["completed"; 12], "{items:#}");
    let results = world.tool_results();
    assert_eq!((world.read("note.txt").unwrap().as_str(), results[1].as_str()), ("from the agent", "from the agent"));
    for (result, part) in results[2..].iter().zip(["42", "follows", "completed", "Corvus", "Resource 1"].iter().cycle())
    {
        assert_has(result, part);
    }
    assert_eq!(world.user_messages().to_string().matches("data:image/png").count(), 2);
}
