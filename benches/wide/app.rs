//! A client that speaks lines of JSON, and keeps a turn's text, items and diff for a row to check.

use std::{any::Any, process::Stdio};

use rookery_client::Client;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{Outcome, ensure, support::gateway::Link};

pub struct App {
    pub client: Client,
    /// A process or a relay, which ends with the app.
    _transport: Box<dyn Any>,
}

/// What a client heard of a turn that completed.
#[derive(Default)]
pub struct Played {
    /// The deltas of its messages.
    pub text: String,
    pub items: Vec<Value>,
    /// The last `turn/diff/updated`.
    pub diff: String,
}

pub fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

impl App {
    pub fn spawn(command: &mut Command) -> Outcome<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("the process has no pipes")?;
        Ok(Self { client: Client::new(output, input), _transport: Box::new(child) })
    }

    pub async fn over(Link { from_server, to_server, relay }: Link) -> Outcome<Self> {
        Self { client: Client::new(from_server, to_server), _transport: Box::new(relay) }.initialized().await
    }

    pub async fn initialized(self) -> Outcome<Self> {
        self.client.initialize("bench").await?;
        Ok(self)
    }

    pub async fn ask(&self, method: &str, params: Value) -> Outcome<Value> {
        Ok(self.client.request_raw(method, params).await?)
    }

    pub async fn send(&self, message: &Value) -> Outcome {
        Ok(self.client.send_line(rookery_protocol::rpc::line(message)).await?)
    }

    /// Skips to the next notification of this method, and gives its params.
    pub async fn until(&self, method: &str) -> Outcome<Value> {
        loop {
            let mut message = self.client.next_raw().await?;
            if message["method"] == method {
                return Ok(message["params"].take());
            }
        }
    }

    pub async fn thread(&self, params: Value) -> Outcome<Value> {
        Ok(self.ask("thread/start", params).await?["thread"]["id"].take())
    }

    pub async fn turn(&self, thread: &Value, input: Value) -> Outcome<Played> {
        let mut params = json!({"threadId": thread});
        params["input"] = input;
        self.ask("turn/start", params).await?;
        self.follow().await
    }

    /// Listens up to the end of the next turn. A call of one of the client's own tools gets its arguments back.
    pub async fn follow(&self) -> Outcome<Played> {
        let mut played = Played::default();
        loop {
            let mut message = self.client.next_raw().await?;
            let mut params = message["params"].take();
            match string(&message["method"]) {
                "item/agentMessage/delta" => played.text += string(&params["delta"]),
                "item/completed" => played.items.push(params["item"].take()),
                "turn/diff/updated" => played.diff = string(&params["diff"]).to_owned(),
                "item/tool/call" => {
                    let content = json!([{"type": "inputText", "text": params["arguments"].to_string()}]);
                    self.send(&json!({"id": message["id"], "result": {"success": true, "contentItems": content}}))
                        .await?;
                }
                "turn/completed" => {
                    return ensure(params["turn"]["status"] == "completed", &params["turn"]["error"]).map(|()| played);
                }
                _ => {}
            }
        }
    }
}

impl Played {
    /// The items of this type, of which there must be `count`, none of them failed.
    pub fn items_of(&self, kind: &str, count: usize) -> Outcome<Vec<&Value>> {
        let items: Vec<_> = self.items.iter().filter(|item| item["type"] == kind).collect();
        items.iter().try_for_each(|item| ensure(item["status"].is_null() || item["status"] == "completed", item))?;
        ensure(items.len() == count, format!("{} items are a {kind}, and not {count}", items.len())).map(|()| items)
    }
}
