//! What a server offers.

use std::sync::Arc;

use rookery_domain::{Json, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Failure, Session, session::LIST_TOOLS};

const MAX_TOOLS: usize = 1024;
const MAX_DESCRIPTION_CHARS: usize = 8000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub info: Value,
    pub capabilities: Value,
    /// How to use the tools, in the server's words.
    pub instructions: Option<String>,
    /// In the order of their names, since a server's own may differ from start to start.
    pub tools: Vec<Tool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tool {
    pub read_only: bool,
    /// For the model, but under the server's own name for it.
    pub spec: ToolSpec,
    /// For clients.
    pub definition: Json,
}

impl Listing {
    pub fn has_resources(&self) -> bool {
        self.capabilities["resources"].is_object()
    }
}

impl Session {
    pub async fn listing(&self) -> Result<Arc<Listing>, Failure> {
        let mut greeting = json!(self.peer.peer_info());
        let (info, capabilities) = (greeting["serverInfo"].take(), greeting["capabilities"].take());
        let instructions = greeting["instructions"].as_str().map(str::trim).filter(|text| !text.is_empty());
        let instructions = instructions.map(|text| format!("{text:.MAX_DESCRIPTION_CHARS$}"));
        let tools = match self.list(LIST_TOOLS, "tools", self.link.startup_timeout).await {
            // Some have tools and do not say so.
            Err(_) if !capabilities["tools"].is_object() => Vec::new(),
            tools => tools?,
        };
        if tools.len() > MAX_TOOLS {
            return Err(Failure::new(&self.link, format!("has more than {MAX_TOOLS} tools")));
        }
        let mut tools: Vec<Tool> = self.decode(|| Ok(tools.into_iter().filter_map(Tool::read).collect())).await?;
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        tools.dedup_by(|a, b| a.spec.name == b.spec.name);
        Ok(Arc::new(Listing { info, capabilities, instructions, tools }))
    }
}

impl Tool {
    /// One that has no name hides no other.
    fn read(mut definition: Value) -> Option<Self> {
        let name = definition["name"].as_str()?.to_owned();
        // Providers refuse a whole request over one tool that does not take an object.
        let mut schema = definition["inputSchema"].as_object().cloned().unwrap_or_default();
        schema.insert("type".into(), "object".into());
        definition["inputSchema"] = schema.clone().into();
        schema.retain(|keyword, value| {
            !value.is_null() && !["$schema", "anyOf", "oneOf", "allOf", "not", "enum"].contains(&keyword.as_str())
        });
        let description = definition["description"].as_str().or(definition["title"].as_str()).unwrap_or(&name);
        let spec = ToolSpec {
            name: name.clone(),
            description: format!("{description:.MAX_DESCRIPTION_CHARS$}"),
            parameters: Some(Json::from(&schema.into())),
        };
        let read_only = definition["annotations"]["readOnlyHint"] == true;
        Some(Self { read_only, spec, definition: Json::from(&definition) })
    }
}
