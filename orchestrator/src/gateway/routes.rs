//! What is served where.

use std::{fmt::Display, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware::{from_fn, from_fn_with_state},
    routing::{get, post},
};
use rookery_client::{Client, ClientError};
use rookery_protocol::rpc::MAX_LINE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Gateway, events, guard, metrics, page, sign_in, websocket};

pub type Refusal = (StatusCode, String);

pub fn router(gateway: &Arc<Gateway>) -> Router {
    Router::new()
        .route("/", get(websocket::upgrade))
        .route("/rpc", get(websocket::upgrade).post(call))
        .route("/events", get(events::open))
        .route("/messages/{stream}", post(events::post))
        .route("/metrics", get(metrics::report))
        .route_layer(from_fn_with_state(gateway.clone(), guard::check_token))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/sign-in", get(sign_in::challenge).post(sign_in::redeem))
        .layer(from_fn(page::serve))
        .layer(from_fn_with_state(gateway.clone(), guard::check_site))
        .layer(DefaultBodyLimit::max(MAX_LINE_BYTES))
        .with_state(gateway.clone())
}

pub fn unavailable(cause: impl Display) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n"))
}

async fn readiness(State(gateway): State<Arc<Gateway>>) -> Result<&'static str, Refusal> {
    gateway.link.keeper().map(|_| "ok\n").ok_or_else(|| unavailable("the host is not running"))
}

/// One request on a connection of its own, for scripts.
async fn call(State(gateway): State<Arc<Gateway>>, body: Bytes) -> Result<(StatusCode, Json<Value>), Refusal> {
    #[derive(Deserialize)]
    struct Request {
        #[serde(default)]
        id: Value,
        method: String,
        params: Option<Value>,
    }
    let Request { id, method, params } = serde_json::from_slice(&body)
        .map_err(|cause| (StatusCode::BAD_REQUEST, format!("the body is not a request: {cause}\n")))?;
    let (from_host, to_host) = tokio::io::split(gateway.link.connect().await.map_err(unavailable)?);
    let client = Client::new(from_host, to_host);
    client.initialize("rookery_http").await.map_err(unavailable)?;
    match client.request_raw(&method, params.unwrap_or_else(|| json!({}))).await {
        Ok(result) => Ok((StatusCode::OK, Json(json!({"id": id, "result": result})))),
        Err(ClientError::Refused(error)) => {
            Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"id": id, "error": error}))))
        }
        Err(cause) => Err(unavailable(cause)),
    }
}
