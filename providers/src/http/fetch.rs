//! A request whose answer is read whole.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use rookery_domain::{ErrorKind, Network, Secret};
use tokio::time::timeout;

use super::{Pools, request, root_cause, send};
use crate::{Failure, Providers, limits};

pub struct Fetch<'a> {
    pub url: &'a str,
    pub network: &'a Network,
    pub headers: &'a [(String, Secret)],
    /// Makes it a POST, of JSON unless a `content-type` header says otherwise.
    pub body: Option<Vec<u8>>,
    /// For the answer's head, and again for its body.
    pub patience: Duration,
}

pub struct Fetched {
    pub status: hyper::StatusCode,
    pub body: bytes::Bytes,
}

impl Providers {
    /// Any status is an answer, and no redirect is followed. A failure names the URL's origin, and no more of it.
    pub async fn fetch(&self, fetch: Fetch<'_>) -> Result<Fetched, Failure> {
        self.pools.fetch(fetch).await
    }
}

impl Pools {
    pub async fn fetch(&self, fetch: Fetch<'_>) -> Result<Fetched, Failure> {
        let url = request::parse(fetch.url)?;
        let body = fetch.body.map(|body| vec![body.into()]);
        let request = request::request(&url, body, "application/json", fetch.headers)?;
        let response = send(self, fetch.network, &url, request, fetch.patience).await?;
        let status = response.status();
        let body = Limited::new(response.into_body(), limits::ANSWER_BYTES).collect();
        let cause = match timeout(fetch.patience, body).await {
            Ok(Ok(body)) => return Ok(Fetched { status, body: body.to_bytes() }),
            Ok(Err(error)) => root_cause(&*error).to_string(),
            Err(_) => format!("it took over {:?}", fetch.patience),
        };
        let message = format!("the answer from {} broke off: {cause}", url.origin().ascii_serialization());
        Err(Failure::transient(ErrorKind::ConnectionFailed, message))
    }
}
