//! A server that is reached by streamable HTTP.

use std::sync::Arc;

use reqwest::{
    Client, NoProxy, Proxy, Url,
    header::{HeaderName, HeaderValue},
    redirect,
};
use rmcp::transport::{
    AuthClient, StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
};
use rookery_domain::{
    Secret,
    mcp::{Link, Remote},
};

use super::{Connection, Failure, Logins, MAX_MESSAGE_BYTES, failure::causes};

const MAX_REDIRECTS: usize = 5;
const MAX_REQUESTS_AT_ONCE: usize = 256;

/// A connection's certificates and proxies, as the providers read them.
pub struct Route {
    pub tls: rustls::ClientConfig,
    pub http_proxy: Option<Url>,
    pub https_proxy: Option<Url>,
}

pub async fn connect(link: &Arc<Link>, remote: &Remote, route: Route, logins: &Logins) -> Result<Connection, Failure> {
    if let Some(variable) = &remote.unset_variable {
        return Err(Failure::new(link, format!("takes its token from the variable {variable}, which is not set")));
    }
    let client = client(link, remote, route)?;
    let header = |(name, value): (&String, &Secret)| {
        let (Ok(parsed), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.expose())) else {
            return Err(Failure::new(link, format!("has a character that HTTP forbids in its header {name:?}")));
        };
        value.set_sensitive(true);
        Ok((parsed, value))
    };
    let config = StreamableHttpClientTransportConfig::with_uri(remote.url.expose())
        .custom_headers(remote.headers.iter().map(header).collect::<Result<_, _>>()?)
        .max_concurrent_requests(MAX_REQUESTS_AT_ONCE)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    match logins.resume(link, remote, &client).await? {
        Some(login) => {
            let client = AuthClient::new(client, login);
            Connection::open(link, || StreamableHttpClientTransport::with_client(client, config)).await
        }
        None => Connection::open(link, || StreamableHttpClientTransport::with_client(client, config)).await,
    }
}

pub fn client(link: &Link, remote: &Remote, route: Route) -> Result<Client, Failure> {
    // Another origin must not get the headers.
    let redirects = redirect::Policy::custom(|next| match next.previous() {
        [first, rest @ ..] if first.origin() == next.url().origin() && rest.len() < MAX_REDIRECTS => next.follow(),
        _ => next.stop(),
    });
    let build = || {
        let mut builder = Client::builder().no_proxy().tls_backend_preconfigured(route.tls).redirect(redirects);
        for proxy in route.http_proxy.map(Proxy::http).into_iter().chain(route.https_proxy.map(Proxy::https)) {
            builder = builder.proxy(proxy?.no_proxy(remote.network.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        builder.user_agent(concat!("rookery/", env!("CARGO_PKG_VERSION"))).build()
    };
    build().map_err(|error| Failure::new(link, format!("cannot be reached: {}", causes(&error))))
}
