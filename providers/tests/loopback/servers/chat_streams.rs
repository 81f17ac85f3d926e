//! The ways in which servers word a Chat Completions stream.

use rookery_domain::ErrorKind;

use super::*;

const TWO_CALLS: [&str; 2] = [r#"run {"n":1}"#, r#"run {"n":2}"#];

#[tokio::test]
async fn interleaved_calls_go_by_their_index() {
    let exchange = chat(&[
        piece(Some(0), Some("a"), Some("run"), ""),
        piece(Some(1), Some("b"), Some("run"), r#"{"n""#),
        piece(Some(0), None, None, r#"{"n":1}"#),
        piece(Some(1), None, None, ":2}"),
    ])
    .await;
    assert_eq!(exchange.said(), TWO_CALLS);
}

/// Gemini, Ollama, LiteLLM.
#[tokio::test]
async fn calls_without_an_index_of_their_own_or_an_id_stay_apart() {
    for (index, ids) in [(None, ["a", "b"]), (Some(0), ["a", "b"]), (Some(0), ["", ""]), (None, ["", ""])] {
        let first = piece(index, Some(ids[0]), Some("run"), r#"{"n":1}"#);
        let exchange =
            chat(&[first, piece(index, Some(ids[1]), Some("run"), r#"{"n":"#), piece(index, None, None, "2}")]).await;
        assert_eq!(exchange.said(), TWO_CALLS, "{index:?} {ids:?}");
    }
}

/// DeepSeek, GLM, DashScope.
#[tokio::test]
async fn a_continuation_may_blank_or_repeat_the_id_and_the_name() {
    for (id, name, last) in [("", "", ""), ("a", "run", ""), ("fresh", "", ""), ("a", "run", r#"{"n":1}"#)] {
        let more = |arguments| piece(Some(0), Some(id), Some(name), arguments);
        let exchange = chat(&[piece(Some(0), Some("a"), Some("run"), "{"), more(r#""n":1}"#), more(last)]).await;
        assert_eq!(exchange.said(), TWO_CALLS[..1], "{id} {name}");
        assert!(matches!(exchange.outputs().next(), Some(Output::Call(call)) if call.call_id == "a"));
    }
}

/// Gemini, Ollama.
#[tokio::test]
async fn a_finish_reason_of_stop_in_every_chunk_ends_nothing() {
    let mut chunks = [text("Let me "), text("see."), piece(Some(0), Some("a"), Some("run"), "{}")];
    chunks.iter_mut().for_each(|chunk| chunk["choices"][0]["finish_reason"] = json!("stop"));
    assert_eq!(chat(&chunks).await.said(), ["say Let me see.", "run {}"]);
}

/// llama.cpp, LM Studio.
#[tokio::test]
async fn arguments_may_be_an_object_and_a_list_of_calls_empty() {
    assert_eq!(chat(&[piece(Some(0), Some("a"), Some("run"), json!({"n": 1}))]).await.said(), TWO_CALLS[..1]);
    assert_eq!(chat(&[delta(json!({"content": "hi", "tool_calls": []})), finish("stop")]).await.said(), ["say hi"]);
}

#[tokio::test]
async fn a_patch_is_offered_and_called_as_a_function() {
    let server = Server::new(Chat, Dialect::OpenAi, "gpt-5.5").await;
    let chunks = [piece(Some(0), Some("a"), Some("apply_patch"), r#"{"input":"*** Begin\nPatch"}"#)];
    let exchange = server.stream(&[tool("apply_patch", None), user("hi")], &chunks).await;
    assert_eq!(exchange.request["tools"][0]["function"]["parameters"]["required"], json!(["input"]));
    assert_eq!(exchange.said(), ["apply_patch *** Begin\nPatch"]);
}

/// OpenRouter, Azure, Alibaba.
#[tokio::test]
async fn comments_ids_and_chunks_without_a_delta_are_skipped() {
    let filters = json!({"choices": [], "prompt_filter_results": []});
    let annotation = json!({"choices": [{"index": 0, "content_filter_results": {}}]});
    let (hi, end) = (text("hi"), finish("stop"));
    let body = format!(
        ": PROCESSING\n\ndata: {filters}\n\nid:1\nevent:result\ndata:{hi}\n\ndata: {annotation}\n\ndata: {end}"
    );
    let server = Server::new(Chat, Dialect::Plain, "model").await;
    assert_eq!(server.answer(&[user("hi")], "200 OK", &body).await.said(), ["say hi"]);

    let cut = server.answer(&[user("hi")], "200 OK", &format!("data: {hi}\n\n")).await;
    assert_eq!(cut.events.unwrap_err().error.kind, ErrorKind::StreamCut);
}

/// llama.cpp, Ollama; the cost is OpenRouter's, and the total that exceeds its parts Gemini's.
#[tokio::test]
async fn usage_is_asked_for_and_follows_the_finish() {
    let usage = json!({
        "prompt_tokens": 90, "completion_tokens": 7, "total_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 64, "cache_write_tokens": 20}, "cost": 0.00125,
    });
    let exchange = chat(&[text("hi"), finish("stop"), json!({"choices": [], "usage": usage})]).await;
    assert_eq!(exchange.request["stream_options"], json!({"include_usage": true}));
    assert_eq!(
        exchange.usage(),
        Usage { input: 90, cached: 64, written: 20, output: 10, reasoning: 3, cost: 1_250_000 }
    );
}

/// llama.cpp, LM Studio, Ollama.
#[tokio::test]
async fn a_local_responses_server_gets_functions_and_may_skip_an_items_start() {
    let server = Server::new(WireApi::Responses, Dialect::LlamaCpp, "gpt-5.5").await;
    let result = Entry::Result { call_id: "a".into(), format: CallFormat::Freeform, output: "ok".into() };
    let history = [tool("apply_patch", None), user("hi"), call("a", "apply_patch", CallFormat::Freeform, "x"), result];
    let events = [json!({"type": "response.output_text.delta", "delta": "hi"}), json!({"type": "response.completed"})];
    let exchange = server.stream(&history, &events).await;
    assert_eq!(column(&exchange.request["tools"], "type"), json!(["function"]));
    assert_eq!(column(&exchange.request["input"], "type"), json!(["message", "function_call", "function_call_output"]));
    assert_eq!(exchange.request["input"][2]["output"], "ok");
    assert_eq!(exchange.said(), ["say hi"]);
}

/// Gemini, llama-stack.
#[tokio::test]
async fn an_empty_object_gives_way_to_the_arguments_that_follow() {
    for (id, name) in [(None, None), (Some("a"), Some("run"))] {
        let first = piece(Some(0), Some("a"), Some("run"), "{}");
        assert_eq!(chat(&[first, piece(Some(0), id, name, r#"{"n":1}"#)]).await.said(), TWO_CALLS[..1]);
    }
}
