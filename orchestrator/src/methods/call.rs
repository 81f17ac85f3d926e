//! A request as its handler sees it, and the ways to answer it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rookery_actors::{Agents, Caller, Command, Peer, Reply};
use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_protocol::{Request, rpc};
use serde::Serialize;
use tokio::sync::oneshot;

use crate::connection::Session;

/// A handler answers through its call, or leaves that to a thread's actor. An error is sent for it.
pub type Handled = Result<(), rpc::Error>;

/// One request of an initialized connection.
pub struct Call {
    pub session: Arc<Session>,
    pub peer: Arc<Peer>,
    pub reply: Reply,
}

impl Call {
    /// Requests run side by side, but those about one thread in the order in which they came.
    pub fn spawn<P: Request, F: Future<Output = Handled> + Send + 'static>(self, params: P, handler: fn(Self, P) -> F) {
        let ahead = params.thread().and_then(|thread| self.session.line_up(thread, &self.reply));
        spawn_after(ahead, self.reply.clone(), Box::pin(handler(self, params)));
    }

    pub fn agents(&self) -> &Agents {
        &self.session.host.agents
    }

    pub fn caller(&self) -> Caller {
        Caller { peer: self.peer.clone(), reply: self.reply.clone() }
    }

    /// What this connection's turns on that thread run with.
    pub fn config_for(&self, thread: ThreadId) -> Result<Arc<Config>, rpc::Error> {
        self.session.config(self.session.thread_config(thread).as_ref())
    }

    pub fn answer(&self, result: &impl Serialize) -> Handled {
        self.reply.send(result);
        Ok(())
    }

    pub fn submit(&self, thread: ThreadId, command: Command) -> Handled {
        self.agents().submit(thread, rookery_actors::Request { caller: self.caller(), command });
        Ok(())
    }

    /// Answers from the store. Reading and serialising both happen off the runtime's thread.
    pub async fn answer_from_store<T: Serialize>(
        &self,
        read: impl FnOnce(&Agents) -> rookery_persistence::Result<T> + Send + 'static,
    ) -> Handled {
        self.session.wait_for_room(&self.reply).await;
        let (agents, reply) = (self.agents().clone(), self.reply.clone());
        self.reply.send_encoded(self.agents().read(move || Ok(reply.encode(&read(&agents)?))).await?);
        Ok(())
    }
}

/// Not generic, since tokio compiles a task's machinery anew for each type of future.
fn spawn_after(ahead: Option<oneshot::Receiver<()>>, reply: Reply, handling: BoxFuture<'static, Handled>) {
    tokio::spawn(async move {
        if let Some(ahead) = ahead {
            let _ = ahead.await;
        }
        if let Err(error) = handling.await {
            reply.fail(&error);
        }
    });
}

/// Works off the runtime's thread. A panic there becomes the request's error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, rpc::Error> {
    tokio::task::spawn_blocking(work).await.map_err(rpc::Error::internal)
}
