//! Sends a request, and reads its response.
//!
//! Only HTTP/1.1 is spoken. With HTTP/2 the pool would put every call on one connection, where those beyond the
//! server's limit on streams would wait for whole responses to end.

mod dial;
mod download;
mod fetch;
mod pools;
mod request;
mod socket;
mod tls;
mod upload;

use std::{
    error::Error,
    io,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
pub use download::Download;
pub use fetch::{Fetch, Fetched};
use hyper::{
    Request, Response,
    body::Incoming,
    header::{self, HeaderMap},
};
pub use pools::{Pools, proxy_url, way_out};
use request::request;
pub use request::{credentials, url};
use rookery_domain::{Endpoint, ErrorKind, Network};
use tokio::time::timeout;
use url::Url;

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
    let request = request(&url, Some(body), "text/event-stream", &credentials(endpoint))?;
    let response = send(pools, &endpoint.network, &url, request, endpoint.idle_timeout).await?;
    Allowance::read(response.headers(), SystemTime::now()).into_iter().for_each(heard);
    if response.status().is_success() {
        Ok(Download::new(response.into_body(), endpoint.idle_timeout))
    } else {
        Err(refusal(&url, response, endpoint.idle_timeout.min(ERROR_BODY_PATIENCE)).await)
    }
}

async fn send(
    pools: &Pools,
    network: &Network,
    url: &Url,
    request: Request<upload::Upload>,
    patience: Duration,
) -> Result<Response<Incoming>, Failure> {
    let client = pools.client(network, url).await?;
    let origin = || url.origin().ascii_serialization();
    match timeout(patience, client.send(request)).await {
        Ok(response) => response.map_err(|error| unreachable(&origin(), &error)),
        Err(_) => {
            Err(Failure::transient(ErrorKind::ConnectionFailed, format!("no answer from {} in {patience:?}", origin())))
        }
    }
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
