//! How each provider says that the prompt is too long, the money is spent, or calls come too fast.

use std::time::Duration;

use rookery_domain::ErrorKind::{self, *};

use super::*;

#[tokio::test]
async fn each_providers_refusal_has_its_class() {
    let says = |message: &str| json!({"error": {"message": message}});
    let typed = |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let gemini = |quota: &str| {
        let message =
            "You exceeded your current quota, please check your plan and billing details. Please retry in 7s.";
        json!([{"error": {"code": 429, "message": message, "details": [{"violations": [{"quotaId": quota}]}]}}])
    };
    let upstream = json!({"raw": typed("invalid_request_error", "prompt is too long").to_string()});
    let server = Server::new(Chat, Dialect::Plain, "model").await;
    let rows: [(u16, Value, ErrorKind); 15] = [
        (400, typed("invalid_request_error", "prompt is too long: 210000 tokens > 200000"), ContextWindowExceeded),
        (400, typed("invalid_request_error", "Your credit balance is too low"), QuotaExhausted),
        (400, typed("invalid_request_error", "You have reached your specified API usage limits."), QuotaExhausted),
        (429, typed("rate_limit_error", "This request would exceed your rate limit"), RateLimited),
        (529, typed("overloaded_error", "Overloaded"), Overloaded),
        (400, says("The input token count (9) exceeds the maximum number of tokens allowed"), ContextWindowExceeded),
        (400, says("API key not valid. Please pass a valid API key."), Unauthorized),
        (429, gemini("GenerateRequestsPerMinutePerProjectPerModel"), RateLimited),
        (429, gemini("GenerateRequestsPerDayPerProjectPerModel"), QuotaExhausted),
        (429, says("Rate limit exceeded: free-models-per-day"), QuotaExhausted),
        (429, says("Rate limit reached for gpt-5.5 on tokens per day (TPD): Limit 900000"), QuotaExhausted),
        (429, says("Request too large for gpt-5.5 on tokens per min (TPM)"), ContextWindowExceeded),
        (400, json!({"error": {"message": "Provider returned error", "metadata": upstream}}), ContextWindowExceeded),
        (402, says("Insufficient Balance"), QuotaExhausted),
        (400, typed("exceed_context_size_error", "request exceeds the available context size"), ContextWindowExceeded),
    ];
    for (status, body, kind) in rows {
        let failure =
            server.answer(&[user("hi")], &format!("{status} No"), &body.to_string()).await.events.unwrap_err();
        assert_eq!(failure.error.kind, kind, "{body}");
        assert_eq!(failure.retry_after, body.is_array().then_some(Duration::from_secs(7)));
    }
}

/// OpenRouter, Azure, Alibaba, Anthropic.
#[tokio::test]
async fn an_error_inside_a_stream_fails_the_call() {
    for (chunk, kind) in [
        (json!({"error": {"code": 429, "message": "slow"}, "choices": [{"finish_reason": "error"}]}), RateLimited),
        (json!({"choices": [{"error": {"code": 502, "message": "upstream"}}]}), ServerError),
        (json!({"code": "InvalidParameter", "message": "Range of input length should be"}), ContextWindowExceeded),
        (finish("content_filter"), BadRequest),
        (finish("content_filter: RECITATION"), BadRequest),
        (finish("network_error"), StreamCut),
        (finish("length"), Other),
        (finish("insufficient_system_resource"), StreamCut),
    ] {
        assert_eq!(chat(&[text("hi"), chunk]).await.events.unwrap_err().error.kind, kind);
    }
    let server = Server::new(WireApi::Messages, Dialect::Anthropic, "model").await;
    let stop = |reason| json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    for (event, kind) in [
        (json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}), Overloaded),
        (stop("model_context_window_exceeded"), ContextWindowExceeded),
        (stop("refusal"), BadRequest),
        (json!({"type": "ping"}), StreamCut),
    ] {
        assert_eq!(server.stream(&[user("hi")], &[event]).await.events.unwrap_err().error.kind, kind);
    }
}

#[tokio::test]
async fn ollamas_silent_truncation_is_an_overflow() {
    let mut server = Server::new(Chat, Dialect::Ollama, "qwen3").await;
    let history = [user(&"some words ".repeat(3000))];
    let read =
        |tokens| [text("hi"), json!({"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}})];
    assert_eq!(server.stream(&history, &read(6020)).await.said(), ["say hi"]);
    let cut = server.stream(&history, &read(2050)).await.events.unwrap_err();
    assert!(cut.error.kind == ContextWindowExceeded && cut.error.message.contains("2050 tokens"), "{cut}");

    server.caller.settings.context_window = Some(4096);
    let unsent = server.caller.events(&history).await.unwrap_err();
    assert!(unsent.error.kind == ContextWindowExceeded && unsent.error.message.contains("4096 tokens"), "{unsent}");
}
