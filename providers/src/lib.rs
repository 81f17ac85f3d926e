//! Model APIs behind one streaming trait.
//!
//! This crate makes one attempt at a call, and says whether another is worth it. It takes addresses, keys, proxies and
//! certificates from the call's [`Endpoint`].

mod allowance;
mod auth;
mod chat;
mod discovery;
mod failure;
mod form;
mod http;
mod items;
mod json;
mod limits;
mod messages;
mod models;
#[cfg(any(test, feature = "fuzzing"))]
pub mod playback;
mod portable;
mod proposal;
mod redact;
mod refusal;
mod responses;
mod sse;
mod stream;
mod throttle;
mod tools;
mod transcript;
mod usage;
mod window;
mod wire;

use std::sync::Arc;

pub use allowance::{Allowance, PlanWindow, Window};
pub use auth::{Callback, DeviceCode, SignIn, revoke};
pub use discovery::{Freshness, ListedModel, Listing};
pub use failure::Failure;
pub use form::Form;
pub use http::{Fetch, Fetched, way_out};
pub use models::{KnownModel, known_model, known_models};
use rookery_domain::{Endpoint, Json, Settings, ThreadId, WebSearch};
pub use stream::{ModelStream, StreamEvent};
pub use transcript::Transcript;

use crate::{items::Items, refusal::Refusal, stream::Reader, window::Fit};

/// One request to a model.
pub struct Call<'a> {
    pub endpoint: &'a Endpoint,
    pub settings: &'a Settings,
    /// In the [form](Providers::form) for this endpoint and these settings.
    pub transcript: Transcript,
    /// The JSON Schema that the final message must follow.
    pub output_schema: Option<&'a Json>,
    /// Calls with the same key are routed to the same prompt cache.
    pub cache_key: ThreadId,
    /// Is given what the response's headers say of rate limits, whether the call is accepted or not.
    pub heard: &'a (dyn Fn(Allowance) + Sync),
}

/// The way to every model. It owns the HTTP connections.
#[derive(Default)]
pub struct Providers {
    pools: Arc<http::Pools>,
    discovery: discovery::Cache,
    renewal: auth::Renewal,
    throttle: Arc<throttle::Throttle>,
}

impl Providers {
    /// How a history must be encoded for this model.
    pub fn form(&self, endpoint: &Endpoint, settings: &Settings) -> Form {
        let omissions = self.discovery.refused(endpoint, &settings.model).history;
        let web_search = if omissions.web_search { WebSearch::Off } else { endpoint.web_search };
        Form { omissions, web_search, ..Form::new(endpoint.wire_api, endpoint.dialect, settings.origin()) }
    }

    /// Keeps none of the present connections for later calls. No call is cut off.
    pub fn close_connections(&self) {
        self.pools.close_connections();
    }

    /// Sends the call, and returns once the provider has accepted it. The body is not kept once sent.
    pub async fn stream(&self, call: Call<'_>) -> Result<ModelStream, Failure> {
        let (endpoint, model, sent) = (call.endpoint, &call.settings.model, call.transcript.dispensable());
        let searches = call.transcript.form().web_search != WebSearch::Off;
        let is_refused = |effort: &&str| self.discovery.refused(endpoint, model).efforts.contains(*effort);
        let without_effort = (call.settings.effort.as_deref().filter(is_refused))
            .map(|_| Box::new(Settings { effort: None, ..call.settings.clone() }));
        let settings = without_effort.as_deref().unwrap_or(call.settings);
        // Boxed, so that the caller's future does not keep this one's size for as long as the response streams.
        let failure = match Box::pin(self.send(Call { settings, ..call })).await {
            Ok(stream) => {
                self.learn_window(endpoint, model);
                return Ok(if settings.mode.plans { stream.with_plans() } else { stream });
            }
            Err(failure) => failure,
        };
        let Some(refusal) = Refusal::of(&failure, &sent, settings.effort.as_deref(), searches) else {
            return Err(failure);
        };
        self.discovery.note_refusal(endpoint, model, &refusal);
        Err(refusal.explain(failure))
    }

    async fn send(&self, call: Call<'_>) -> Result<ModelStream, Failure> {
        let Call { endpoint, settings, ref transcript, heard, .. } = call;
        let window = self.context_window(endpoint, &settings.model).or(settings.context_window);
        let fit = Fit::new(endpoint.dialect, window, transcript.text_bytes());
        if let Err(overflow) = fit.check_prompt() {
            // The user may have given the server a larger window since.
            self.learn_window(endpoint, &settings.model);
            return Err(overflow.published(endpoint));
        }
        let wire = wire::of(endpoint.wire_api);
        let body = wire.body(&call, window);
        let reader = Reader::new(wire.decoder(transcript.form()), Items::new(transcript.specs().clone(), fit));
        drop(call);
        if let Some(login) = &endpoint.login {
            let body = &body;
            let post = |to| async move { http::post(&self.pools, &to, wire.path(), body.clone(), heard).await };
            let (response, endpoint) = Box::pin(self.with_login(endpoint, login, post)).await?;
            return Ok(ModelStream::new(response, reader, &endpoint, self.throttle.clone()));
        }
        let response = http::post(&self.pools, endpoint, wire.path(), body, heard).await;
        Ok(ModelStream::new(
            response.map_err(|failure| failure.published(endpoint))?,
            reader,
            endpoint,
            self.throttle.clone(),
        ))
    }
}
