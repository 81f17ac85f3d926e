//! Reasoning: how it comes, and what must go back.

use WireApi::{Messages, Responses};

use super::*;

#[tokio::test]
async fn reasoning_comes_in_either_field_or_in_tags_however_they_are_cut() {
    let part = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "1<2"}]}]);
    for thought in [
        json!({"reasoning": "1<2"}),
        json!({"reasoning_content": "1<2", "content": null}),
        json!({"reasoning": "1<2", "reasoning_content": "1<2"}),
        json!({ "content": part }),
    ] {
        assert_eq!(chat(&[delta(thought), text("yes")]).await.said(), ["think 1<2", "say yes"]);
    }
    let tagged = "\n<think>\n1<2</think>\n\nyes <think>";
    for size in [1, 3, 100] {
        let chunks = tagged.as_bytes().chunks(size).map(|bytes| text(str::from_utf8(bytes).unwrap()));
        assert_eq!(chat(&chunks.collect::<Vec<_>>()).await.said(), ["think 1<2", "say yes <think>"]);
    }
    assert_eq!(chat(&[text("<think>\n\n</think>\n"), text("<th")]).await.said(), ["say <th"]);
    assert_eq!(chat(&[text("<th")]).await.said(), ["say <th"]);
}

#[tokio::test]
async fn deepseek_gets_its_reasoning_back_and_an_empty_one_with_foreign_calls() {
    let mut server = Server::new(Chat, Dialect::DeepSeek, "deepseek-flash").await;
    let think = |text| delta(json!({ "reasoning_content": text }));
    let chunks = [think("I will "), think("look."), piece(Some(0), Some("a"), Some("run"), "{}")];
    let history = server.stream(&[user("hi")], &chunks).await.history();
    assert_eq!(server.request(&history).await["messages"][1]["reasoning_content"], "I will look.");
    server.caller.settings.model = "deepseek-v4-pro".into();
    assert_eq!(server.request(&history).await["messages"][1]["reasoning_content"], "");
    let plain = chat(&[text("Hello.")]).await.history();
    assert_eq!(server.request(&plain).await["messages"][1]["reasoning_content"], "");
}

