//! "Sign in with ChatGPT": in a browser on this machine, with PKCE, or on any device, with a code.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{digest, rand};
use rookery_domain::{Issuer, Network, Tokens};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{callback::Callback, failed, issuer::Client};
use crate::Failure;

const SCOPE: &str = "openid profile email offline_access";
const PATIENCE_MINUTES: u64 = 15;
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(5);
const POLL_INTERVALS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];

/// A login that waits for its user. Dropping it closes its port.
pub struct SignIn {
    client: Client,
    way: Way,
}

enum Way {
    Browser { callback: Callback, verifier: String },
    Device { poll: Value, interval: Duration },
}

pub struct DeviceCode {
    pub url: String,
    pub code: String,
}

impl SignIn {
    /// Also returns the URL for the user to open.
    pub async fn in_browser(issuer: &Issuer, network: &Network, port: u16) -> Result<(Self, String), Failure> {
        let client = Client::new(issuer, network)?;
        let (state, verifier) = (unguessable()?, unguessable()?);
        let callback = Callback::listen(port, state.clone()).await?;
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("response_type", "code"), ("client_id", &client.id), ("redirect_uri", &callback.url)])
            .extend_pairs([("scope", SCOPE), ("state", &state), ("id_token_add_organizations", "true")])
            .extend_pairs([("code_challenge_method", "S256"), ("code_challenge", &challenge(&verifier))])
            .finish();
        let url = format!("{}/oauth/authorize?{query}", client.url);
        Ok((Self { client, way: Way::Browser { callback, verifier } }, url))
    }

    pub async fn on_device(issuer: &Issuer, network: &Network) -> Result<(Self, DeviceCode), Failure> {
        let client = Client::new(issuer, network)?;
        let answer = client.post("api/accounts/deviceauth/usercode", json!({"client_id": client.id})).await?;
        let answer = answer.accepted("give a device code")?;
        let code = answer.text("usercode").or_else(|_| answer.text("user_code"))?.to_owned();
        let poll = json!({"device_auth_id": answer.text("device_auth_id")?, "user_code": code});
        let seconds = answer.body["interval"].as_u64().or_else(|| answer.text("interval").ok()?.trim().parse().ok());
        let [shortest, longest] = POLL_INTERVALS;
        let interval = seconds.map_or(DEFAULT_POLL_INTERVAL, Duration::from_secs).clamp(shortest, longest);
        let url = format!("{}/codex/device", client.url);
        Ok((Self { client, way: Way::Device { poll, interval } }, DeviceCode { url, code }))
    }

    /// Waits until the user has signed in.
    pub async fn tokens(&mut self) -> Result<Tokens, Failure> {
        let Self { client, way } = self;
        let signing_in = async {
            match way {
                Way::Browser { callback, verifier } => {
                    let code = callback.code().await?;
                    client.exchange(&code, verifier, &callback.url).await
                }
                Way::Device { poll, interval } => await_device(client, poll, *interval).await,
            }
        };
        let outcome = timeout(Duration::from_secs(PATIENCE_MINUTES * 60), signing_in).await;
        outcome.map_err(|_| failed(format!("the login was not completed within {PATIENCE_MINUTES} minutes")))?
    }

    /// Tells a waiting browser how it went.
    pub async fn close(self, is_success: bool) {
        if let Way::Browser { callback, .. } = self.way {
            callback.close(is_success).await;
        }
    }
}

async fn await_device(client: &Client, poll: &Value, interval: Duration) -> Result<Tokens, Failure> {
    loop {
        sleep(interval).await;
        let answer = match client.post("api/accounts/deviceauth/token", poll.clone()).await {
            // The code has not been entered yet.
            Ok(answer) if matches!(answer.status.as_u16(), 403 | 404) => continue,
            answer => answer.and_then(|answer| answer.accepted("accept the device code")),
        };
        if !answer.as_ref().is_err_and(|failure| failure.retryable) {
            let (answer, redirect) = (answer?, format!("{}/deviceauth/callback", client.url));
            return client.exchange(answer.text("authorization_code")?, answer.text("code_verifier")?, &redirect).await;
        }
    }
}

fn unguessable() -> Result<String, Failure> {
    let bytes = rand::generate::<[u8; 32]>(&rand::SystemRandom::new());
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.map_err(|_| failed("the system gave no random bytes"))?.expose()))
}

fn challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, verifier.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_challenge_is_that_of_rfc_7636() {
        assert_eq!(
            challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"),
            "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_login_that_nobody_completes_ends() {
        let issuer = Issuer { url: "https://issuer.invalid".into(), client_id: Some("id".into()) };
        let (mut sign_in, _) = SignIn::in_browser(&issuer, &Network::default(), 0).await.unwrap();
        assert_eq!(sign_in.tokens().await.unwrap_err().to_string(), "the login was not completed within 15 minutes");
    }
}
