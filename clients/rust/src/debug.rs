//! `rookery debug`: the protocol as it is spoken, for those who write a client.

use std::process::ExitCode;

use rookery_protocol::{
    InitializeParams, Request, ThreadStartParams, TurnStartParams, UserInput, VERSION,
    rpc::{self, RequestId},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, ClientError, CommandError, terminal::print_line};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(Debug, clap::Subcommand)]
enum Subject {
    /// Watch the protocol
    #[command(subcommand)]
    AppServer(Probe),
}

#[derive(Debug, clap::Subcommand)]
enum Probe {
    /// Run one turn in a new thread, and print each message of both sides as a line of JSON. Approvals are refused
    SendMessageV2 {
        /// What the user says
        message: String,
    },
}

/// `client` has not shaken hands yet.
pub async fn run(args: Args, client: Client) -> Result<ExitCode, CommandError> {
    let Subject::AppServer(Probe::SendMessageV2 { message }) = args.subject;
    let tap = Tap(client);
    let greeting =
        json!({"clientInfo": {"name": "rookery_debug", "version": VERSION}, "capabilities": {"rookery": true}});
    tap.request(1, InitializeParams::METHOD, greeting).await?;
    tap.send(json!({"method": "initialized"})).await?;
    let thread = tap.request(2, ThreadStartParams::METHOD, json!({})).await?["thread"]["id"].take();
    tap.request(3, TurnStartParams::METHOD, json!({"threadId": thread, "input": [UserInput::text(message)]})).await?;
    loop {
        let heard = tap.next().await?;
        let turn = &heard["params"]["turn"];
        match heard["method"].as_str().filter(|_| heard["params"]["threadId"] == thread) {
            Some("turn/completed") if turn["status"] == "completed" => return Ok(ExitCode::SUCCESS),
            Some("turn/completed") => {
                let reason = turn["error"]["message"].as_str();
                return Err(reason.map_or(CommandError::Interrupted, |reason| CommandError::Failed(reason.into())));
            }
            Some("thread/closed" | "thread/deleted") => return Err(CommandError::Closed),
            _ => {}
        }
    }
}

/// Prints what passes through it.
struct Tap(Client);

impl Tap {
    async fn send(&self, message: Value) -> Result<(), CommandError> {
        print_line(&message.to_string()).map_err(CommandError::Stdout)?;
        Ok(self.0.send_line(rpc::line(&message)).await?)
    }

    async fn next(&self) -> Result<Value, CommandError> {
        let message = self.0.next_raw().await?;
        print_line(&message.to_string()).map_err(CommandError::Stdout)?;
        if let (Ok(id), true) = (RequestId::deserialize(&message["id"]), message["method"].is_string()) {
            self.send(json!({"id": id, "error": rpc::Error::invalid("nobody is there to answer")})).await?;
        }
        Ok(message)
    }

    async fn request(&self, id: i64, method: &str, params: Value) -> Result<Value, CommandError> {
        self.send(json!({"id": id, "method": method, "params": params})).await?;
        loop {
            let mut message = self.next().await?;
            if message["id"] == id && message["method"].is_null() {
                return match rpc::Error::deserialize(&message["error"]) {
                    Ok(error) => Err(ClientError::Refused(error).into()),
                    Err(_) => Ok(message["result"].take()),
                };
            }
        }
    }
}
