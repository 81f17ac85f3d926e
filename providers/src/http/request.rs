//! A request's address and headers.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use hyper::{
    Method, Request,
    header::{self, HeaderName, HeaderValue},
};
use percent_encoding::percent_decode_str;
use rookery_domain::{Dialect, Endpoint, ErrorKind, Secret, WireApi};
use url::{Position, Url};

use super::upload::Upload;
use crate::{Failure, messages};

/// The URL is not quoted: one that cannot be parsed may hold a password that cannot be found.
fn invalid(why: &dyn std::fmt::Display) -> Failure {
    Failure::fatal(ErrorKind::Other, format!("invalid base URL: {why}"))
}

pub fn parse(text: &str) -> Result<Url, Failure> {
    let url = Url::parse(text).map_err(|error| invalid(&error))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid(&"it must start with http:// or https://"));
    }
    Ok(url)
}

pub fn url(endpoint: &Endpoint, path: &str) -> Result<Url, Failure> {
    let mut url = parse(&endpoint.base_url)?;
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    if !endpoint.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&endpoint.query);
    }
    Ok(url)
}

/// The key as the provider takes it, and then the configured headers, which may replace it.
pub fn credentials(endpoint: &Endpoint) -> Vec<(String, Secret)> {
    let (mut headers, is_messages) = (Vec::new(), endpoint.wire_api == WireApi::Messages);
    let mut add = |name: &str, value: String| headers.push((name.to_owned(), Secret::new(value)));
    if let Some(key) = endpoint.key.as_ref().map(|key| key.expose().trim()) {
        // Servers that copy the Messages API take the key in either header, and Anthropic's refuses both at once.
        if !(is_messages && endpoint.dialect == Dialect::Anthropic) {
            add("authorization", format!("Bearer {key}"));
        }
        if is_messages {
            add("x-api-key", key.to_owned());
        }
        // An Entra token, which is a JWT, must not be given as a key.
        if endpoint.dialect == Dialect::Azure && !key.starts_with("eyJ") {
            add("api-key", key.to_owned());
        }
    }
    headers.extend_from_slice(&endpoint.headers);
    if is_messages {
        headers.extend(messages::headers(endpoint).map(|(name, value)| (name.to_owned(), Secret::new(value))));
    }
    headers
}

/// A POST if it has a body, else a GET. Of headers with one name, the last counts.
pub fn request(
    url: &Url,
    body: Option<Vec<Bytes>>,
    accept: &'static str,
    given: &[(String, Secret)],
) -> Result<Request<Upload>, Failure> {
    let without_login = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
    let request = Request::builder().uri(without_login);
    let request = match body {
        Some(_) => request.method(Method::POST).header(header::CONTENT_TYPE, "application/json"),
        None => request,
    };
    let mut request = request.body(Upload::new(body.unwrap_or_default())).map_err(|error| invalid(&error))?;
    let headers = request.headers_mut();
    headers.insert(header::ACCEPT, HeaderValue::from_static(accept));
    headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("rookery/", env!("CARGO_PKG_VERSION"))));
    let login = basic_authorization(url);
    let given = given.iter().map(|(name, value)| (name.as_str(), value.expose().trim()));
    for (name, value) in login.iter().map(|value| ("authorization", value.as_str())).chain(given) {
        let (Ok(parsed), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let message = format!("the header {name:?} has a character that HTTP forbids, in its name or its value");
            return Err(Failure::fatal(ErrorKind::Other, message));
        };
        value.set_sensitive(true);
        headers.insert(parsed, value);
    }
    Ok(request)
}

fn basic_authorization(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (login != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)))))
}
