//! Failures as ACP's errors. The cause is in the message, which is what editors show.

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use rookery_protocol::{ErrorInfo, TurnError, rpc};

use crate::{ClientError, bridge::BridgeError};

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidParams.into(), message)
}

pub fn not_found(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::ResourceNotFound.into(), message)
}

pub fn internal(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InternalError.into(), message)
}

pub fn of_turn(error: &TurnError) -> Error {
    let is_key = error.codex_error_info == Some(ErrorInfo::Unauthorized);
    Error::new(if is_key { ErrorCode::AuthRequired } else { ErrorCode::InternalError }.into(), &error.message)
}

impl From<BridgeError> for Error {
    fn from(error: BridgeError) -> Self {
        match error {
            BridgeError::Client(ClientError::Refused(error)) if error.code == rpc::Error::INVALID => {
                invalid(error.message)
            }
            other => internal(other.to_string()),
        }
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        BridgeError::from(error).into()
    }
}
