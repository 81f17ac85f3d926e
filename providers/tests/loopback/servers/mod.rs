//! What real servers send and refuse, as their documentation and bug reports describe it. We wrote each fixture.

mod chat_streams;
mod discovery;
mod errors;
mod histories;
mod reasoning;
mod searches;

use std::sync::Arc;

use rookery_domain::{
    CallFormat, Dialect, Entry, ItemId, Json, Output, ToolCall, ToolSpec, Usage,
    WireApi::{self, Chat},
};
use rookery_providers::{Failure, StreamEvent};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::{Caller, RawServer, read_head_and_body, refusal, user};

struct Server {
    socket: RawServer,
    caller: Caller,
}

struct Exchange {
    head: String,
    text: String,
    request: Value,
    events: Result<Vec<StreamEvent>, Failure>,
}

impl Server {
    async fn new(api: WireApi, dialect: Dialect, model: &str) -> Self {
        let socket = RawServer::start().await;
        let mut caller = Caller::new(socket.base_url());
        (caller.endpoint.wire_api, caller.endpoint.dialect, caller.settings.model) = (api, dialect, model.to_owned());
        Self { socket, caller }
    }

    async fn answer(&self, history: &[Entry], status: &str, body: &str) -> Exchange {
        let serve = async {
            loop {
                let (mut socket, _) = self.socket.0.accept().await.unwrap();
                let (head, text) = read_head_and_body(&mut socket).await;
                // The rest are questions about the server's models.
                if head.starts_with("POST") {
                    socket.write_all(refusal(status, body).as_bytes()).await.unwrap();
                    return (head, text);
                }
            }
        };
        let ((head, text), events) = tokio::join!(serve, self.caller.events(history));
        Exchange { head, request: text.parse().unwrap(), text, events }
    }

    async fn stream(&self, history: &[Entry], events: &[Value]) -> Exchange {
        let end = if self.caller.endpoint.wire_api == Chat { "data: [DONE]\n\n" } else { "" };
        let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        self.answer(history, "200 OK", &(body + end)).await
    }

    async fn request(&self, history: &[Entry]) -> Value {
        self.stream(history, &[]).await.request
    }
}

impl Exchange {
    fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.events.as_ref().unwrap().iter().filter_map(|event| match event {
            StreamEvent::Output(output) => Some(output),
            _ => None,
        })
    }

    fn said(&self) -> Vec<String> {
        let describe = |output: &Output| match output {
            Output::Message(message) => format!("say {}", message.text),
            Output::Reasoning(it) => format!("think {}{}", it.summary.concat(), it.content.concat()),
            Output::Call(call) => format!("{} {}", call.name, call.input),
            Output::Search(it) => format!("search {}", it.sought.query.as_deref().unwrap_or_default()),
        };
        self.outputs().map(describe).collect()
    }

    fn usage(&self) -> Usage {
        let Some(StreamEvent::Finished(usage)) = self.events.as_ref().unwrap().last() else { panic!("no end") };
        usage.unwrap()
    }

    /// The history of the next request.
    fn history(&self) -> Vec<Entry> {
        let results = self.outputs().filter_map(|output| match output {
            Output::Call(call) => Some(result(&call.call_id)),
            _ => None,
        });
        [user("hi")].into_iter().chain(self.outputs().cloned().map(Entry::Output)).chain(results).collect()
    }
}

async fn chat(chunks: &[Value]) -> Exchange {
    Server::new(Chat, Dialect::Plain, "model").await.stream(&[user("hi")], chunks).await
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn text(text: &str) -> Value {
    delta(json!({ "content": text }))
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn piece(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: impl Into<Value>) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments.into()}}]}),
    )
}

fn call(id: &str, name: &str, format: CallFormat, input: &str) -> Entry {
    let call = ToolCall { id: ItemId::generate(), call_id: id.into(), name: name.into(), format, input: input.into() };
    Entry::Output(Output::Call(call))
}

fn result(id: &str) -> Entry {
    Entry::Result { call_id: id.into(), format: CallFormat::Json, output: "ok".into() }
}

fn tool(name: &str, schema: Option<Value>) -> Entry {
    let parameters = schema.as_ref().map(Json::from);
    Entry::Tools(Arc::new([ToolSpec { name: name.into(), description: "A tool.".into(), parameters }]))
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[key].clone()).collect()
}
