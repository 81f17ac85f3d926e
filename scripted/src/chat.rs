//! Chat Completions, as strict as the strictest chat template.

use serde_json::{Value, json};

use crate::api::arguments;

pub(crate) fn input(messages: &[Value]) -> Result<Vec<Value>, String> {
    let (mut items, mut last, mut unanswered) = (Vec::new(), "", 0);
    for (at, message) in messages.iter().enumerate() {
        let role = message["role"].as_str().unwrap_or_default();
        match role {
            "system" if at == 0 => {}
            "tool" if unanswered > 0 => {
                unanswered -= 1;
                items.push(json!({"type": "function_call_output", "call_id": message["tool_call_id"]}));
            }
            _ if unanswered > 0 || role == last => return Err(format!("messages[{at}]: it is not the {role}'s turn")),
            "user" => items.push(json!({"role": role, "content": user_content(&message["content"])})),
            "assistant" => {
                for call in message["tool_calls"].as_array().into_iter().flatten() {
                    let (id, function) = (call["id"].as_str().unwrap_or_default(), &call["function"]);
                    let parsed = function["arguments"].as_str().unwrap_or_default().parse::<Value>();
                    if id.len() > 40 || !parsed.is_ok_and(|arguments| arguments.is_object()) {
                        return Err(format!("messages[{at}]: a call's id is too long, or its arguments are no object"));
                    }
                    unanswered += 1;
                    items.push(json!({"type": "function_call", "call_id": id, "name": function["name"]}));
                }
            }
            _ => return Err(format!("messages[{at}]: the role {role} has no place here")),
        }
        last = role;
    }
    Ok(items)
}

/// Texts come joined by blank lines, and a taught prompt is known only by itself.
fn user_content(content: &Value) -> Value {
    match content.as_str() {
        Some(text) => [text].into_iter().chain(text.split("\n\n")).map(|text| json!({ "text": text })).collect(),
        None => {
            let parts = content.as_array().into_iter().flatten();
            parts.map(|part| json!({"text": part["text"], "image_url": part["image_url"]["url"]})).collect()
        }
    }
}

pub(crate) fn chunks(event: &Value) -> Vec<String> {
    let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]}).to_string();
    let call = |id: &Value, function: Value| {
        delta(json!({"tool_calls": [{"index": event["output_index"], "id": id, "function": function}]}))
    };
    let item = &event["item"];
    match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
        "created" => vec![delta(json!({"role": "assistant"}))],
        "output_text.delta" => vec![delta(json!({"content": event["delta"]}))],
        "reasoning_summary_text.delta" => vec![delta(json!({"reasoning_content": event["delta"]}))],
        "output_item.added" if item["call_id"].is_string() => {
            vec![call(&item["call_id"], json!({"name": item["name"]}))]
        }
        "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
            vec![call(&Value::Null, json!({"arguments": arguments(event)}))]
        }
        "completed" => {
            let counts = &event["response"]["usage"];
            let usage = json!({"prompt_tokens": counts["input_tokens"], "completion_tokens": counts["output_tokens"]});
            let finish = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]});
            vec![finish.to_string(), json!({"choices": [], "usage": usage}).to_string(), "[DONE]".to_owned()]
        }
        _ => Vec::new(),
    }
}
