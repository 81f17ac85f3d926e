//! `account/*`: who is logged in, and the ways to log in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A key or a token on the wire. Debug output does not show it.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Credential(pub String);

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountReadParams {
    /// Renews a stored ChatGPT login first.
    pub refresh_token: Option<bool>,
    /// Rookery's: asks about this provider, whichever is configured, and whether or not it takes OpenAI's credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_provider: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountReadResponse {
    pub account: Option<Account>,
    pub requires_openai_auth: bool,
    /// Rookery's: the file or variable that holds the account's credential.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Rookery's: why the provider cannot be called, and what to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Account {
    ApiKey,
    Chatgpt { email: Option<String>, plan_type: PlanType },
}

/// One of the names that clients know, since they refuse any other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PlanType(String);

impl PlanType {
    const KNOWN: &str = "free go plus pro prolite promax team business enterprise edu edu_plus edu_pro sci sci_plus \
        law finserv ent26 hc_consumption self_serve_business_prolite self_serve_business_usage_based \
        enterprise_cbp_automation enterprise_cbp_usage_based";

    pub fn named(name: Option<&str>) -> Self {
        let is_named = |known: &&str| name.is_some_and(|name| name.eq_ignore_ascii_case(known));
        Self(Self::KNOWN.split(' ').find(is_named).unwrap_or("unknown").to_owned())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum LoginStartParams {
    ApiKey {
        api_key: Credential,
        /// Rookery's: the provider whose key it is, if not `openai`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model_provider: Option<String>,
    },
    Chatgpt,
    ChatgptDeviceCode,
    ChatgptAuthTokens(ChatgptAuthTokens),
}

/// A login that the client keeps and renews. It is also the answer to [`TokensRefreshParams`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChatgptAuthTokens {
    pub access_token: Credential,
    pub chatgpt_account_id: String,
    pub chatgpt_plan_type: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum LoginStartResponse {
    ApiKey,
    Chatgpt { login_id: String, auth_url: String },
    ChatgptDeviceCode { login_id: String, verification_url: String, user_code: String },
    ChatgptAuthTokens,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginCancelParams {
    pub login_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginCancelResponse {
    pub status: LoginCancelStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LoginCancelStatus {
    Canceled,
    NotFound,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogoutParams {
    /// Rookery's: the provider whose key is to go, if not `openai`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_provider: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginCompletedNotification {
    pub login_id: Option<String>,
    pub success: bool,
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountUpdatedNotification {
    pub auth_mode: Option<AuthMode>,
    pub plan_type: Option<PlanType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AuthMode {
    Apikey,
    Chatgpt,
    ChatgptAuthTokens,
}

/// The server's request for a new token, to the client that supplied the old one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokensRefreshParams {
    pub reason: TokensRefreshReason,
    pub previous_account_id: Option<String>,
}

impl TokensRefreshParams {
    pub const METHOD: &str = "account/chatgptAuthTokens/refresh";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TokensRefreshReason {
    Unauthorized,
}
