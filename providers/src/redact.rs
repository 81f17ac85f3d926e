//! Keeps an endpoint's secrets out of text that a server may have written.

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use rookery_domain::{Endpoint, Secret};
use url::Url;

use crate::http;

/// A shorter value, such as a version in a header, is hidden only where it stands as a word.
const UNMISTAKABLE_BYTES: usize = 8;

/// About `limit` bytes from the start of `text`, on one line and without secrets.
///
/// Secrets are found before the text is cut, so that the cut cannot leave half of one.
pub fn excerpt(text: &str, limit: usize, endpoint: &Endpoint) -> String {
    let end = text.floor_char_boundary(limit);
    let mut hidden = vec![false; end];
    for secret in secrets(endpoint).iter().flat_map(|secret| spellings(secret)).filter(|secret| !secret.is_empty()) {
        for (at, _) in text.match_indices(&secret).take_while(|(at, _)| *at < end) {
            let after = at + secret.len();
            let in_word =
                text[..at].ends_with(char::is_alphanumeric) || text[after..].starts_with(char::is_alphanumeric);
            if secret.len() >= UNMISTAKABLE_BYTES || !in_word {
                hidden[at..after.min(end)].fill(true);
            }
        }
    }
    let mut shown = String::new();
    for (at, character) in text[..end].char_indices() {
        if hidden[at] {
            if at == 0 || !hidden[at - 1] {
                shown.push_str("[redacted]");
            }
        } else if !character.is_control() && character != ' ' {
            shown.push(character);
        } else if !shown.ends_with(' ') {
            shown.push(' ');
        }
    }
    if end < text.len() {
        shown.push('…');
    }
    shown
}

fn secrets(endpoint: &Endpoint) -> Vec<String> {
    let mut secrets: Vec<String> = endpoint.query.iter().map(|(_, value)| value.clone()).collect();
    for value in endpoint.key.iter().chain(endpoint.headers.iter().map(|(_, value)| value)) {
        let value = value.expose().trim();
        secrets.push(value.to_owned());
        // A server may echo `Bearer token` without its scheme.
        secrets.extend(value.split_once(' ').map(|(_, token)| token.to_owned()));
    }
    let proxies = [&endpoint.network.http_proxy, &endpoint.network.https_proxy];
    let proxies = proxies.into_iter().flatten().map(Secret::expose).filter_map(http::proxy_url);
    for url in proxies.chain(Url::parse(&endpoint.base_url)) {
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        if let Some(written) = url.password() {
            let [user, password] = [url.username(), written].map(|part| percent_decode_str(part).decode_utf8_lossy());
            secrets.push(BASE64_STANDARD.encode(format!("{user}:{password}")));
            secrets.extend([written.to_owned(), password.into_owned()]);
        }
    }
    secrets
}

/// As it is, as it stands in JSON, and as it stands in a query.
fn spellings(secret: &str) -> [String; 3] {
    let quoted = serde_json::Value::from(secret).to_string();
    let in_query = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [secret.to_owned(), quoted[1..quoted.len() - 1].to_owned(), in_query]
}
