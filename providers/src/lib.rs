//! Model APIs behind one streaming trait.
//!
//! This crate makes one attempt at a call, and says whether another is worth it. It takes addresses, keys, proxies and
//! certificates from the call's [`Endpoint`].

mod allowance;
mod auth;
mod failure;
mod http;
mod items;
mod limits;
mod models;
mod redact;
mod responses;
mod sse;
mod stream;
mod transcript;
mod wire;

pub use allowance::{Allowance, PlanWindow, Window};
pub use auth::{DeviceCode, SignIn, revoke};
pub use failure::Failure;
pub use http::{Fetch, Fetched};
pub use models::{KnownModel, known_models};
#[cfg(feature = "fuzzing")]
pub use responses::playback;
use rookery_domain::{Endpoint, Json, Settings, ThreadId};
pub use stream::{ModelStream, StreamEvent};
pub use transcript::Transcript;

/// One request to a model.
pub struct Call<'a> {
    pub endpoint: &'a Endpoint,
    pub settings: &'a Settings,
    /// Made for the endpoint's API and the settings' origin.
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
    pools: http::Pools,
    renewal: auth::Renewal,
}

impl Providers {
    /// Sends the call, and returns once the provider has accepted it. The body is not kept once sent.
    pub async fn stream(&self, call: Call<'_>) -> Result<ModelStream, Failure> {
        let (endpoint, heard) = (call.endpoint, call.heard);
        let wire = wire::of(endpoint.wire_api);
        let (body, decoder) = (wire.body(&call), wire.decoder(&call));
        drop(call);
        if let Some(login) = &endpoint.login {
            let body = &body;
            let post = |to| async move { http::post(&self.pools, &to, wire.path(), body.clone(), heard).await };
            let (response, endpoint) = Box::pin(self.with_login(endpoint, login, post)).await?;
            return Ok(ModelStream::new(response, decoder, &endpoint));
        }
        // Boxed, so that the caller's future does not keep this one's size for as long as the response streams.
        match Box::pin(http::post(&self.pools, endpoint, wire.path(), body, heard)).await {
            Ok(response) => Ok(ModelStream::new(response, decoder, endpoint)),
            Err(failure) => Err(failure.published(endpoint)),
        }
    }
}