#[tokio::test]
async fn gemini_gets_its_signature_back_and_a_stand_in_with_foreign_calls() {
    let mut server = Server::new(Chat, Dialect::Gemini, "gemini-3.5-flash").await;
    let extra = json!({"google": {"thought_signature": "c2ln"}});
    let mut signed = piece(None, Some("a"), Some("run"), "{}");
    signed["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = extra.clone();
    let chunks = [text("Looking."), signed, piece(None, Some("b"), Some("run"), "{}")];
    let history = server.stream(&[user("hi")], &chunks).await.history();
    let extras =
        async |server: &Server| column(&server.request(&history).await["messages"][1]["tool_calls"], "extra_content");
    assert_eq!(extras(&server).await, json!([extra, null]));
    server.caller.settings.model = "gemini-pro-latest".into();
    assert_eq!(extras(&server).await[0]["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[tokio::test]
async fn openrouter_gets_its_details_back_merged() {
    let server = Server::new(Chat, Dialect::OpenRouter, "anthropic/claude-sonnet-4.6").await;
    let block = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let think = |text, signature| delta(json!({"reasoning": text, "reasoning_details": [block(text, signature)]}));
    let late = json!({"type": "reasoning.encrypted", "index": 0, "data": "x"});
    let chunks = [
        think("I will ", ""),
        think("look.", ""),
        think("", "c2ln"),
        text("Looking."),
        delta(json!({"reasoning_details": [late]})),
        piece(Some(0), Some("a"), Some("run"), "{}"),
    ];
    let exchange = server.stream(&[user("hi")], &chunks).await;
    assert_eq!(exchange.said()[..2], ["think I will look.", "say Looking."]);
    let request = server.request(&exchange.history()).await;
    assert_eq!(request["messages"][1]["reasoning_details"], json!([block("I will look.", "c2ln"), late]));
    assert_eq!(request["cache_control"], json!({"type": "ephemeral"}));
}

#[tokio::test]
async fn anthropic_gets_its_blocks_back_and_its_usage_is_not_summed() {
    let mut server = Server::new(Messages, Dialect::Anthropic, "claude-sonnet-5-6").await;
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let counts = |output| json!({"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15, "output_tokens": output});
    let redacted = json!({"type": "redacted_thinking", "data": "b3BhcXVl"});
    let events = [
        json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": counts(1)}}),
        json!({"type": "ping"}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        more(0, json!({"type": "thinking_delta", "thinking": "Hm. "})),
        more(0, json!({"type": "signature_delta", "signature": "c2ln"})),
        stop(0),
        start(1, redacted.clone()),
        stop(1),
        start(2, json!({"type": "tool_use", "id": "toolu_1", "name": "run", "input": {}})),
        more(2, json!({"type": "input_json_delta", "partial_json": "{\"n\":"})),
        more(2, json!({"type": "input_json_delta", "partial_json": "1}"})),
        stop(2),
        start(3, json!({"type": "tool_use", "id": "toolu_2", "name": "list", "input": {}})),
        more(3, json!({"type": "input_json_delta", "partial_json": ""})),
        stop(3),
        json!({"type": "message_delta", "delta": {}, "usage": counts(20)}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 30}}),
        json!({"type": "message_stop"}),
    ];
    let exchange = server.stream(&[user("hi")], &events).await;
    assert_eq!(exchange.usage(), Usage { input: 100, cached: 80, written: 15, output: 30, ..Usage::default() });
    let blocks = json!([
        {"type": "thinking", "thinking": "Hm. ", "signature": "c2ln"},
        redacted,
        {"type": "tool_use", "id": "toolu_1", "name": "run", "input": {"n": 1}},
        {"type": "tool_use", "id": "toolu_2", "name": "list", "input": {}},
    ]);
    assert_eq!(server.request(&exchange.history()).await["messages"][1]["content"], blocks);

    // OpenAI refuses reasoning without its own encrypted content, even under the same provider and model.
    server.caller.endpoint.wire_api = Responses;
    assert!(!server.request(&exchange.history()).await.to_string().contains("\"reasoning\""));
}

#[tokio::test]
async fn openai_gets_reasoning_only_with_its_encrypted_content_and_never_by_id() {
    let server = Server::new(Responses, Dialect::OpenAi, "gpt-5.5").await;
    let output = json!([
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "sealed"},
    ]);
    let events = [json!({"type": "response.completed", "response": {"output": output}})];
    let request = server.request(&server.stream(&[user("hi")], &events).await.history()).await;
    let input = request["input"].as_array().unwrap();
    assert_eq!(input[1..], [json!({"type": "reasoning", "summary": [], "encrypted_content": "sealed"})]);
}

#[tokio::test]
async fn an_effort_is_worded_for_each_model() {
    for (api, dialect, model, place, expected) in [
        (Messages, Dialect::Anthropic, "claude-opus-5-6", "/output_config/effort", json!("xhigh")),
        (Messages, Dialect::Anthropic, "claude-sonnet-4-6", "/output_config/effort", json!("high")),
        (Messages, Dialect::Anthropic, "claude-haiku-4-5", "/thinking/budget_tokens", json!(24_000)),
        (Chat, Dialect::OpenRouter, "openai/gpt-5.5", "/reasoning/effort", json!("xhigh")),
        (Chat, Dialect::Mistral, "mistral-medium-latest", "/reasoning_effort", json!("high")),
        (Chat, Dialect::Gemini, "gemini-pro-latest", "/reasoning_effort", json!("high")),
    ] {
        let mut server = Server::new(api, dialect, model).await;
        server.caller.settings.effort = Some("xhigh".into());
        assert_eq!(server.request(&[user("hi")]).await.pointer(place), Some(&expected), "{model}");
    }
}

/// Ollama, Mistral.
#[tokio::test]
async fn a_refused_effort_is_no_longer_sent_to_that_model() {
    for (status, error) in [
        ("400 No", r#"{"error":{"message":"llama3 does not support thinking"}}"#),
        ("422 No", r#"{"message":{"detail":[{"loc":["body","reasoning_effort"]}]}}"#),
    ] {
        let mut server = Server::new(Chat, Dialect::Plain, "llama3").await;
        server.caller.settings.effort = Some("medium".into());
        assert!(server.answer(&[user("hi")], status, error).await.events.unwrap_err().retryable);
        let again = server.answer(&[user("hi")], status, error).await;
        assert_eq!((again.request.get("reasoning_effort"), again.events.unwrap_err().retryable), (None, false));
        server.caller.settings.model = "qwen3".into();
        assert_eq!(server.request(&[user("hi")]).await["reasoning_effort"], "medium");
    }
}

#[tokio::test]
async fn refused_thinking_is_left_out_and_later_thinking_is_not() {
    let server = Server::new(Messages, Dialect::Anthropic, "claude-sonnet-5-6").await;
    let call = json!({"type": "tool_use", "id": "a", "name": "run"});
    let events = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "c2ln"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "content_block_start", "index": 1, "content_block": call}),
        json!({"type": "content_block_stop", "index": 1}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ];
    let mut history = server.stream(&[user("hi")], &events).await.history();
    let error = "messages.1.content.0: Invalid `signature` in `thinking` block";
    assert!(server.answer(&history, "400 No", error).await.events.unwrap_err().retryable);
    history.extend(server.stream(&history, &events).await.history().split_off(1));
    let messages = server.request(&history).await["messages"].take();
    assert_eq!(column(&messages[1]["content"], "type"), json!(["tool_use"]));
    assert_eq!(column(&messages[3]["content"], "type"), json!(["thinking", "tool_use"]));
}
