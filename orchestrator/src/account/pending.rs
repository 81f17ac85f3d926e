//! A sign-in that waits for its user. A connection has one at most, and it ends with the connection.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use rookery_domain::Tokens;
use rookery_protocol::rpc;
use rookery_providers::SignIn;
use tokio::{sync::oneshot, task::JoinHandle};

use super::{announce_completion, announce_to_all, edit_files};
use crate::connection::Session;

#[derive(Default)]
pub struct PendingLogin {
    waiting: Mutex<Option<Waiting>>,
    /// A request that was under way as the connection broke must start nothing.
    is_abandoned: AtomicBool,
}

struct Waiting {
    id: String,
    /// Dropping it cancels the login.
    wanted: oneshot::Sender<()>,
    /// Gives whether it was cancelled.
    task: JoinHandle<bool>,
}

impl PendingLogin {
    pub fn begin(&self, session: Arc<Session>, id: String, sign_in: SignIn) {
        let (wanted, cancelled) = oneshot::channel();
        let task = tokio::spawn(complete(session, id.clone(), sign_in, cancelled));
        if !self.is_abandoned.load(Ordering::Relaxed) {
            *self.waiting.lock() = Some(Waiting { id, wanted, task });
        }
    }

    /// Cancels the login of this id, or of any. Returns once its port is free, and says whether there was one.
    pub async fn cancel(&self, id: Option<&str>) -> bool {
        let waiting = self.waiting.lock().take_if(|waiting| id.is_none_or(|id| id == waiting.id));
        let Some(Waiting { wanted, task, .. }) = waiting else { return false };
        drop(wanted);
        task.await.unwrap_or_default()
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        self.waiting.lock().take();
    }
}

async fn complete(session: Arc<Session>, id: String, mut sign_in: SignIn, cancelled: oneshot::Receiver<()>) -> bool {
    let signed_in = tokio::select! {
        tokens = sign_in.tokens() => Some(tokens),
        _ = cancelled => None,
    };
    let is_cancelled = signed_in.is_none();
    let error = match signed_in {
        Some(Ok(tokens)) => keep(&session, tokens).await.err().map(|error| error.message),
        Some(Err(failure)) => Some(failure.to_string()),
        None => Some("the login was cancelled".to_owned()),
    };
    let is_success = error.is_none();
    sign_in.close(is_success).await;
    announce_completion(&session, Some(id), error);
    if is_success {
        announce_to_all(&session.host);
    }
    is_cancelled
}

async fn keep(session: &Session, tokens: Tokens) -> Result<(), rpc::Error> {
    session.config(None)?.login_settings().admit(&tokens).map_err(rpc::Error::invalid)?;
    edit_files(&session.host, move |files| files.save_login(&tokens)).await?;
    session.source().supply(None);
    Ok(())
}
