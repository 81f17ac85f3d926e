//! The provider's own web search.

use rookery_domain::WebSearch;

use super::*;

async fn searching(api: WireApi, dialect: Dialect, model: &str, search: WebSearch) -> Server {
    let mut server = Server::new(api, dialect, model).await;
    server.caller.endpoint.web_search = search;
    server
}

fn equipped(history: Vec<Entry>) -> Vec<Entry> {
    let tool = ToolSpec { name: "run".into(), description: String::new(), parameters: Some(Json::from(&json!({}))) };
    [Entry::Tools([tool].into())].into_iter().chain(history).collect()
}

#[tokio::test]
async fn openais_search_goes_back_only_to_the_model_that_made_it() {
    let mut server = searching(WireApi::Responses, Dialect::OpenAi, "gpt-5.5", WebSearch::Cached).await;
    let action = json!({"type": "search", "query": "rooks"});
    let search = json!({"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action});
    let events = [
        json!({"type": "response.output_item.added", "item": {"type": "web_search_call", "id": "ws_1"}}),
        json!({"type": "response.output_item.done", "item": search}),
        json!({"type": "response.completed", "response": {"output": [search, {"type": "message", "content": "birds"}]}}),
    ];
    let first = server.stream(&equipped(vec![user("hi")]), &events).await;
    assert_eq!(first.request["tools"][1], json!({"type": "web_search", "external_web_access": false}));
    assert_eq!(first.said(), ["search rooks", "say birds"]);

    let history = equipped(first.history());
    let replayed = json!({"type": "web_search_call", "status": "completed", "action": action});
    assert_eq!(server.request(&history).await["input"][1], replayed);
    server.caller.settings.model = "gpt-5.4".into();
    assert_eq!(server.request(&history).await["input"][1]["role"], "assistant");
}

#[tokio::test]
async fn a_model_that_refuses_search_is_asked_again_without_it() {
    let server = searching(WireApi::Responses, Dialect::OpenAi, "gpt-4.1-nano", WebSearch::Cached).await;
    let history = equipped(vec![user("hi")]);
    let refusal = json!({"error": {"message": "Tool 'web_search' is not supported with this model."}}).to_string();
    assert!(server.answer(&history, "400 Bad Request", &refusal).await.events.unwrap_err().retryable);
    let again = server.answer(&history, "400 Bad Request", &refusal).await;
    assert_eq!(again.request["tools"].as_array().unwrap().len(), 1);
    assert!(!again.events.unwrap_err().retryable);
}

#[tokio::test]
async fn anthropics_search_goes_back_with_its_results_and_cited_text_is_one_message() {
    let server = searching(WireApi::Messages, Dialect::Anthropic, "claude-sonnet-4-6", WebSearch::Live).await;
    let results = json!([{"type": "web_search_result", "url": "https://example.com", "encrypted_content": "e"}]);
    let asked = |id: &str| json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}});
    let said = |text: &str| (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}));
    let blocks = [
        said("Looking."),
        (asked("s1"), json!({"type": "input_json_delta", "partial_json": r#"{"query":"rooks"}"#})),
        (json!({"type": "web_search_tool_result", "tool_use_id": "s1", "content": results}), json!({})),
        said("Rooks are "),
        said("birds."),
        (asked("unanswered"), json!({})),
    ];
    let events = blocks.into_iter().enumerate().flat_map(|(index, (block, delta))| {
        [
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]
    });
    let events: Vec<_> = events.chain([json!({"type": "message_stop"})]).collect();
    let first = server.stream(&equipped(vec![user("hi")]), &events).await;
    assert_eq!(first.request["tools"][1], json!({"type": "web_search_20250305", "name": "web_search"}));
    assert_eq!(first.said(), ["say Looking.", "search rooks", "say Rooks are birds."]);

    let sent = server.request(&equipped(first.history())).await["messages"][1]["content"].take();
    assert_eq!(
        sent[1],
        json!({"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "rooks"}})
    );
    assert_eq!(sent[2], json!({"type": "web_search_tool_result", "tool_use_id": "s1", "content": results}));
}

#[test]
fn only_an_index_is_searched_unasked() {
    use WebSearch::*;
    for (wanted, api, dialect, offered) in [
        (None, WireApi::Responses, Dialect::OpenAi, Cached),
        (None, WireApi::Responses, Dialect::Plain, Off),
        (Some(Cached), WireApi::Messages, Dialect::Anthropic, Off),
        (Some(Live), WireApi::Messages, Dialect::Anthropic, Live),
        (Some(Live), Chat, Dialect::OpenAi, Off),
        (Some(Off), WireApi::Responses, Dialect::OpenAi, Off),
    ] {
        assert_eq!(WebSearch::offered(wanted, api, dialect), offered);
    }
}
