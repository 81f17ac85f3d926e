//! One call of a tool: its progress, and what cuts it short.

use std::time::Duration;

use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use rookery_protocol::Notification;
use tokio::time::{self, Instant};

use super::{Server, caller::Caller};
use crate::{
    Client,
    bridge::{BridgeError, Following, User},
};

/// Clients give up on a call that has been silent for some time, a minute as a rule.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub struct Call<'a> {
    pub server: &'a Server,
    context: RequestContext<RoleServer>,
    reports: u32,
    last_report: Instant,
    knows_of_cancellation: bool,
}

pub enum News {
    Notification(Box<Notification>),
    /// The work is to be stopped. Its end follows as usual.
    Cancelled,
    /// A new host has taken over.
    Recovered,
}

impl<'a> Call<'a> {
    pub fn new(server: &'a Server, context: RequestContext<RoleServer>) -> Self {
        Self { server, context, reports: 0, last_report: Instant::now(), knows_of_cancellation: false }
    }

    pub async fn connect(&self) -> Result<Client, BridgeError> {
        self.server.dialer.connect(Caller::CLIENT_NAME).await
    }

    pub fn caller(&self) -> Caller {
        Caller(self.context.peer.clone())
    }

    /// Sends nothing unless the client asked for progress.
    pub async fn report(&mut self, message: String) {
        self.last_report = Instant::now();
        if let Some(token) = self.context.meta.get_progress_token().filter(|_| !self.context.ct.is_cancelled()) {
            self.reports += 1;
            let progress = ProgressNotificationParam::new(token, self.reports.into()).with_message(message);
            // If the client has gone, the end of stdin says so.
            let _ = self.context.peer.notify_progress(progress).await;
        }
    }

    pub async fn next(&mut self, following: &mut Following<Caller>) -> Result<News, BridgeError> {
        loop {
            let heard = tokio::select! {
                biased;
                () = self.context.ct.cancelled(), if !self.knows_of_cancellation => {
                    self.knows_of_cancellation = true;
                    return Ok(News::Cancelled);
                }
                () = self.server.input_ended.cancelled() => return Err(BridgeError::Parked("stdin has closed".into())),
                () = time::sleep_until(self.last_report + HEARTBEAT) => None,
                heard = following.next() => Some(heard),
            };
            match heard {
                None => self.report("still working".into()).await,
                Some(Ok(notification)) => {
                    following.check(&notification).await?;
                    return Ok(News::Notification(notification));
                }
                Some(Err(error)) if error.is_host_gone() => {
                    following.recover().await?;
                    self.report("the host died, and a new one continues the work".into()).await;
                    return Ok(News::Recovered);
                }
                Some(Err(error)) => return Err(error),
            }
        }
    }
}
