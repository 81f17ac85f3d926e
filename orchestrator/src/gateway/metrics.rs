//! `server/status` in Prometheus's text format.

use std::{fmt::Write, sync::Arc};

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use rookery_protocol::{ServerStatusParams, ServerStatusResponse, ThreadHealth, ThreadNode};

use super::{
    Gateway,
    routes::{Refusal, unavailable},
};

pub async fn report(State(gateway): State<Arc<Gateway>>) -> Result<impl IntoResponse, Refusal> {
    let keeper = gateway.link.keeper().ok_or_else(|| unavailable("the host is not running"))?;
    let status = keeper.request(ServerStatusParams {}).await.map_err(unavailable)?;
    let ServerStatusResponse { totals, threads, store, scheduler, connections, .. } = &status;
    let over_threads = |count: fn(&ThreadNode) -> usize| threads.iter().map(count).sum::<usize>() as u64;
    let families = [
        ("uptime_seconds", "Since the host started.", status.uptime_ms / 1000),
        ("clients", "Connections to the host.", connections.len() as u64),
        ("unread_bytes", "What clients have not read yet.", connections.iter().map(|it| it.queued_bytes as u64).sum()),
        ("free_places", "Network connections left.", gateway.places.available_permits() as u64),
        ("loaded_threads", "Threads in memory.", threads.len() as u64),
        (
            "quarantined_threads",
            "Threads that kept failing.",
            over_threads(|it| (it.health == ThreadHealth::Quarantined).into()),
        ),
        ("running_turns", "Turns at work.", scheduler.running_turns as u64),
        ("pending_approvals", "Requests that wait for a client.", over_threads(|it| it.pending_approvals)),
        (
            "streaming_model_calls",
            "Model calls in flight.",
            scheduler.providers.iter().map(|it| it.streaming as u64).sum(),
        ),
        (
            "waiting_model_calls",
            "Model calls held by a rate limit.",
            scheduler.providers.iter().map(|it| it.waiting as u64).sum(),
        ),
        ("store_bytes", "The store's size on disk.", store.disk_bytes),
        ("store_failing", "1 while nothing can be written.", store.failure.is_some().into()),
        ("store_commits_total", "Commits.", store.commits),
        ("store_syncs_total", "Syncs to disk.", store.syncs),
        ("thread_restarts_total", "Restarts of threads.", status.restarts),
        ("completed_turns_total", "Turns that completed.", totals.completed_turns),
        ("interrupted_turns_total", "Turns that were interrupted.", totals.interrupted_turns),
        ("failed_turns_total", "Turns that failed.", totals.failed_turns),
        ("model_calls_total", "Model calls that finished.", totals.model_calls),
        ("failed_model_calls_total", "Model calls that failed.", totals.failed_model_calls),
        ("tool_calls_total", "Tool calls that started.", totals.tool_calls),
        ("input_tokens_total", "Tokens sent to models.", totals.input_tokens),
        ("output_tokens_total", "Tokens that models wrote.", totals.output_tokens),
    ];
    let mut text = String::new();
    for (name, help, value) in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP rookery_{name} {help}\n# TYPE rookery_{name} {kind}\nrookery_{name} {value}");
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
