//! Why a call failed, and whether to try again.

use std::{error::Error, fmt, time::Duration};

use rookery_domain::{Endpoint, ErrorKind, TurnError};
use serde_json::Value;

use crate::{limits, redact};

const TOO_LONG: &[&str] = &[
    "context window",
    "context length",
    "context size",
    "context limit",
    "prompt is too long",
    "input token count",
    "maximum model length",
    "range of input length",
];
const NO_CREDIT: &[&str] = &[
    "credit balance",
    "insufficient balance",
    "specified api usage limit",
    "credits are depleted",
    "models-per-day",
    "budget has been exceeded",
    "weekly usage limit",
    "monthly usage limit",
    "per day (tpd)",
    "per day (rpd)",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub error: TurnError,
    /// Whether the same request may succeed later.
    pub retryable: bool,
    /// How long the provider asked us to wait, at most a day.
    pub retry_after: Option<Duration>,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.error.message)
    }
}

impl Error for Failure {}

impl Failure {
    pub(crate) fn fatal(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { error: TurnError { kind, message: message.into() }, retryable: false, retry_after: None }
    }

    pub(crate) fn transient(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::fatal(kind, message) }
    }

    pub(crate) fn nonsense(what: impl fmt::Display) -> Self {
        Self::fatal(ErrorKind::Other, format!("the server sent {what}"))
    }

    pub(crate) fn cut_short() -> Self {
        Self::transient(ErrorKind::StreamCut, "the stream ended before the response was complete")
    }

    /// The model itself ended the response early.
    pub(crate) fn stopped(kind: ErrorKind, reason: &str) -> Self {
        let message = format!("the model stopped before its response was complete: {reason}");
        Self { retryable: kind == ErrorKind::StreamCut, ..Self::fatal(kind, message) }
    }

    /// Whether the server answered 403: it may know the key, and allow it other things.
    pub fn is_forbidden(&self) -> bool {
        self.error.message.contains("HTTP 403")
    }

    /// A response with a status other than success.
    pub(crate) fn refused(status: hyper::StatusCode, body: &[u8]) -> Self {
        let report = Report::read(body);
        let mut failure = report.failure(Some(status.as_u16()));
        let separator = if report.message.is_empty() { "" } else { ": " };
        failure.error.message = format!("HTTP {status}{separator}{}", report.message);
        failure
    }

    /// Whether [`refused`](Self::refused) made this of a 401. A new token cures no other refusal.
    pub(crate) fn rejects_credentials(&self) -> bool {
        self.error.message.starts_with("HTTP 401")
    }

    /// An error in a response that began well.
    pub(crate) fn reported(error: &[u8]) -> Self {
        let report = Report::read(error);
        report.failure(report.status)
    }

    /// A successful response that is no event stream.
    pub(crate) fn unstreamed(body: &[u8]) -> Self {
        if serde_json::from_slice::<Value>(body).is_ok_and(|body| !body["error"].is_null()) {
            return Self::reported(body);
        }
        let body = String::from_utf8_lossy(body);
        Self::nonsense(format_args!("no event stream; check the provider's base URL. It began: {}", body.trim()))
    }

    /// Makes the message fit to show and to store. Every failure passes through here as it leaves the crate.
    pub(crate) fn published(mut self, endpoint: &Endpoint) -> Self {
        let cause = redact::excerpt(&self.error.message, limits::MESSAGE_BYTES, endpoint);
        self.error.message = format!("{}: {cause}", endpoint.provider);
        self
    }
}

/// A wait of this many seconds, if that is a sensible number.
pub(crate) fn wait_of(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(86_400.0)))
}

/// What a server says of an error, in any of the shapes that servers use.
struct Report {
    /// The code, the type and the names of the quotas that were exceeded, in lower case.
    labels: String,
    status: Option<u16>,
    message: String,
}

impl Report {
    fn read(body: &[u8]) -> Self {
        let body = &body[..body.len().min(limits::ERROR_BYTES)];
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let message = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
        let labels = ["code", "type"].map(|field| error[field].as_str().unwrap_or_default());
        fn list(of: &Value) -> impl Iterator<Item = &Value> {
            of.as_array().into_iter().flatten()
        }
        let violations = list(&error["details"]).flat_map(|detail| list(&detail["violations"]));
        let labels: Vec<&str> = labels.into_iter().chain(violations.filter_map(|it| it["quotaId"].as_str())).collect();
        // OpenRouter says only "Provider returned error", and puts the cause here.
        let upstream = error["metadata"]["raw"].as_str().map(|raw| format!(": {}", Self::read(raw.as_bytes()).message));
        Self {
            labels: labels.join(" ").to_lowercase(),
            status: error["code"].as_u64().filter(|code| (400..600).contains(code)).and_then(|c| c.try_into().ok()),
            message: match message.filter(|message| !message.is_empty()) {
                Some(message) => message.to_owned() + upstream.as_deref().unwrap_or_default(),
                // Written anew, which undoes any escapes that would hide a secret from redaction.
                None if !json.is_null() => json.to_string(),
                None => String::from_utf8_lossy(body).trim().to_owned(),
            },
        }
    }

    fn failure(&self, status: Option<u16>) -> Failure {
        let kind = self.kind(status);
        let retryable = matches!(kind, ErrorKind::RateLimited | ErrorKind::Overloaded | ErrorKind::ServerError);
        Failure { error: TurnError { kind, message: self.message.clone() }, retryable, retry_after: self.wait() }
    }

