//! Requests to the OAuth server.

use std::time::Duration;

use rookery_domain::{ErrorKind, Issuer, Network, Secret, Tokens};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::{Host, Url};

use super::{failed, unauthorized};
use crate::{Failure, Fetch, Providers};

const PATIENCE: Duration = Duration::from_secs(30);
/// A logout has happened either way, and should not hang on it.
const REVOKE_PATIENCE: Duration = Duration::from_secs(5);
const MAX_CODE_BYTES: usize = 48;

pub struct Client {
    pub url: String,
    pub id: String,
    network: Network,
}

pub struct Answer {
    pub status: hyper::StatusCode,
    /// Null if it is no JSON.
    pub body: Value,
}

impl Client {
    pub fn new(issuer: &Issuer, network: &Network) -> Result<Self, Failure> {
        if !Url::parse(&issuer.url).is_ok_and(|url| is_private(&url) && url.authority().find('@').is_none()) {
            return Err(failed("`login.issuer` must be an https:// URL, or one on loopback, and name no user"));
        }
        let id = issuer.client_id.clone().ok_or_else(|| {
            failed(
                "signing in with ChatGPT needs an OAuth client id, and Rookery ships none: set `login.client_id` in \
                 config.toml. Or use an API key (`rookery login --with-api-key`), or share the home of a Codex that \
                 is logged in",
            )
        })?;
        Ok(Self { url: issuer.url.clone(), id, network: network.clone() })
    }

    /// As the client that these were issued to.
    pub fn holding(tokens: &Tokens, issuer: &Issuer, network: &Network) -> Result<Self, Failure> {
        let client_id = tokens.client_id().or_else(|| issuer.client_id.clone());
        Self::new(&Issuer { url: issuer.url.clone(), client_id }, network)
    }

    pub async fn exchange(&self, code: &str, verifier: &str, redirect: &str) -> Result<Tokens, Failure> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("grant_type", "authorization_code"), ("client_id", &self.id)])
            .extend_pairs([("code", code), ("code_verifier", verifier), ("redirect_uri", redirect)])
            .finish();
        let answer = self.send("oauth/token", "application/x-www-form-urlencoded", form).await?;
        answer.accepted("complete the login")?.tokens()
    }

    pub async fn refresh(&self, old: &Tokens, refresh_token: &Secret) -> Result<Tokens, Failure> {
        let grant =
            json!({"grant_type": "refresh_token", "client_id": self.id, "refresh_token": refresh_token.expose()});
        let answer = self.post("oauth/token", grant).await?;
        if matches!(answer.status.as_u16(), 400 | 401) {
            let reason = answer.reason();
            return Err(unauthorized(format!(
                "the ChatGPT login has ended ({reason}): log in again with `rookery login`"
            )));
        }
        // An issuer may leave out what stays the same.
        let new = answer.accepted("renew the ChatGPT login")?.tokens()?;
        let (refresh, id) = (new.refresh.or_else(|| old.refresh.clone()), new.id.or_else(|| old.id.clone()));
        Ok(Tokens { access: new.access, refresh, id, workspace: old.workspace.clone() })
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Answer, Failure> {
        self.send(path, "application/json", body.to_string()).await
    }

    async fn send(&self, path: &str, content_type: &str, body: String) -> Result<Answer, Failure> {
        let fetch = Fetch {
            url: &format!("{}/{path}", self.url),
            network: &self.network,
            headers: &[("content-type".to_owned(), Secret::new(content_type))],
            body: Some(body.into()),
            patience: PATIENCE,
        };
        // On a connection of its own: a pooled one may have died, and a grant can be spent only once.
        let answer = Providers::default().fetch(fetch).await?;
        Ok(Answer { status: answer.status, body: serde_json::from_slice(&answer.body).unwrap_or_default() })
    }
}

/// Asks the issuer to end a login.
pub async fn revoke(tokens: &Tokens, issuer: &Issuer, network: &Network) -> Result<(), Failure> {
    let Some(token) = &tokens.refresh else { return Ok(()) };
    let client = Client::holding(tokens, issuer, network)?;
    let request = json!({"token": token.expose(), "token_type_hint": "refresh_token", "client_id": client.id});
    let answer = timeout(REVOKE_PATIENCE, client.post("oauth/revoke", request)).await;
    answer.map_err(|_| failed("the issuer did not answer"))??.accepted("revoke the login").map(drop)
}

impl Answer {
    pub fn accepted(self, attempt: &str) -> Result<Self, Failure> {
        let message = format!("the issuer did not {attempt}: {}", self.reason());
        match self.status.as_u16() {
            200..300 => Ok(self),
            408 | 429 | 500.. => Err(Failure::transient(ErrorKind::ServerError, message)),
            _ => Err(failed(message)),
        }
    }

    pub fn text(&self, field: &str) -> Result<&str, Failure> {
        let text = self.body[field].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| failed(format!("the issuer's answer has no `{field}`: check `login.issuer`")))
    }

    fn tokens(&self) -> Result<Tokens, Failure> {
        let token = |field| self.text(field).map(Secret::new);
        let (refresh, id) = (token("refresh_token").ok(), token("id_token").ok());
        Ok(Tokens { access: token("access_token")?, refresh, id, workspace: None })
    }

    /// The status and the error's code. Its words are left out, since they may repeat a token.
    fn reason(&self) -> String {
        let codes = [&self.body["error"]["code"], &self.body["error"], &self.body["code"]];
        match codes.into_iter().filter_map(Value::as_str).find(|code| is_error_code(code)) {
            Some(code) => format!("HTTP {}, {code}", self.status),
            None => format!("HTTP {}", self.status),
        }
    }
}

/// Such as `invalid_grant`, and so safe to show.
pub fn is_error_code(text: &str) -> bool {
    (1..=MAX_CODE_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https"
        || url.host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_travel_only_over_tls_or_loopback() {
        let is_taken = |url: &str| {
            Client::new(&Issuer { url: url.into(), client_id: Some("id".into()) }, &Network::default()).is_ok()
        };
        assert!(
            ["https://issuer.test", "http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"].map(is_taken)
                == [true; 4]
        );
        assert!(["http://issuer.test", "http://localhost.test", "https://a:b@issuer.test"].map(is_taken) == [false; 3]);
    }
}
