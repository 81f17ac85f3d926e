//! The tools `codex` and `codex-reply`, whose names, arguments and results are those that Codex's users know.

use std::{collections::VecDeque, path::PathBuf};

use parking_lot::Mutex;
use rookery_protocol::{
    AskForApproval, ItemBody, Notification, SandboxMode, ThreadId, ThreadOpenResponse, ThreadOverrides,
    ThreadResumeParams, ThreadStartParams, Turn, TurnStatus, UserInput,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Arguments, Reply,
    call::{Call, News},
    caller::Caller,
};
use crate::{
    Client, CommandError,
    bridge::{BridgeError, Following},
    flags::folder,
    progress, threads,
};

const MAX_CONFIGS: usize = 1024;

/// The caller is a model. Other keys could start programs outside the sandbox, or send files and keys elsewhere, so a
/// new key is closed to it until it is listed here.
const OPEN_KEYS: [&str; 13] = [
    "approval_policy",
    "compact_prompt",
    "developer_instructions",
    "instructions",
    "model",
    "model_auto_compact_token_limit",
    "model_context_window",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "profile",
    "sandbox_mode",
    "web_search",
];

type Config = Map<String, Value>;

/// The `config` of the threads last started with one, for their replies. The host does not store it.
#[derive(Default)]
pub struct Configs(Mutex<VecDeque<(ThreadId, Config)>>);

impl Configs {
    fn keep(&self, thread_id: ThreadId, config: Config) {
        let mut configs = self.0.lock();
        configs.push_front((thread_id, config));
        configs.truncate(MAX_CONFIGS);
    }

    fn of(&self, thread_id: ThreadId) -> Option<Config> {
        self.0.lock().iter().find(|(owner, _)| *owner == thread_id).map(|(_, config)| config.clone())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Start {
    /// What the agent is to do.
    prompt: String,
    /// The folder to work in. By default, and for a relative path, the server's own.
    cwd: Option<PathBuf>,
    /// The model, in place of the configured one.
    model: Option<String>,
    /// A profile of config.toml.
    profile: Option<String>,
    /// What commands and patches may touch without approval.
    #[serde(default)]
    #[schemars(schema_with = "sandbox_schema")]
    sandbox: Option<SandboxMode>,
    /// When the user is asked. With `never`, what the sandbox forbids fails.
    #[serde(default)]
    #[schemars(schema_with = "approval_schema")]
    approval_policy: Option<AskForApproval>,
    /// Keys of config.toml that tune the model, such as `model_reasoning_effort`. For others, name a `profile`.
    config: Option<Config>,
    /// Takes the place of the built-in instructions.
    base_instructions: Option<String>,
    /// Is added to the instructions.
    developer_instructions: Option<String>,
    /// How to summarise the conversation once it has grown too long.
    compact_prompt: Option<String>,
}

/// Spelled out, since many clients cannot pass a schema with references on to their model.
pub fn sandbox_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "enum": ["read-only", "workspace-write", "danger-full-access"]})
}

fn approval_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "enum": ["untrusted", "on-failure", "on-request", "never"]})
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Continue {
    /// From the result of an earlier call.
    #[serde(alias = "conversationId")]
    #[schemars(with = "String")]
    thread_id: ThreadId,
    /// What the agent is to do next.
    prompt: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// For `codex-reply`.
    thread_id: String,
    /// The agent's last message, or why there is none.
    content: String,
}

impl Arguments for Start {
    const NAME: &str = "codex";
    const DESCRIPTION: &str = "Give a task to a new coding agent, which reads, runs and changes things in a folder, \
        and wait for its answer. It knows nothing but the prompt and the folder. Several can run at once.";
    type Output = Answer;

    async fn run(self, call: Call<'_>) -> Result<Reply<Answer>, BridgeError> {
        let prompt = checked_prompt(self.prompt)?;
        let mut config = self.config.map(checked_config).transpose()?;
        for (key, value) in [("profile", self.profile), ("compact_prompt", self.compact_prompt)] {
            if let Some(value) = value {
                config.get_or_insert_default().insert(key.into(), value.into());
            }
        }
        let overrides = ThreadOverrides {
            cwd: Some(folder(call.server.dialer.cwd(), self.cwd.as_deref())),
            model: self.model,
            sandbox: self.sandbox,
            approval_policy: self.approval_policy,
            config: config.clone(),
            base_instructions: self.base_instructions,
            developer_instructions: self.developer_instructions,
            ..<_>::default()
        };
        let client = call.connect().await?;
        let opened = client.request(ThreadStartParams { overrides, ..<_>::default() }).await?;
        if let Some(config) = config {
            call.server.configs.keep(opened.thread.id, config);
        }
        Ok(answer(call, client, opened, prompt).await)
    }
}

