//! Each provider's list of models, and the cache before it.

use std::time::Duration;

use rookery_domain::ErrorKind;
use rookery_providers::Freshness;
use rookery_scripted::ScriptedModel;

use super::*;

#[tokio::test]
async fn each_provider_tells_the_window_in_its_own_place() {
    let plain = json!({"id": "m"});
    for (dialect, entry, page, beside) in [
        (Dialect::Anthropic, json!({"id": "m", "max_input_tokens": 4096}), "", json!({})),
        (Dialect::OpenRouter, json!({"id": "m", "context_length": 4096}), "/v1/key", json!({})),
        (Dialect::Vllm, json!({"id": "m", "max_model_len": 4096}), "", json!({})),
        (
            Dialect::Ollama,
            json!({"id": "m:latest"}),
            "/api/ps",
            json!({"models": [{"name": "m:latest", "context_length": 4096}]}),
        ),
        (Dialect::LmStudio, plain, "/api/v0/models", json!({"data": [{"id": "m", "loaded_context_length": 4096}]})),
        (
            Dialect::LlamaCpp,
            json!({"id": "any.gguf"}),
            "/props",
            json!({"default_generation_settings": {"n_ctx": 4096}}),
        ),
    ] {
        let model = ScriptedModel::start().await.unwrap();
        model.publish("/v1/models", json!({"data": [{"id": "text-embedding-3"}, 5, entry]}));
        model.publish(page, beside);
        let Caller { providers, mut endpoint, .. } = Caller::new(model.base_url());
        endpoint.dialect = dialect;
        assert_eq!(providers.context_window(&endpoint, "m"), None);
        assert_eq!(providers.models(&endpoint, Freshness::Recent).await.unwrap().models.len(), 1);
        assert_eq!(providers.context_window(&endpoint, "m"), Some(4096), "{dialect:?}");
    }
}

#[tokio::test]
async fn one_question_serves_all_and_an_error_keeps_the_last_list() {
    let server = RawServer::start().await;
    let Caller { providers, endpoint, .. } = Caller::new(server.base_url());
    assert!(providers.models(&endpoint, Freshness::Any(Duration::ZERO)).await.is_none());
    let waiting = providers.models(&endpoint, Freshness::Recent);
    server.answer(&refusal("200 OK", r#"{"data":[{"id":"m"}]}"#)).await;
    assert_eq!(waiting.await.unwrap().models[0].id, "m");
    assert_eq!(providers.models(&endpoint, Freshness::Recent).await.unwrap().models.len(), 1);

    let again = providers.models(&endpoint, Freshness::New);
    server.answer(&refusal("401 No", r#"{"error":"bad key sk-test-key"}"#)).await;
    let listing = again.await.unwrap();
    let error = listing.failure.unwrap().error;
    assert_eq!((listing.models.len(), error.kind), (1, ErrorKind::Unauthorized));
    assert!(error.message.ends_with("bad key [redacted]"), "{}", error.message);
}