    fn kind(&self, status: Option<u16>) -> ErrorKind {
        let message = self.message.to_lowercase();
        let labelled = |labels: &[&str]| labels.iter().any(|label| self.labels.contains(label));
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match status {
            _ if labelled(&[
                "insufficient_quota",
                "usage_limit",
                "usage_not_included",
                "billing",
                "perday",
                "budget_exceeded",
            ]) || says(NO_CREDIT)
                || message.split("limit: ").skip(1).any(|rest| rest.split([',', ' ', '\n']).next() == Some("0")) =>
            {
                ErrorKind::QuotaExhausted
            }
            _ if labelled(&["context_length", "context_size"]) => ErrorKind::ContextWindowExceeded,
            _ if labelled(&["model_not_found", "deploymentnotfound"]) => ErrorKind::ModelNotFound,
            Some(401 | 403 | 407) => ErrorKind::Unauthorized,
            Some(402) => ErrorKind::QuotaExhausted,
            Some(400) if says(&["api key not valid", "valid api key", "api key expired"]) => ErrorKind::Unauthorized,
            // It alone is over the limit on tokens a minute, so no wait would help, but a shorter history does.
            _ if says(&["request too large for"]) => ErrorKind::ContextWindowExceeded,
            Some(429) => ErrorKind::RateLimited,
            _ if labelled(&["rate_limit", "too_many_requests"]) => ErrorKind::RateLimited,
            _ if says(TOO_LONG) => ErrorKind::ContextWindowExceeded,
            Some(413) => ErrorKind::ContextWindowExceeded,
            Some(503 | 529) => ErrorKind::Overloaded,
            _ if labelled(&["overloaded", "slow_down"]) => ErrorKind::Overloaded,
            Some(408 | 409 | 500..) => ErrorKind::ServerError,
            Some(404) if says(&["model"]) => ErrorKind::ModelNotFound,
            Some(400..) => ErrorKind::BadRequest,
            Some(_) => ErrorKind::Other,
            None if labelled(&["invalid_api_key", "authentication", "permission"]) => ErrorKind::Unauthorized,
            None if labelled(&["invalid", "policy", "image", "content_filter", "mismatch"]) => ErrorKind::BadRequest,
            // The request was accepted, so the fault is most likely the server's.
            None => ErrorKind::ServerError,
        }
    }

    /// A rate limit that strikes mid-stream has no header, only words such as "try again in 1.5s".
    fn wait(&self) -> Option<Duration> {
        let (_, rest) = self.message.split_once("again in ").or_else(|| self.message.split_once("retry in "))?;
        let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let number: f64 = number.parse().ok()?;
        match unit.trim_start() {
            unit if unit.starts_with("ms") => wait_of(number / 1000.0),
            unit if unit.starts_with('s') => wait_of(number),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use ErrorKind::*;

    use super::*;

    #[test]
    fn the_status_and_the_body_decide_the_class() {
        for (status, body, kind, retryable) in [
            (400, r#"{"error":{"message":"bad tool"}}"#, BadRequest, false),
            (400, r#"{"error":{"code":"context_length_exceeded"}}"#, ContextWindowExceeded, false),
            (400, r#"{"message":"This model's maximum context length is 8192"}"#, ContextWindowExceeded, false),
            (400, r#"{"error":{"code":"model_not_found"}}"#, ModelNotFound, false),
            (401, "", Unauthorized, false),
            (402, "", QuotaExhausted, false),
            (404, r#"{"error":"model 'x' not found"}"#, ModelNotFound, false),
            (404, "<html>nothing here</html>", BadRequest, false),
            (408, "", ServerError, true),
            (409, "", ServerError, true),
            (429, r#"[{"error":{"code":429,"message":"slow"}}]"#, RateLimited, true),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, QuotaExhausted, false),
            (429, r#"{"error":{"type":"budget_exceeded"}}"#, QuotaExhausted, false),
            (429, "Quota exceeded for metric: requests, limit: 0", QuotaExhausted, false),
            (429, "Quota exceeded for metric: requests, limit: 0.5", RateLimited, true),
            (500, r#"{"error":{"type":"invalid_request_error"}}"#, ServerError, true),
            (503, "", Overloaded, true),
        ] {
            let failure = Failure::refused(status.try_into().unwrap(), body.as_bytes());
            assert_eq!((failure.error.kind, failure.retryable), (kind, retryable), "{status} {body}");
        }
    }

    #[test]
    fn an_error_in_a_stream_is_classed_by_its_code() {
        for (error, kind, retryable) in [
            (r#"{"code":"server_error"}"#, ServerError, true),
            (r#"{"code":"never_seen"}"#, ServerError, true),
            (r#"{"code":"server_is_overloaded"}"#, Overloaded, true),
            (r#"{"code":"invalid_prompt"}"#, BadRequest, false),
            (r#"{"type":"error","error":{"code":"insufficient_quota"}}"#, QuotaExhausted, false),
            (r#"{"error":{"code":401}}"#, Unauthorized, false),
        ] {
            let failure = Failure::reported(error.as_bytes());
            assert_eq!((failure.error.kind, failure.retryable), (kind, retryable), "{error}");
        }
    }

    #[test]
    fn a_wait_is_read_from_the_message() {
        let wait = |words: &str| Failure::reported(format!("Please try again in {words}").as_bytes()).retry_after;
        assert_eq!(wait("1.5s."), Some(Duration::from_millis(1500)));
        assert_eq!(wait("250ms."), Some(Duration::from_millis(250)));
        assert_eq!(wait("a while."), None);
    }
}
