//! Anthropic's Messages.

use std::{collections::HashSet, mem};

use serde_json::{Value, json};

use crate::api::arguments;

pub(crate) fn input(messages: &[Value]) -> Result<Vec<Value>, String> {
    let (mut items, mut ids, mut calls) = (Vec::new(), HashSet::new(), 0);
    for (at, message) in messages.iter().enumerate() {
        let refusal = |why: &str| Err(format!("messages[{at}]: {why}"));
        let role = ["user", "assistant"][at % 2];
        let Some(blocks) = message["content"].as_array().filter(|it| message["role"] == role && !it.is_empty()) else {
            return refusal(&format!("it must be the {role}'s, and have content"));
        };
        if blocks.iter().take_while(|block| block["type"] == "tool_result").count() != mem::take(&mut calls) {
            return refusal("it must start with the results of the calls before it");
        }
        for block in blocks {
            let id = block["id"].as_str().unwrap_or_default();
            let is_plain = id.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
            items.push(match block["type"].as_str().unwrap_or_default() {
                "text" => json!({"role": role, "content": block["text"]}),
                "image" => json!({"role": role, "content": [{"image_url": block["source"]["type"]}]}),
                "thinking" => json!({"type": "reasoning", "encrypted_content": block["signature"]}),
                "tool_result" => json!({"type": "function_call_output", "call_id": block["tool_use_id"]}),
                "tool_use" if is_plain && block["input"].is_object() && ids.insert(id) => {
                    calls += 1;
                    json!({"type": "function_call", "call_id": id, "name": block["name"]})
                }
                _ => return refusal(&format!("this block is not valid: {block}")),
            });
        }
    }
    Ok(items)
}

pub(crate) fn events(event: &Value) -> Vec<Value> {
    let (index, item) = (&event["output_index"], &event["item"]);
    let delta = |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
        "created" => vec![json!({"type": "message_start", "message": {"role": "assistant", "content": []}})],
        "output_item.added" => {
            let block = match item["type"].as_str() {
                Some("message") => json!({"type": "text", "text": ""}),
                Some("reasoning") => json!({"type": "thinking", "thinking": ""}),
                _ => json!({"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": {}}),
            };
            vec![json!({"type": "content_block_start", "index": index, "content_block": block})]
        }
        "output_text.delta" => vec![delta(json!({"type": "text_delta", "text": event["delta"]}))],
        "reasoning_summary_text.delta" => vec![delta(json!({"type": "thinking_delta", "thinking": event["delta"]}))],
        "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
            vec![delta(json!({"type": "input_json_delta", "partial_json": arguments(event)}))]
        }
        "output_item.done" => {
            let sealed = item["encrypted_content"].as_str();
            let signature = sealed.map(|signature| delta(json!({"type": "signature_delta", "signature": signature})));
            signature.into_iter().chain([json!({"type": "content_block_stop", "index": index})]).collect()
        }
        "completed" => vec![
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": event["response"]["usage"]}),
            json!({"type": "message_stop"}),
        ],
        _ => Vec::new(),
    }
}
