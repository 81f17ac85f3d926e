//! What went wrong with a server, in words for its user and the model.

use std::{error::Error, fmt::Display, iter};

use rmcp::{ServiceError, service::ClientInitializeError};
use rookery_domain::{
    mcp::{Link, Transport},
    prompt::head_and_tail,
};

use super::{MAX_MESSAGE_BYTES, garbled::GARBLED};

const MAX_BYTES: usize = 2000;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub needs_login: bool,
}

impl Failure {
    /// `what` goes on from the server's name.
    pub fn new(link: &Link, what: impl Display) -> Self {
        let what = head_and_tail(&link.redact(&what.to_string()), MAX_BYTES);
        let is_elsewhere = matches!(&link.transport, Transport::Stdio(program) if program.elsewhere.is_some());
        let hint =
            if is_elsewhere { " (it runs outside this project until that is trusted, or it has a `cwd`)" } else { "" };
        Self { message: format!("the MCP server `{:.100}` {what}{hint}", link.name), needs_login: false }
    }

    pub(super) fn of_start(link: &Link, error: &ClientInitializeError) -> Self {
        match error {
            _ if error.is_authorization_required() => Self::unauthorized(link),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(link, &*error.error, Self::new),
            _ => Self::new(link, format!("could not be started: {error}")),
        }
    }

    pub(super) fn of_request(link: &Link, error: &ServiceError) -> Self {
        let mebibytes = MAX_MESSAGE_BYTES >> 20;
        match error {
            _ if error.is_authorization_required() => Self::unauthorized(link),
            ServiceError::McpError(error) if error.message == GARBLED => Self::cut_off(link, GARBLED),
            ServiceError::McpError(error) => Self::new(link, format!("answered with an error: {}", error.message)),
            ServiceError::ResponseTooLarge { .. } => {
                Self::new(link, format!("answered with more than {mebibytes} MiB, which was dropped"))
            }
            ServiceError::TransportSend(error) => Self::of_transport(link, &*error.error, Self::cut_off),
            ServiceError::TransportClosed if link.remote().is_some() => {
                Self::cut_off(link, format!("broke off its answer, or made it longer than {mebibytes} MiB"))
            }
            ServiceError::TransportClosed => Self::cut_off(link, "ended before it answered"),
            _ => Self::new(link, format!("failed: {error}")),
        }
    }

    pub(super) fn cut_off(link: &Link, what: impl Display) -> Self {
        Self::new(link, format!("{what}. It may have done all, part or none of the work"))
    }

    fn of_transport(link: &Link, error: &(dyn Error + 'static), other: fn(&Link, String) -> Self) -> Self {
        let text = causes(error);
        if text.contains("HTTP 401") { Self::unauthorized(link) } else { other(link, format!("failed: {text}")) }
    }

    fn unauthorized(link: &Link) -> Self {
        if link.remote().is_some_and(|remote| remote.has_token()) {
            return Self::new(link, "refused the token in its settings");
        }
        Self { needs_login: true, ..Self::new(link, format!("needs a login: run `rookery mcp login {}`", link.name)) }
    }
}

/// The error and what lies beneath it. The HTTP client's own message names the address, and not the cause.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => inner,
        _ => error,
    };
    let root = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    let text = error.to_string();
    if error.is::<reqwest::Error>() {
        root
    } else if text.contains(&root) {
        text
    } else {
        format!("{text}: {root}")
    }
}
