//! `rookery mcp-server` and `rookery acp`.

mod acp;
mod mcp_server;
mod official_clients;

use tokio::process::Command;

use crate::kit::*;

const WRITABLE: &str = "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.exclude_slash_tmp = true\n";

async fn writable_world() -> World {
    let world = World::new().await;
    world.configure(WRITABLE);
    world
}

/// A client of JSON-RPC 2.0.
struct Peer {
    app: App,
    requests_made: u32,
}

impl Peer {
    fn spawn(command: &mut Command) -> Self {
        Self { app: App::spawn(command), requests_made: 0 }
    }

    async fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.app.send(message).await;
    }

    async fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params})).await;
    }

    /// Returns the request's id.
    async fn begin(&mut self, method: &str, params: Value) -> Value {
        self.requests_made += 1;
        let id = json!(format!("request {}", self.requests_made));
        self.send(json!({"id": id, "method": method, "params": params})).await;
        id
    }

    async fn result(&mut self, id: &Value) -> Value {
        let mut response = self.app.until_like(json!({"id": id})).await;
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    async fn error(&mut self, id: &Value) -> Value {
        let mut response = self.app.until_like(json!({"id": id})).await;
        assert!(response["error"].is_object(), "{response}");
        response["error"].take()
    }

    async fn ok(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        self.result(&id).await
    }

    async fn refused(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        self.error(&id).await
    }

    /// Gives the next request of this method that result, and returns its params.
    async fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.app.until(method, json!({})).await;
        self.send(json!({"id": request["id"], "result": result})).await;
        request["params"].take()
    }
}

/// A command that needs approval, and makes this file outside the sandbox.
fn escape(world: &World, name: &str) -> Step {
    Step::escalated(format!("touch {:?}", world.outside.join(name)), "to get out")
}

fn escaped(world: &World) -> Vec<String> {
    std::fs::read_dir(&world.outside).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

fn question() -> Step {
    let options = json!([{"label": "Postgres"}, {"label": "SQLite"}]);
    let questions = json!({"questions": [{"id": "db", "question": "Which one?", "options": options}]});
    Step::call("request_user_input", &questions.to_string())
}

async fn until_busy(world: &World) {
    eventually("the command to start", async || world.is_endless_command_running()).await;
}

async fn until_stopped(world: &World) {
    eventually("the command to stop", async || !world.is_endless_command_running()).await;
}

/// The statuses of the turns of the only thread.
async fn turn_statuses(world: &World) -> Vec<Value> {
    let app = world.app().await;
    let thread = app.ok("thread/list", json!({})).await["data"][0]["id"].take();
    column(&app.read(&thread).await["turns"], "/status")
}
