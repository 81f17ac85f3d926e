//! The tools for the resources of MCP servers.

use serde_json::json;

use super::tools::{field, function};
use crate::{
    ToolSpec,
    mcp::{LIST_RESOURCES, READ_RESOURCE},
};

/// `servers` are those that have resources.
pub fn resource_tools(servers: &[&str]) -> [ToolSpec; 2] {
    let server = json!({"type": "string", "enum": servers});
    let uri = field("string", "A listed resource's, or one that fills in a template.");
    let listing = "Lists the documents and data that an MCP server offers, and its URI templates.";
    let reading = "Reads one resource of an MCP server.";
    [
        function(LIST_RESOURCES, listing, json!({"server": server}), &["server"]),
        function(READ_RESOURCE, reading, json!({"server": server, "uri": uri}), &["server", "uri"]),
    ]
}

/// A server's instructions go with one of its tools. So they are logged with those, change only when the list may, and
/// have no more authority than the server's other words.
pub fn with_server_instructions(description: &str, server: &str, instructions: &str) -> String {
    format!("{description}\n\nThe MCP server {server:?} says this of all its tools:\n{instructions}")
}
