//! Sends a request, and reads its response.
//!
//! Only HTTP/1.1 is spoken. With HTTP/2 the pool would put every call on one connection, where those beyond the
//! server's limit on streams would wait for whole responses to end.

mod dial;
mod download;
mod pools;
mod socket;
mod tls;
mod upload;

use std::{
    error::Error,
    io,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
pub use download::Download;
use hyper::{
    Method, Request, Response,
    body::Incoming,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use percent_encoding::percent_decode_str;
pub use pools::{Pools, proxy_url};
use rookery_domain::{Endpoint, ErrorKind};
use tokio::time::timeout;
use url::{Position, Url};

use crate::{Allowance, Failure, failure::wait_of, limits};

/// The status already says most, so an error's body is not waited for long.
const ERROR_BODY_PATIENCE: Duration = Duration::from_secs(5);

/// Returns the body of a successful response. Failures are not yet redacted.
pub async fn post(
    pools: &Pools,
    endpoint: &Endpoint,
    path: &str,
    body: Vec<Bytes>,
    heard: &(dyn Fn(Allowance) + Sync),
) -> Result<Download, Failure> {
    let url = url(endpoint, path)?;
    let (origin, request) = (url.origin(), request(endpoint, &url, body)?);
    let client = pools.client(&endpoint.network, &url).await?;
    let response = match timeout(endpoint.idle_timeout, client.send(request)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => return Err(unreachable(&origin.ascii_serialization(), &error)),
        Err(_) => {
            let message = format!("no answer from {} in {:?}", origin.ascii_serialization(), endpoint.idle_timeout);
            return Err(Failure::transient(ErrorKind::ConnectionFailed, message));
        }
    };
    Allowance::read(response.headers(), SystemTime::now()).into_iter().for_each(heard);
    if response.status().is_success() {
        Ok(Download::new(response.into_body(), endpoint.idle_timeout))
    } else {
        Err(refusal(&url, response, endpoint.idle_timeout.min(ERROR_BODY_PATIENCE)).await)
    }
}

/// The URL is not quoted: one that cannot be parsed may hold a password that cannot be found.
fn invalid(why: &dyn std::fmt::Display) -> Failure {
    Failure::fatal(ErrorKind::Other, format!("invalid base URL: {why}"))
}

fn url(endpoint: &Endpoint, path: &str) -> Result<Url, Failure> {
    let mut url = Url::parse(&endpoint.base_url).map_err(|error| invalid(&error))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid(&"it must start with http:// or https://"));
    }
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    if !endpoint.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&endpoint.query);
    }
    Ok(url)
}

fn request(endpoint: &Endpoint, url: &Url, body: Vec<Bytes>) -> Result<Request<upload::Upload>, Failure> {
    let without_login = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
    let request = Request::builder().method(Method::POST).uri(without_login).body(upload::Upload::new(body));
    let mut request = request.map_err(|error| invalid(&error))?;
    *request.headers_mut() = headers(endpoint, url)?;
    Ok(request)
}

fn basic_authorization(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (login != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)))))
}

fn headers(endpoint: &Endpoint, url: &Url) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(header::ACCEPT, HeaderValue::from_static("text/event-stream"));
    headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("rookery/", env!("CARGO_PKG_VERSION"))));
    let bearer = endpoint.key.as_ref().map(|key| format!("Bearer {}", key.expose().trim()));
    let authorization = bearer.or_else(|| basic_authorization(url));
    let configured = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.expose().trim()));
    for (name, value) in authorization.iter().map(|value| ("authorization", value.as_str())).chain(configured) {
        let (Ok(parsed), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let message = format!("the header {name:?} has a character that HTTP forbids, in its name or its value");
            return Err(Failure::fatal(ErrorKind::Other, message));
        };
        value.set_sensitive(true);
        headers.insert(parsed, value);
    }
    Ok(headers)
}

async fn refusal(url: &Url, mut response: Response<Incoming>, patience: Duration) -> Failure {
    let status = response.status();
    let location = response.headers().get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
    // Following one would mean keeping the body, and might hand headers and the query to another origin.
    if let Some(to) = location.filter(|_| status.is_redirection()) {
        let to = format!("{}{}", to.origin().ascii_serialization(), to.path());
        let message = format!("HTTP {status} to {to}; redirects are not followed, so change the provider's base URL");
        return Failure::fatal(ErrorKind::Other, message);
    }
    let mut body = Vec::new();
    let read = async {
        while body.len() < limits::ERROR_BYTES {
            let Some(chunk) = download::next_chunk(response.body_mut()).await.ok()? else { break };
            body.extend_from_slice(&chunk);
        }
        Some(())
    };
    // A body that broke off may end in half a secret, which redaction would not recognise.
    if timeout(patience, read).await != Ok(Some(())) {
        body.clear();
    }
    let failure = Failure::refused(status, &body);
    Failure { retry_after: retry_after(response.headers(), SystemTime::now()).or(failure.retry_after), ..failure }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name: &str| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
        Some(date.duration_since(now).unwrap_or_default().as_secs_f64())
    };
    let milliseconds = number("retry-after-ms").and_then(|milliseconds| wait_of(milliseconds / 1000.0));
    milliseconds.or_else(|| wait_of(number("retry-after").or_else(until_date)?))
}

fn unreachable(origin: &str, error: &(dyn Error + 'static)) -> Failure {
    let cause = root_cause(error);
    let message = format!("the request to {origin} failed: {cause}");
    match cause.downcast_ref::<rustls::Error>() {
        Some(rustls::Error::InvalidCertificate(_)) => Failure::fatal(
            ErrorKind::ConnectionFailed,
            format!("{message}; to trust another authority, name its certificate in SSL_CERT_FILE"),
        ),
        _ => Failure::transient(ErrorKind::ConnectionFailed, message),
    }
}

fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    loop {
        // `io::Error::source` skips the error that it wraps.
        let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        match wrapped.map(|wrapped| wrapped as &(dyn Error + 'static)).or_else(|| error.source()) {
            Some(cause) => error = cause,
            None => return error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_comes_in_three_spellings() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2015 07:28:00 GMT").unwrap();
        let wait = |headers: &[(&str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            retry_after(&headers.collect(), now).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(&[("retry-after", "2")]), Some(2000));
        assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "1500")]), Some(1500));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:30 GMT")]), Some(30_000));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:00:00 GMT")]), Some(0));
        assert_eq!(wait(&[("retry-after", "1e999")]), Some(86_400_000));
        for nonsense in ["soon", "-1", "NaN"] {
            assert_eq!(wait(&[("retry-after", nonsense)]), None);
        }
    }
}
