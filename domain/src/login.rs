//! A ChatGPT login: its tokens, and who keeps them. Like all of an [`Endpoint`], it lives in memory only.

use std::{fmt, pin::Pin, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

use crate::{Endpoint, Secret};

/// Holds no token: each call asks the keeper. So it stays equal to itself as tokens rotate.
#[derive(Debug, Clone, PartialEq)]
pub struct Login {
    /// As [`Tokens::account`] gives it.
    pub account: Secret,
    pub keeper: Keeper,
}

#[derive(Clone)]
pub enum Keeper {
    /// Rookery renews the tokens, at this issuer.
    Stored(Arc<dyn TokenStore>, Issuer),
    Client(Arc<dyn TokenSupplier>),
}

/// The OAuth server.
#[derive(Debug, Clone, PartialEq)]
pub struct Issuer {
    pub url: String,
    pub client_id: Option<String>,
}

/// Both methods block. An error is a message for the user.
pub trait TokenStore: Send + Sync {
    /// The tokens as they are now, unless the user has logged out.
    fn load(&self) -> Result<Option<Tokens>, String>;

    /// Saves the successors of the refresh token `spent`, unless the store has moved on from it.
    fn rotate(&self, spent: &Secret, tokens: &Tokens) -> Result<(), String>;
}

pub type Supply<'a> = Pin<Box<dyn Future<Output = Result<Tokens, String>> + Send + 'a>>;

pub trait TokenSupplier: Send + Sync {
    /// The current tokens, or new ones if those are what the backend has `rejected`.
    fn supply<'a>(&'a self, rejected: Option<&'a Secret>) -> Supply<'a>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tokens {
    pub access: Secret,
    pub refresh: Option<Secret>,
    pub id: Option<Secret>,
    /// Where it is not given, the tokens' claims name it.
    pub workspace: Option<String>,
}

/// These read claims without checking a signature. That is for the backend, which alone grants anything.
impl Tokens {
    pub fn workspace(&self) -> Option<String> {
        self.workspace.clone().or_else(|| self.claim(&["/https:~1~1api.openai.com~1auth/chatgpt_account_id"]))
    }

    /// The workspace and its user, who has rate limits of their own there.
    pub fn account(&self) -> Secret {
        let [workspace, user] = [self.workspace(), self.claim(&["/sub"])].map(Option::unwrap_or_default);
        Secret::new(format!("chatgpt/{workspace}/{user}"))
    }

    pub fn email(&self) -> Option<String> {
        self.claim(&["/email", "/https:~1~1api.openai.com~1profile/email"])
    }

    pub fn plan(&self) -> Option<String> {
        self.claim(&["/https:~1~1api.openai.com~1auth/chatgpt_plan_type"])
    }

    /// The client that they were issued to. No other can renew them.
    pub fn client_id(&self) -> Option<String> {
        text(&claims(&self.access), &["/client_id"]).or_else(|| text(&claims(self.id.as_ref()?), &["/aud", "/aud/0"]))
    }

    /// When the access token expires, in seconds since 1970.
    pub fn expires_at(&self) -> Option<u64> {
        claims(&self.access)["exp"].as_u64()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.id.iter().chain([&self.access]).chain(&self.refresh)
    }

    fn claim(&self, pointers: &[&str]) -> Option<String> {
        self.id.iter().chain([&self.access]).find_map(|token| text(&claims(token), pointers))
    }
}

/// Null for a token that is no JWT.
fn claims(token: &Secret) -> Value {
    let payload = token.expose().split('.').nth(1).unwrap_or_default().trim_end_matches('=');
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default()).unwrap_or_default()
}

fn text(claims: &Value, pointers: &[&str]) -> Option<String> {
    pointers.iter().find_map(|pointer| claims.pointer(pointer)?.as_str()).map(str::to_owned)
}

impl Endpoint {
    /// Whose allowance a call uses: the key, or a login's identity, which outlasts its tokens.
    pub fn account_id(&self) -> Option<&Secret> {
        self.login.as_ref().map(|login| &login.account).or(self.key.as_ref())
    }
}

impl PartialEq for Keeper {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // A host has one home, and so one store.
            (Self::Stored(_, ours), Self::Stored(_, theirs)) => ours == theirs,
            (Self::Client(ours), Self::Client(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

impl fmt::Debug for Keeper {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if matches!(self, Self::Client(_)) { "Client" } else { "Stored" })
    }
}
