//! Hearing the host while agents work, and putting their approvals to the user, one at a time.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use rookery_protocol::{ApprovalDecision, Notification, ServerRequest, ThreadId, rpc::RequestId};
use tokio::{sync::mpsc, time};

use crate::{
    Client, ClientError, Event,
    approval::{Approval, OpenCalls},
};

const QUIET: Duration = Duration::from_millis(100);
/// Whoever missed one of these would wait for ever.
pub const ENDINGS: [&str; 2] = ["turn/completed", "comparison/completed"];

pub enum Heard {
    Notification(Box<Notification>),
    /// What a thread wants, to be shown behind its name. The next line typed answers it.
    Question(ThreadId, String),
    /// Another client has answered the question on the screen, or its turn has ended.
    Withdrawn,
    /// A moment has passed.
    Nothing,
}

pub struct Listener<'a> {
    client: &'a Client,
    may_ask: bool,
    waiting: VecDeque<(RequestId, Box<ServerRequest>)>,
    asked: Option<(RequestId, Approval)>,
    calls: OpenCalls,
    /// Stdin is left alone until the first question, so that a job in the background is not stopped.
    typed: Option<mpsc::Receiver<String>>,
}

/// Whether a person could see a question and answer it.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

impl<'a> Listener<'a> {
    /// Without a terminal, every approval is refused.
    pub fn new(client: &'a Client) -> Self {
        let may_ask = has_terminal();
        Self { client, may_ask, waiting: VecDeque::new(), asked: None, calls: <_>::default(), typed: None }
    }

    /// Refuses every approval.
    pub fn unattended(client: &'a Client) -> Self {
        Self { may_ask: false, ..Self::new(client) }
    }

    pub fn is_asking(&self) -> bool {
        self.asked.is_some()
    }

    pub async fn next(&mut self) -> Result<Heard, ClientError> {
        while !self.is_asking()
            && let Some((id, request)) = self.waiting.pop_front()
        {
            let Some(approval) = Approval::of(&request, &self.calls) else {
                self.refuse(&id).await?;
                continue;
            };
            let details: String = approval.details.iter().map(|line| format!("  | {line}\n")).collect();
            let question =
                Heard::Question(approval.thread_id, format!("{}\n{details}Allow it? [y/N] ", approval.headline));
            self.asked = Some((id, approval));
            self.typed.get_or_insert_with(read_lines);
            return Ok(question);
        }
        let typed = async {
            match &mut self.typed {
                Some(lines) => lines.recv().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            event = self.client.next() => return self.hear(event?).await,
            line = typed => self.answer(line).await?,
            () = time::sleep(QUIET) => {}
        }
        Ok(Heard::Nothing)
    }

    async fn hear(&mut self, event: Event) -> Result<Heard, ClientError> {
        match event {
            Event::Notification(notification) => return Ok(self.note(notification)),
            Event::Request(id, Some(request)) if self.may_ask => self.waiting.push_back((id, request)),
            Event::Request(id, _) => self.refuse(&id).await?,
            Event::Other(message) if ENDINGS.iter().any(|method| message["method"] == *method) => {
                return Err(ClientError::Unreadable(message.to_string()));
            }
            Event::Other(_) => {}
        }
        Ok(Heard::Nothing)
    }

    fn note(&mut self, notification: Box<Notification>) -> Heard {
        self.calls.note(&notification);
        if let Notification::ServerRequestResolved(resolved) = &*notification {
            self.waiting.retain(|(id, _)| *id != resolved.request_id);
            if self.asked.take_if(|(id, _)| *id == resolved.request_id).is_some() {
                return Heard::Withdrawn;
            }
        }
        Heard::Notification(notification)
    }

    /// `None` is the end of stdin, after which nobody can answer.
    async fn answer(&mut self, line: Option<String>) -> Result<(), ClientError> {
        if let Some((id, approval)) = self.asked.take() {
            let is_yes = line.as_ref().is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
            let decision = if is_yes { ApprovalDecision::Accept } else { ApprovalDecision::Decline };
            self.client.answer(&id, &approval.answer(decision)).await?;
        }
        if line.is_none() {
            (self.may_ask, self.typed) = (false, None);
            while let Some((id, _)) = self.waiting.pop_front() {
                self.refuse(&id).await?;
            }
        }
        Ok(())
    }

    async fn refuse(&self, id: &RequestId) -> Result<(), ClientError> {
        self.client.refuse(id, "the command line has nobody to ask").await
    }
}

/// On a plain thread, since the runtime would wait for a blocking task at its end.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line)));
    lines
}
