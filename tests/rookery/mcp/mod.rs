//! MCP servers, played by `server.py`.

mod calls;
mod command;
mod http;
mod isolation;
mod lifetime;
mod lists;
mod npm;

use crate::kit::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rookery/mcp/server.py");
const ELICITATION: &str = "mcpServer/elicitation/request";
const STARTUP: &str = "mcpServer/startupStatus/updated";

/// The table of the server `s`, ending in `more`.
fn table(more: &str) -> String {
    format!("[mcp_servers.s]\ncommand = 'python3'\nargs = [{SERVER:?}]\ncwd = '.'\n{more}\n")
}

/// The list of tools is known, so that no test depends on how fast the server starts.
pub async fn world_with(more: &str) -> (World, App) {
    let world = World::new().await;
    world.configure(table(more));
    let app = world.app().await;
    assert_like(&status(&app).await, json!({"runtimeStatus": "connected", "toolsError": null}));
    (world, app)
}

async fn status(app: &App) -> Value {
    app.ok("mcpServerStatus/list", json!({})).await["data"][0].take()
}

async fn nodes(app: &App) -> Value {
    app.ok("server/status", json!({})).await["mcpServers"].take()
}

pub fn tool(name: &str) -> Step {
    Step::call(format!("mcp__s__{name}"), "{}")
}

/// The first text of a tool's result, in a call that no turn makes.
async fn direct(app: &App, thread: &Value, tool: &str) -> String {
    let result = app.ok("mcpServer/tool/call", json!({"threadId": thread, "server": "s", "tool": tool})).await;
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

async fn pid(app: &App, thread: &Value) -> u32 {
    direct(app, thread, "pid").await.parse().unwrap()
}

/// How often the server has had this method, or a call of this tool.
fn heard(world: &World, what: &str) -> usize {
    world.read("mcp.log").unwrap_or_default().lines().filter(|line| *line == what).count()
}

/// The MCP tools in the newest request to the model.
fn offered(world: &World) -> Vec<String> {
    let names = column(&world.last_request()["tools"], "/name");
    names.iter().filter_map(Value::as_str).filter(|name| name.starts_with("mcp__")).map(Into::into).collect()
}
