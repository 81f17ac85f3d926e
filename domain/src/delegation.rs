//! Sub-agents: what a model may ask of them, and what it learns.

use serde::{Deserialize, Serialize};

use crate::{ItemId, Text, ThreadId, ToolCall, TurnId, action::arguments};

pub const SPAWN_AGENT: &str = "spawn_agent";
pub const SEND_INPUT: &str = "send_input";
pub const WAIT_AGENT: &str = "wait_agent";
pub const MERGE_AGENT: &str = "merge_agent";
pub const CLOSE_AGENT: &str = "close_agent";
pub const AGENT_TOOLS: [&str; 5] = [SPAWN_AGENT, SEND_INPUT, WAIT_AGENT, MERGE_AGENT, CLOSE_AGENT];

const DEFAULT_WAIT_MS: u64 = 10 * 60 * 1000;
const MAX_WAIT_MS: u64 = 60 * 60 * 1000;
const MAX_MODEL_BYTES: usize = 256;

/// A sub-agent that its parent has not closed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SubAgent {
    pub id: ThreadId,
    pub isolated: bool,
    /// It may have work in hand, so it continues when its parent does.
    pub active: bool,
    /// The last of its turns whose result the parent has been given.
    pub reported: Option<TurnId>,
}

/// Doing one of these twice is harmless, so a crash never makes its outcome unknown: it is done again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub sender: ThreadId,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Spawn { agent: ThreadId, message: Text, isolated: bool, model: Option<String> },
    Send { agent: ThreadId, message: Text },
    Wait { agents: Vec<SubAgent>, timeout_ms: u64 },
    Close { agent: ThreadId },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentReport {
    pub agent: ThreadId,
    pub status: AgentStatus,
    /// What the parent had not been told yet.
    pub message: Option<Text>,
    /// The last turn that the message covers.
    pub through: Option<TurnId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentStatus {
    Running,
    Completed,
    Interrupted,
    Failed,
    Closed,
    Missing,
}

#[derive(Deserialize)]
struct Arguments {
    id: Option<String>,
    ids: Option<Vec<String>>,
    message: Option<Text>,
    isolated: Option<bool>,
    model: Option<String>,
    timeout_ms: Option<f64>,
}

impl Order {
    /// Reads a call of any of these tools but `merge_agent`. The error is for the model.
    pub fn parse(call: &ToolCall, open: &[SubAgent], max_open: usize) -> Result<Self, String> {
        let Arguments { id, ids, message, isolated, model, timeout_ms } = arguments(&call.name, &call.input)?;
        let message = message.filter(|text| !text.trim().is_empty()).ok_or("`message` must say what to do.");
        Ok(match &*call.name {
            SPAWN_AGENT => {
                let agent = spawned_by(call.id);
                if open.iter().filter(|other| other.id != agent).count() >= max_open {
                    return Err(format!("{max_open} agents are open, which is the limit. Close one first."));
                }
                if model.as_ref().is_some_and(|model| model.len() > MAX_MODEL_BYTES) {
                    return Err("`model` is too long to be a model's name.".into());
                }
                let model = model.filter(|model| !model.trim().is_empty());
                Self::Spawn { agent, message: message?, isolated: isolated.unwrap_or_default(), model }
            }
            SEND_INPUT => Self::Send { agent: find(open, id.as_deref())?.id, message: message? },
            CLOSE_AGENT => Self::Close { agent: find(open, id.as_deref())?.id },
            _ => {
                let named = ids.iter().flatten().map(|id| Ok(find(open, Some(id))?.id));
                let named = named.collect::<Result<Vec<_>, String>>()?;
                let agents: Vec<_> =
                    open.iter().filter(|it| named.is_empty() || named.contains(&it.id)).cloned().collect();
                if agents.is_empty() {
                    return Err("No agent is open, so there is none to wait for.".into());
                }
                Self::Wait { agents, timeout_ms: timeout_ms.map_or(DEFAULT_WAIT_MS, |ms| ms as u64).min(MAX_WAIT_MS) }
            }
        })
    }

    pub fn agents(&self) -> Vec<ThreadId> {
        match self {
            Self::Spawn { agent, .. } | Self::Send { agent, .. } | Self::Close { agent } => vec![*agent],
            Self::Wait { agents, .. } => agents.iter().map(|agent| agent.id).collect(),
        }
    }
}

/// The agent that a call of `merge_agent` names.
pub fn agent_to_merge(call: &ToolCall, open: &[SubAgent]) -> Result<ThreadId, String> {
    let agent = find(open, arguments::<Arguments>(&call.name, &call.input)?.id.as_deref())?;
    if agent.isolated {
        Ok(agent.id)
    } else {
        Err("That agent works in your own folder: there is nothing to merge.".into())
    }
}

/// An agent has the id of the call that spawns it, so that a repeat of that call finds it.
fn spawned_by(call: ItemId) -> ThreadId {
    ThreadId::from_bytes(*call.as_bytes())
}

fn find<'a>(open: &'a [SubAgent], id: Option<&str>) -> Result<&'a SubAgent, String> {
    let wanted = id.and_then(|id| id.trim().parse::<ThreadId>().ok());
    open.iter().find(|agent| Some(agent.id) == wanted).ok_or_else(|| {
        let known: Vec<String> = open.iter().map(|agent| agent.id.to_string()).collect();
        format!("There is no open agent `{:.80}`. The open ones are: [{}].", id.unwrap_or_default(), known.join(", "))
    })
}
