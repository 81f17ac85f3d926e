//! What a model is sent.

use rookery_domain::{AgentMessage, CallFormat, Entry, ItemId, Json, Output, Secret, ToolSpec, UserContent};
use rookery_scripted::{ScriptedModel, Step, script};
use serde_json::{Value, json};

use crate::support::*;

async fn recording() -> (ScriptedModel, Caller) {
    let model = ScriptedModel::start().await.unwrap();
    model.record();
    let caller = Caller::new(model.base_url());
    (model, caller)
}

fn last_body(model: &ScriptedModel) -> Value {
    model.requests().pop().unwrap().body
}

fn tools() -> Entry {
    let tool =
        |name: &str, parameters| ToolSpec { name: name.to_owned(), description: "Does it.".to_owned(), parameters };
    Entry::Tools([tool("exec_command", Some(Json::from(&json!({"type": "object"})))), tool("apply_patch", None)].into())
}

/// Adds the model's next response, and a result for each of its calls.
async fn advance(caller: &Caller, history: &mut Vec<Entry>) -> Vec<Output> {
    let outputs = caller.outputs(history).await;
    history.extend(outputs.iter().cloned().map(Entry::Output));
    for output in &outputs {
        if let Output::Call(call) = output {
            history.push(Entry::Result {
                call_id: call.call_id.clone(),
                format: call.format,
                output: "fine".to_owned(),
            });
        }
    }
    outputs
}

fn types(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_request_carries_the_history_and_the_settings() {
    let (model, mut caller) = recording().await;
    let settings = &mut caller.settings;
    [settings.effort, settings.summary, settings.verbosity, settings.service_tier] =
        ["high", "auto", "low", "flex"].map(|value| Some(value.to_owned()));
    caller.output_schema = Some(Json::from(&json!({"type": "object"})));
    let said = |text: &str| {
        let phase = Some("commentary".to_owned());
        Entry::Output(Output::Message(AgentMessage { id: ItemId::generate(), text: text.into(), phase }))
    };
    let image = UserContent::Image { url: "data:image/png;base64,AA==".into(), detail: None };
    let history = [
        Entry::Instructions("old".into()),
        tools(),
        user(""),
        Entry::Note("note".into()),
        Entry::User(vec![UserContent::Text("\"look\"".into()), image]),
        said(""),
        said("seen"),
        Entry::Instructions("new".into()),
    ];
    caller.events(&history).await.unwrap();

    let expected = json!({
        "instructions": "new",
        "tools": [
            {"type": "function", "name": "exec_command", "description": "Does it.", "parameters": {"type": "object", "properties": {}},
                "strict": false},
            {"type": "custom", "name": "apply_patch", "description": "Does it."},
        ],
        "input": [
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "note"}]},
            {"type": "message", "role": "user", "content": [
                {"type": "input_text", "text": "\"look\""},
                {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "auto"},
            ]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "seen"}],
                "phase": "commentary"},
        ],
        "model": "gpt-5.5",
        "store": false,
        "stream": true,
        "prompt_cache_key": caller.thread,
        "parallel_tool_calls": true,
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "text": {"verbosity": "low",
            "format": {"type": "json_schema", "name": "output", "strict": true, "schema": {"type": "object"}}},
        "service_tier": "flex",
    });
    assert_eq!(last_body(&model), expected);
    assert_eq!(model.requests()[0].authorization.as_deref(), Some("Bearer sk-test-key"));
}

#[tokio::test]
async fn a_model_gets_only_the_options_that_it_takes() {
    let (model, mut caller) = recording().await;
    let sealed = ["reasoning.encrypted_content"];
    for (name, set, expected) in [
        ("gpt-6.2-sol", None, json!([{"effort": "low"}, sealed, null])),
        ("o3", Some("high"), json!([{"effort": "high"}, sealed, null])),
        ("gpt-4.1", Some("high"), json!([null, null, null])),
        ("qwen3", None, json!([null, null, null])),
        ("qwen3", Some("high"), json!([{"effort": "high"}, sealed, {"verbosity": "high"}])),
    ] {
        caller.settings.model = name.to_owned();
        caller.settings.summary = Some("none".to_owned());
        (caller.settings.effort, caller.settings.verbosity) = (set.map(str::to_owned), set.map(str::to_owned));
        caller.greet().await.unwrap();
        let body = last_body(&model);
        assert_eq!(json!([body["reasoning"], body["include"], body["text"]]), expected, "{name}");
    }
}

#[tokio::test]
async fn outputs_go_back_and_sealed_reasoning_only_to_its_maker() {
    let (model, mut caller) = recording().await;
    let mut history = vec![tools(), user(&script(&[Step::sh("ls").and(Step::patch("+x")).thinking("hm")]))];
    advance(&caller, &mut history).await;
    let answer = caller.outputs(&history).await;
    assert!(matches!(&answer[..], [Output::Message(message)] if &*message.text == "done"));
    let calls = ["function_call", "custom_tool_call", "function_call_output", "custom_tool_call_output"];
    let input = &last_body(&model)["input"];
    assert_eq!(types(input), [&["message", "reasoning"][..], &calls].concat());
    assert_eq!(input[1]["summary"], json!([{"type": "summary_text", "text": "hm"}]));

    caller.settings.model = "gpt-6-sol".to_owned();
    caller.events(&history).await.unwrap();
    assert_eq!(types(&last_body(&model)["input"])[1..], calls);
}

#[tokio::test]
async fn a_model_without_custom_tools_gets_them_as_functions() {
    let (model, mut caller) = recording().await;
    caller.settings.model = "gpt-4.1".to_owned();
    let arguments = r#"{"input":"+x\n"}"#;
    let mut history = vec![tools(), user(&script(&[Step::call("apply_patch", arguments)]))];
    let outputs = advance(&caller, &mut history).await;
    assert!(
        matches!(&outputs[..], [Output::Call(call)] if call.format == CallFormat::Freeform && &*call.input == "+x\n")
    );

    advance(&caller, &mut history).await;
    let body = last_body(&model);
    assert_eq!(types(&body["tools"]), ["function", "function"]);
    assert_eq!(types(&body["input"]), ["message", "function_call", "function_call_output"]);
    assert_eq!(body["input"][1]["arguments"], arguments);
}

#[tokio::test]
async fn a_large_history_arrives_whole() {
    let (model, caller) = recording().await;
    let history: Vec<Entry> = (0..400).map(|number| user(&format!("{number:03000}"))).collect();
    caller.events(&history).await.unwrap();
    let body = last_body(&model);
    let number = |item: &Value| item["content"][0]["text"].as_str().unwrap().parse::<usize>().unwrap();
    assert!(body["input"].as_array().unwrap().iter().map(number).eq(0..400));
}

#[tokio::test]
async fn the_endpoint_gives_the_query_and_the_headers() {
    let server = RawServer::start().await;
    let mut caller = Caller::new(server.base_url() + "/?a=1");
    caller.endpoint.query = vec![("api-version".to_owned(), "2 & 3".to_owned())];
    caller.endpoint.headers = vec![("Authorization".to_owned(), Secret::new("Custom token"))];
    let response = empty_response();
    let (events, (_, head)) = tokio::join!(caller.greet(), server.answer(&response));
    events.unwrap();
    assert!(head.starts_with("POST /v1/responses?a=1&api-version=2+%26+3 HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("authorization: Custom token\r\n") && !head.contains("Bearer"), "{head}");
    assert!(head.contains("content-length: "), "{head}");
}