impl Arguments for Continue {
    const NAME: &str = "codex-reply";
    const DESCRIPTION: &str = "Send another message to an agent that `codex` started, and wait for its answer. \
        It remembers the conversation, and takes up any work that was cut off.";
    type Output = Answer;

    async fn run(self, call: Call<'_>) -> Result<Reply<Answer>, BridgeError> {
        let prompt = checked_prompt(self.prompt)?;
        let overrides = ThreadOverrides { config: call.server.configs.of(self.thread_id), ..<_>::default() };
        // The prompt itself continues a parked turn, which so cannot end without having seen it.
        let params = ThreadResumeParams { overrides, continue_turn: Some(false), ..threads::following(self.thread_id) };
        let client = call.connect().await?;
        let opened = client.request(params).await?;
        Ok(answer(call, client, opened, prompt).await)
    }
}

pub fn checked_prompt(prompt: String) -> Result<String, CommandError> {
    if prompt.trim().is_empty() {
        return Err(CommandError::Usage("the prompt is empty".into()));
    }
    Ok(prompt)
}

fn checked_config(config: Config) -> Result<Config, CommandError> {
    let Some(closed) = config.keys().find(|key| !OPEN_KEYS.contains(&key.as_str())) else { return Ok(config) };
    Err(CommandError::Usage(format!(
        "`config` cannot set `{closed:.100}`: the user can, in a profile or with `mcp-server -c`. It takes {}",
        OPEN_KEYS.join(", ")
    )))
}

/// A failure names the thread too, so that the caller can go on with it.
async fn answer(mut call: Call<'_>, client: Client, opened: ThreadOpenResponse, prompt: String) -> Reply<Answer> {
    let (thread_id, server) = (opened.thread.id, call.server);
    let (position, config) = ((thread_id, opened.thread.seq), server.configs.of(thread_id));
    let mut following = Following::new(server.dialer.clone(), client, call.caller(), position, config);
    call.report(format!("thread {thread_id}")).await;
    let outcome = see_through(&mut call, &mut following, prompt, opened.cwd).await.and_then(last_message);
    let is_error = outcome.is_err();
    let content = outcome.unwrap_or_else(|error| error.to_string());
    Reply { text: content.clone(), output: Answer { thread_id: thread_id.to_string(), content }, is_error }
}

async fn see_through(
    call: &mut Call<'_>,
    following: &mut Following<Caller>,
    prompt: String,
    cwd: PathBuf,
) -> Result<Turn, BridgeError> {
    let turn_id = following.prompt(vec![UserInput::text(prompt)]).await?;
    loop {
        match call.next(following).await? {
            News::Notification(notification) => {
                if let Notification::TurnCompleted(ended) = &*notification
                    && ended.turn.id == turn_id
                {
                    // Sub-agents that are still at work would be parked, and go on with some later prompt.
                    let _ = following.interrupt(turn_id).await;
                    return Ok(ended.turn.clone());
                }
                let lines = progress::lines(&notification, &cwd);
                if !lines.is_empty() {
                    call.report(lines.join("\n")).await;
                }
            }
            News::Cancelled => following.interrupt(turn_id).await?,
            News::Recovered => {}
        }
    }
}

fn last_message(turn: Turn) -> Result<String, BridgeError> {
    match (turn.status, turn.error) {
        (TurnStatus::Interrupted, _) => Err(CommandError::Interrupted.into()),
        (_, Some(error)) => Err(CommandError::Failed(error.message).into()),
        (_, None) => Ok(match turn.items.last().map(|item| &item.body) {
            Some(ItemBody::AgentMessage(message)) => message.text.to_string(),
            Some(ItemBody::Plan { text }) => text.to_string(),
            _ => String::new(),
        }),
    }
}
