//! One connection's logins: the one that waits for its user, and the one that its client supplies.

mod pending;
mod supplied;

use std::sync::{Arc, OnceLock};

pub use pending::PendingLogin;
use rookery_config::{CredentialFiles, OPENAI};
use rookery_domain::Secret;
use rookery_protocol::{
    Account, AccountUpdatedNotification, Credential, LoginCompletedNotification, Notification, rpc,
};
pub use supplied::supply;

use self::supplied::Supplier;
use crate::{connection::Session, host::Host};

const MAX_CREDENTIAL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Logins {
    /// Held by each `account/*` request, so that they are served in the order in which they came.
    pub lane: tokio::sync::Mutex<()>,
    pub pending: PendingLogin,
    supplier: OnceLock<Arc<Supplier>>,
}

/// Checks that it can be sent in a header. The error does not quote it.
pub fn secret(field: &str, Credential(text): Credential) -> Result<Secret, String> {
    match text.trim() {
        "" => Err(format!("the {field} is empty")),
        text if text.len() > MAX_CREDENTIAL_BYTES => Err(format!("the {field} is too long to be one")),
        text if text.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Secret::new(text)),
        _ => Err(format!("the {field} has a space, a line break or a character outside ASCII in it")),
    }
}

/// Runs off the runtime's thread.
pub async fn edit_files<T: Send + 'static>(
    host: &Host,
    edit: impl FnOnce(&CredentialFiles) -> Result<T, String> + Send + 'static,
) -> Result<T, rpc::Error> {
    let files = CredentialFiles::in_home(&host.home.0);
    crate::methods::blocking(move || edit(&files)).await?.map_err(rpc::Error::internal)
}

pub fn announce_completion(session: &Session, login_id: Option<String>, error: Option<String>) {
    let completed = LoginCompletedNotification { login_id, success: error.is_none(), error };
    notify(session, &Notification::LoginCompleted(completed));
}

/// Tells a client what it now calls OpenAI with.
pub fn announce_account(session: &Session) {
    let in_use = session.config(None).ok().and_then(|config| config.account(OPENAI).ok()?);
    let plan_type = match in_use.as_ref().map(|it| &it.account) {
        Some(Account::Chatgpt { plan_type, .. }) => Some(plan_type.clone()),
        _ => None,
    };
    let updated = AccountUpdatedNotification { auth_mode: in_use.map(|it| it.mode), plan_type };
    notify(session, &Notification::AccountUpdated(updated));
}

/// After `auth.json` has changed. That is nothing to a client that supplies its own tokens.
pub fn announce_to_all(host: &Host) {
    host.sessions().iter().filter(|it| it.source().supplied().is_none()).for_each(|it| announce_account(it));
}

fn notify(session: &Session, notification: &Notification) {
    if let Some(peer) = session.peer.get() {
        peer.notify(notification);
    }
}
