//! An MCP server on stdio. Each of its tools returns as many rows as it is asked for, as text and as structure.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::{Outcome, app::string, inputs::Inputs};

const FIELDS_PER_TOOL: usize = 6;
const ROW_BYTES: usize = 60;

pub fn serve(tools: usize) -> Outcome {
    let mut inputs = Inputs::new();
    for line in io::stdin().lines() {
        let request: Value = line?.parse()?;
        let result = match string(&request["method"]) {
            _ if request["id"].is_null() => continue,
            "initialize" => {
                let name = json!({"name": "bench", "version": "1"});
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": name})
            }
            "tools/list" => json!({"tools": Value::from_iter((0..tools).map(|number| tool(number, &mut inputs)))}),
            _ => {
                let count = request["params"]["arguments"]["rows"].as_u64().unwrap_or_default();
                let rows: Value = (0..count).map(|row| json!({"row": row, "text": inputs.prose(ROW_BYTES)})).collect();
                let content = json!([{"type": "text", "text": rows.to_string()}]);
                json!({"content": content, "structuredContent": {"rows": rows}})
            }
        };
        let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        io::stdout().write_all(&rookery_protocol::rpc::line(&response))?;
    }
    Ok(())
}

fn tool(number: usize, inputs: &mut Inputs) -> Value {
    let field = |_| (inputs.word(), json!({"type": "string", "description": inputs.prose(60)}));
    let schema = json!({"type": "object", "properties": Value::from_iter((0..FIELDS_PER_TOOL).map(field))});
    let (name, hints) = (format!("tool{number}"), json!({"readOnlyHint": true}));
    json!({"name": name, "description": inputs.prose(300), "inputSchema": schema, "annotations": hints})
}
