//! One turn in a new thread, through each interface.

use std::{path::Path, process::Stdio};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::{
    Outcome,
    app::{App, string},
    ensure,
    site::Site,
    support::gateway::Gateway,
};

const SDK_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/typescript/dist/tools/turns.js");
const IMAGE_FILE: &str = "../image.png";

#[derive(Clone, Copy, PartialEq)]
pub enum Front {
    Stdio,
    WebSocket,
    Http,
    Exec,
    Mcp,
    Acp,
    Sdk,
}

/// An interface, ready for turns.
pub enum Door {
    Protocol { app: App, _gateway: Option<Box<Gateway>> },
    Exec,
    Mcp(App),
    Acp(App),
    Sdk(App),
}

pub struct Prompt {
    pub text: String,
    /// A PNG in base64.
    pub image: Option<String>,
}

impl Prompt {
    pub fn new(text: String) -> Self {
        Self { text, image: None }
    }

    pub fn with_image(self, site: &Site, png: &[u8]) -> Outcome<Self> {
        site.write(IMAGE_FILE, png)?;
        Ok(Self { image: Some(BASE64_STANDARD.encode(png)), ..self })
    }

    fn parts(&self, image: impl Fn(&String) -> Value) -> Value {
        self.image.iter().map(image).chain([json!({"type": "text", "text": self.text})]).collect()
    }

    fn input(&self) -> Value {
        self.parts(|png| json!({"type": "image", "url": format!("data:image/png;base64,{png}")}))
    }
}

impl Front {
    pub const ALL: [(&str, Self); 7] = [
        ("stdio", Self::Stdio),
        ("WebSocket", Self::WebSocket),
        ("HTTP", Self::Http),
        ("exec", Self::Exec),
        ("mcp-server", Self::Mcp),
        ("ACP", Self::Acp),
        ("SDK", Self::Sdk),
    ];

    /// What this machine lacks for it.
    pub fn lack(self) -> Option<&'static str> {
        let has_node = || std::process::Command::new("node").arg("--version").output().is_ok();
        let is_lacking = self == Self::Sdk && !(Path::new(SDK_SCRIPT).exists() && has_node());
        is_lacking.then_some("it needs Node, and `npm ci && npm run build` in clients/typescript")
    }

    /// One turn has gone through it, so that no row pays for a process's start or a first connection.
    pub async fn open(self, site: &Site<'_>) -> Outcome<Door> {
        let spawn = |subcommand| App::spawn(&mut site.command(&[subcommand]));
        let door = match self {
            Self::Stdio => Door::Protocol { app: spawn("app-server")?.initialized().await?, _gateway: None },
            Self::WebSocket | Self::Http => {
                let gateway = Gateway::start(site).await?;
                let link = if self == Self::Http { gateway.http().await? } else { gateway.websocket().await? };
                Door::Protocol { app: App::over(link).await?, _gateway: Some(gateway.into()) }
            }
            Self::Exec => Door::Exec,
            Self::Mcp => {
                let (app, name) = (spawn("mcp-server")?, json!({"name": "bench", "version": "1"}));
                let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": name});
                call(&app, "initialize", hello).await?;
                app.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
                Door::Mcp(app)
            }
            Self::Acp => {
                let app = spawn("acp")?;
                call(&app, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await?;
                Door::Acp(app)
            }
            Self::Sdk => Door::Sdk(App::spawn(site.program("node").arg(SDK_SCRIPT).arg(&site.server))?),
        };
        door.answer(site, &Prompt::new("hello".into())).await.map(|_| door)
    }
}

impl Door {
    pub async fn answer(&self, site: &Site<'_>, prompt: &Prompt) -> Outcome<String> {
        match self {
            Self::Protocol { app, .. } => Ok(app.turn(&app.thread(json!({})).await?, prompt.input()).await?.text),
            Self::Exec => exec(site, prompt).await,
            Self::Mcp(app) => {
                let meta = json!({"progressToken": 1});
                let params = json!({"name": "codex", "arguments": {"prompt": prompt.text}, "_meta": meta});
                Ok(string(&call(app, "tools/call", params).await?.0["structuredContent"]["content"]).to_owned())
            }
            Self::Acp(app) => {
                let (mut session, _) = call(app, "session/new", json!({"cwd": site.work, "mcpServers": []})).await?;
                let mut params = json!({"sessionId": session["sessionId"].take()});
                let closing = params.clone();
                params["prompt"] = prompt.parts(|png| json!({"type": "image", "mimeType": "image/png", "data": png}));
                let (_, chunks) = call(app, "session/prompt", params).await?;
                call(app, "session/close", closing).await.map(|_| chunks)
            }
            Self::Sdk(app) => {
                app.send(&prompt.input()).await?;
                Ok(string(&app.client.next_raw().await?["text"]).to_owned())
            }
        }
    }
}

async fn exec(site: &Site<'_>, prompt: &Prompt) -> Outcome<String> {
    let mut command = site.command(&["exec", "--json"]);
    command.args(prompt.image.iter().flat_map(|_| ["--image", IMAGE_FILE]));
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().ok_or("exec has no stdin")?.write_all(prompt.text.as_bytes()).await?;
    let output = child.wait_with_output().await?;
    ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))?;
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
    let message = events.filter(|event| event["item"]["type"] == "agent_message").last();
    Ok(string(&message.ok_or("exec printed no message")?["item"]["text"]).to_owned())
}

/// A request of JSON-RPC 2.0. Gives its result, and the chunks of ACP messages that came before that.
async fn call(app: &App, method: &str, params: Value) -> Outcome<(Value, String)> {
    let (mut request, mut chunks) = (json!({"jsonrpc": "2.0", "id": method, "method": method}), String::new());
    request["params"] = params;
    app.send(&request).await?;
    loop {
        let message = app.client.next_raw().await?;
        let update = &message["params"]["update"];
        if update["sessionUpdate"] == "agent_message_chunk" {
            chunks += string(&update["content"]["text"]);
        } else if message["id"] == method {
            return Ok((rookery_client::outcome(message)?, chunks));
        }
    }
}
