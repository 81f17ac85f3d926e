//! What servers refuse in a request.

use WireApi::{Messages, Responses};
use rookery_domain::{AgentMessage, UserContent};

use super::*;

fn json_call(id: &str, arguments: &str) -> Entry {
    call(id, "run", CallFormat::Json, arguments)
}

fn image() -> Entry {
    Entry::User(vec![UserContent::Image { url: "data:image/png;base64,AAAA".into(), detail: None }])
}

/// vLLM, SGLang, llama.cpp.
#[tokio::test]
async fn truncated_arguments_reach_the_tool_as_they_are_and_the_server_as_valid_json() {
    let exchange = chat(&[piece(Some(0), Some("a"), Some("run"), r#"{"cmd":"l"#), finish("tool_calls")]).await;
    assert_eq!(exchange.said(), [r#"run {"cmd":"l"#]);
    let valid = json!({"invalid_json": r#"{"cmd":"l"#});
    for (api, place, expected) in [
        (Chat, "/messages/1/tool_calls/0/function/arguments", json!(valid.to_string())),
        (Responses, "/input/1/arguments", json!(valid.to_string())),
        (Messages, "/messages/1/content/0/input", valid.clone()),
    ] {
        let request = Server::new(api, Dialect::Vllm, "model").await.request(&exchange.history()).await;
        assert_eq!(request.pointer(place), Some(&expected));
    }
}

/// Qwen's templates, DeepSeek.
#[tokio::test]
async fn only_the_first_message_is_the_systems_and_none_the_developers() {
    let history = [Entry::Instructions("Be brief.".into()), Entry::Note("cwd: /".into()), user("hi"), user("again")];
    let messages = Server::new(Chat, Dialect::Plain, "model").await.request(&history).await["messages"].take();
    assert_eq!(column(&messages, "role"), json!(["system", "user"]));
    assert_eq!(messages[1]["content"], "<developer_note>\ncwd: /\n</developer_note>\n\nhi\n\nagain");
    let input = Server::new(Responses, Dialect::Plain, "Qwen3").await.request(&history).await["input"].take();
    assert_eq!(column(&input, "role"), json!(["user", "user", "user"]));
}

/// LM Studio.
#[tokio::test]
async fn every_object_has_properties_and_every_array_items() {
    let schema =
        json!({"type": "object", "properties": {"type": {"type": "array"}, "any": {"anyOf": [{"type": "object"}]}}});
    let server = Server::new(Chat, Dialect::LmStudio, "model").await;
    let request = server.request(&[tool("run", Some(schema)), user("hi")]).await;
    let expected =
        json!({"type": {"type": "array", "items": {}}, "any": {"anyOf": [{"type": "object", "properties": {}}]}});
    assert_eq!(request["tools"][0]["function"]["parameters"]["properties"], expected);
}

#[tokio::test]
async fn call_ids_are_unique_and_fit_each_provider() {
    let ids = ["x".repeat(41), "functions.run:0".into(), "call_0".into(), "call_0".into()];
    let calls = ids.iter().flat_map(|id| [json_call(id, "{}"), result(id)]);
    let history: Vec<Entry> = [user("hi")].into_iter().chain(calls).collect();
    type Rule = fn(&str) -> bool;
    let rules: [(WireApi, Dialect, Rule); 3] = [
        (Chat, Dialect::Mistral, |id| id.len() == 9 && id.chars().all(|it| it.is_ascii_alphanumeric())),
        (Chat, Dialect::OpenAi, |id| id.len() <= 40),
        (Messages, Dialect::Anthropic, |id| !id.contains(['.', ':'])),
    ];
    for (api, dialect, fits) in rules {
        let server = Server::new(api, dialect, "model").await;
        let messages = server.request(&history).await["messages"].take();
        let places = if api == Chat {
            ["/tool_calls/0/id", "/tool_call_id"]
        } else {
            ["/content/0/id", "/content/0/tool_use_id"]
        };
        let [calls, results] = places.map(|place| {
            messages.as_array().unwrap().iter().filter_map(|it| it.pointer(place)?.as_str()).collect::<Vec<_>>()
        });
        assert_eq!(calls, results);
        assert_eq!(calls.iter().filter(|id| fits(id)).collect::<std::collections::HashSet<_>>().len(), 4, "{calls:?}");
        assert_eq!(server.request(&history).await["messages"], messages);
    }
}

#[tokio::test]
async fn results_come_in_the_very_next_message_and_before_all_else() {
    let said =
        Entry::Output(Output::Message(AgentMessage { id: ItemId::generate(), text: "Wait.".into(), phase: None }));
    let calls = [json_call("a", ""), said, json_call("b", "{}"), result("b"), result("a")];
    let history = [&[user("hi")][..], &calls, &[Entry::Note("Interrupted.".into()), image()]].concat();
    let messages = Server::new(Messages, Dialect::Anthropic, "model").await.request(&history).await["messages"].take();
    assert_eq!(column(&messages, "role"), json!(["user", "assistant", "user"]));
    assert_eq!(column(&messages[2]["content"], "type"), json!(["tool_result", "tool_result", "text", "image"]));
    assert_eq!(
        messages[2]["content"][3]["source"],
        json!({"type": "base64", "media_type": "image/png", "data": "AAAA"})
    );

    let messages = Server::new(Chat, Dialect::Mistral, "model").await.request(&history).await["messages"].take();
    assert_eq!(column(&messages, "role"), json!(["user", "assistant", "tool", "tool", "assistant", "user"]));
    assert_eq!(messages[5]["content"][1]["image_url"], json!({"url": "data:image/png;base64,AAAA"}));
}

#[tokio::test]
async fn a_request_starts_with_the_bytes_of_the_one_before() {
    let history =
        [Entry::Instructions("Be brief.".into()), tool("run", None), user("hi"), json_call("a", "{}"), result("a")];
    for (api, end, marks) in [(Chat, "],\"model\"", 0), (Messages, ",\"cache_control\"", 2)] {
        let server = Server::new(api, Dialect::Plain, "model").await;
        let (first, second) = (server.stream(&history[..3], &[]).await, server.stream(&history, &[]).await);
        let shared = first.text.rsplit_once(end).unwrap().0;
        assert!(shared.contains("\"hi\"") && second.text.starts_with(shared), "{}", second.text);
        assert_eq!(second.text.matches("cache_control").count(), marks);
    }
}

#[tokio::test]
async fn a_schema_is_worded_for_each_api() {
    let schema = json!({"type": "object", "additionalProperties": false});
    for (api, dialect, place, expected) in [
        (Chat, Dialect::Plain, "/response_format/json_schema/schema", schema.clone()),
        (Messages, Dialect::Anthropic, "/output_config/format", json!({"type": "json_schema", "schema": schema})),
        (Chat, Dialect::DeepSeek, "/response_format", json!({"type": "json_object"})),
    ] {
        let mut server = Server::new(api, dialect, "model").await;
        server.caller.output_schema = Some(Json::from(&schema));
        let exchange = server.stream(&[user("hi")], &[]).await;
        assert_eq!(exchange.request.pointer(place), Some(&expected));
        assert_eq!(exchange.text.contains("follows this schema"), dialect == Dialect::DeepSeek);
    }
}

#[tokio::test]
async fn the_key_goes_in_the_header_that_the_provider_reads() {
    for (api, dialect, expected) in [
        (Messages, Dialect::Anthropic, ["x-api-key"].as_slice()),
        (Messages, Dialect::Plain, &["authorization", "x-api-key"]),
        (Responses, Dialect::Azure, &["authorization", "api-key"]),
        (Chat, Dialect::Gemini, &["authorization"]),
    ] {
        let head = Server::new(api, dialect, "model").await.stream(&[user("hi")], &[]).await.head;
        let lines = head.lines().filter(|line| line.contains("sk-test-key"));
        assert_eq!(lines.filter_map(|line| line.split(':').next()).collect::<Vec<_>>(), expected);
        assert_eq!(head.contains("anthropic-version: 2023-06-01"), api == Messages);
    }
}

#[tokio::test]
async fn a_model_that_refuses_images_gets_the_history_without_them() {
    let server = Server::new(Chat, Dialect::Plain, "model").await;
    let error = r#"{"error":{"message":"messages[0]: unknown variant `image_url`, expected `text`"}}"#;
    assert!(server.answer(&[image()], "400 Bad Request", error).await.events.unwrap_err().retryable);
    assert!(server.request(&[image()]).await["messages"][0]["content"].as_str().unwrap().contains("left out"));
}

#[tokio::test]
async fn a_refused_image_is_left_out_of_its_own_history_alone() {
    let server = Server::new(Messages, Dialect::Anthropic, "model").await;
    let error = "messages.0.content.1.image.source.base64.data: image dimensions exceed max allowed size";
    let refused = server.answer(&[user("hi"), image()], "400 No", error).await.events.unwrap_err();
    assert!(refused.retryable && refused.error.message.contains("left out from now on"), "{refused}");
    let kinds = async |history: &[Entry]| column(&server.request(history).await["messages"][0]["content"], "type");
    assert_eq!(kinds(&[user("hi"), image(), image()]).await, json!(["text", "text", "image"]));
    assert_eq!(kinds(&[image()]).await, json!(["image"]));
    assert!(!server.answer(&[user("hi"), image()], "400 No", error).await.events.unwrap_err().retryable);
}

#[tokio::test]
async fn anthropic_is_told_in_words_what_it_cannot_enforce() {
    let mut server = Server::new(Messages, Dialect::Anthropic, "model").await;
    let list = json!({"type": "array", "minItems": 1, "maxItems": 3, "items": {"type": "integer", "minimum": 0}});
    let schema = json!({"type": "object", "description": "All.", "maxProperties": 1, "properties": {"maximum": list}});
    server.caller.output_schema = Some(Json::from(&schema));
    let items = json!({"type": "integer", "description": r#"{"minimum":0}"#});
    let expected = json!({
        "type": "object", "description": "All.\n\n{\"maxProperties\":1}", "additionalProperties": false,
        "properties": {"maximum": {"type": "array", "minItems": 1, "items": items, "description": r#"{"maxItems":3}"#}},
    });
    assert_eq!(server.request(&[user("hi")]).await["output_config"]["format"]["schema"], expected);
}
