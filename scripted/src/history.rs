//! Reads a request's history: whether a real model would accept it, and which step it has reached.

use std::collections::HashMap;

use serde_json::Value;

use crate::step::{Step, script_in};

/// The step to play, and where it stands.
pub(crate) struct Due {
    pub prompt: String,
    pub position: usize,
    pub step: Step,
}

pub(crate) fn due(input: &[Value], taught: &HashMap<String, Vec<Step>>) -> Due {
    let users = input.iter().enumerate().rev().filter(|(_, item)| item["role"] == "user");
    for (at, prompt) in users.flat_map(|(at, item)| texts(item).rev().map(move |text| (at, text))) {
        if let Some(steps) = taught.get(prompt).cloned().or_else(|| script_in(prompt)) {
            let position = answered_responses(&input[at..]);
            let step = steps.into_iter().nth(position).unwrap_or_else(|| Step::say("done"));
            return Due { prompt: prompt.to_owned(), position, step };
        }
    }
    Due { prompt: String::new(), position: 0, step: Step::say("ok") }
}

/// Names a call so that [`answered_responses`] can tell which response made it.
pub(crate) fn call_id(response: &str, index: usize) -> String {
    format!("call_{response}-{index}")
}

/// Calls belong to one response if no result lies between them, or if their ids say so.
fn answered_responses(items: &[Value]) -> usize {
    let (mut count, mut after_result, mut last_response) = (0, true, None);
    for item in items {
        match kind(item) {
            "function_call" | "custom_tool_call" => {
                let response = item["call_id"].as_str().and_then(|id| id.rsplit_once('-')).map(|(head, _)| head);
                if after_result && (response.is_none() || response != last_response) {
                    count += 1;
                }
                (after_result, last_response) = (false, response);
            }
            "function_call_output" | "custom_tool_call_output" => after_result = true,
            _ => {}
        }
    }
    count
}

/// Says what is wrong with the history, if anything.
pub(crate) fn validate(input: &[Value]) -> Result<(), String> {
    if input.is_empty() {
        return Err("input is empty".to_owned());
    }
    let mut unanswered: Vec<(&str, &str)> = Vec::new();
    for (at, item) in input.iter().enumerate() {
        let id = item["call_id"].as_str().unwrap_or_default();
        let problem = match kind(item) {
            "message" if is_empty_message(item) => "the message is empty".to_owned(),
            "reasoning" if is_blank(&item["encrypted_content"]) => "the reasoning has no encrypted content".to_owned(),
            "message" | "reasoning" | "web_search_call" => continue,
            "function_call" | "custom_tool_call" if id.is_empty() || is_blank(&item["name"]) => {
                "the call needs a call_id and a name".to_owned()
            }
            "function_call" | "custom_tool_call" if unanswered.iter().any(|(_, open)| *open == id) => {
                format!("two calls have the id {id}")
            }
            call @ ("function_call" | "custom_tool_call") => {
                unanswered.push((call, id));
                continue;
            }
            result @ ("function_call_output" | "custom_tool_call_output") => {
                let call = result.trim_end_matches("_output");
                if let Some(found) = unanswered.iter().position(|open| *open == (call, id)) {
                    unanswered.remove(found);
                    continue;
                }
                format!("the result for {id} follows no unanswered {call}")
            }
            other => format!("the type {other} is unknown"),
        };
        return Err(format!("input[{at}]: {problem}"));
    }
    unanswered.first().map_or(Ok(()), |(call, id)| Err(format!("the {call} {id} has no result")))
}

fn kind(item: &Value) -> &str {
    item["type"].as_str().unwrap_or("message")
}

fn parts(message: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn texts(message: &Value) -> impl DoubleEndedIterator<Item = &str> {
    message["content"].as_str().into_iter().chain(parts(message).filter_map(|part| part["text"].as_str()))
}

fn is_empty_message(message: &Value) -> bool {
    texts(message).all(str::is_empty) && parts(message).all(|part| is_blank(&part["image_url"]))
}

fn is_blank(text: &Value) -> bool {
    text.as_str().is_none_or(str::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::script;

    fn user(text: &str) -> Value {
        json!({"role": "user", "content": [{"type": "input_text", "text": text}]})
    }

    fn call(id: &str) -> Value {
        json!({"type": "function_call", "call_id": id, "name": "tool", "arguments": "{}"})
    }

    fn result(id: &str) -> Value {
        json!({"type": "function_call_output", "call_id": id, "output": ""})
    }

    fn step(input: &[Value]) -> Step {
        due(input, &HashMap::from([("taught".to_owned(), vec![Step::say("learnt")])])).step
    }

    #[test]
    fn the_newest_script_is_played() {
        let (old, new) = (script(&[Step::say("old")]), script(&[Step::say("new")]));
        assert_eq!(step(&[user("SCRIPTED nothing")]), Step::say("ok"));
        assert_eq!(step(&[user(&old), user(&format!("before {new} after")), user("steer")]), Step::say("new"));
        assert_eq!(step(&[user(&old), call("a"), result("a"), user("taught")]), Step::say("learnt"));
        assert_eq!(step(&[user("taught!")]), Step::say("ok"));
    }

    #[test]
    fn parallel_calls_are_one_step_however_they_are_ordered() {
        let prompt = user(&script(&[Step::sh("a").and(Step::sh("b")), Step::sh("c")]));
        assert_eq!(step(&[prompt.clone(), call("a"), call("b"), result("b"), result("a")]), Step::sh("c"));

        let (a, b, c) = (call_id("1", 0), call_id("1", 1), call_id("2", 0));
        let mut interleaved = vec![prompt, call(&a), result(&a), call(&b), result(&b)];
        assert_eq!(step(&interleaved), Step::sh("c"));
        interleaved.extend([call(&c), result(&c)]);
        assert_eq!(step(&interleaved), Step::say("done"));
    }

    #[test]
    fn an_invalid_history_is_explained() {
        let custom_result = json!({"type": "custom_tool_call_output", "call_id": "a", "output": ""});
        for (input, problem) in [
            (vec![], "input is empty"),
            (vec![user("hi"), call("a")], "function_call a has no result"),
            (vec![user("hi"), result("a")], "input[1]: the result for a"),
            (vec![call("a"), result("a"), result("a")], "input[2]: the result for a"),
            (vec![call("a"), custom_result], "no unanswered custom_tool_call"),
            (vec![call("a"), call("a")], "two calls"),
            (vec![call("")], "needs a call_id"),
            (vec![user("")], "message is empty"),
            (vec![json!({"type": "reasoning", "summary": []})], "no encrypted content"),
        ] {
            let said = validate(&input).unwrap_err();
            assert!(said.contains(problem), "{said}");
        }
        let image = json!({"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]});
        assert_eq!(validate(&[image, call("a"), result("a")]), Ok(()));
    }
}
