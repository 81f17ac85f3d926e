//! Hearing the host while agents work, and putting their approvals to the user, one at a time.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use rookery_protocol::{
    ApprovalDecision, ApprovalResponse, FileUpdateChange, ItemBody, ItemId, Notification, PatchChangeKind,
    ServerRequest, ThreadId, rpc::RequestId,
};
use tokio::{sync::mpsc, time};

use crate::{Client, ClientError, Event, layout::one_line};

const QUIET: Duration = Duration::from_millis(100);
/// Whoever missed one of these would wait for ever.
const ENDINGS: [&str; 2] = ["turn/completed", "comparison/completed"];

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
    /// With whether it is about a call to an MCP server, whose answer has another form.
    asked: Option<(RequestId, bool)>,
    /// The patches in flight, since an approval only names its item.
    patches: HashMap<ItemId, Vec<FileUpdateChange>>,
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
        Self { client, may_ask, waiting: VecDeque::new(), asked: None, patches: HashMap::new(), typed: None }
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
            let Some(question) = self.question(&request) else {
                self.refuse(&id).await?;
                continue;
            };
            self.asked = Some((id, matches!(*request, ServerRequest::McpElicitation(_))));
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
        match &*notification {
            Notification::ItemStarted(started) => {
                if let ItemBody::FileChange { changes, .. } = &started.item.body {
                    self.patches.insert(started.item.id, changes.clone());
                }
            }
            Notification::ItemCompleted(completed) => drop(self.patches.remove(&completed.item.id)),
            Notification::ServerRequestResolved(resolved) => {
                self.waiting.retain(|(id, _)| *id != resolved.request_id);
                if self.asked.take_if(|(id, _)| *id == resolved.request_id).is_some() {
                    return Heard::Withdrawn;
                }
            }
            _ => {}
        }
        Heard::Notification(notification)
    }

    /// Nothing for a request that a yes or a no cannot answer.
    fn question(&self, request: &ServerRequest) -> Option<Heard> {
        let (subject, wish, details) = match request {
            ServerRequest::CommandApproval(approval) => {
                let wish = format!("run this in {}", approval.cwd.display());
                (&approval.subject, wish, approval.command.lines().map(str::to_owned).collect())
            }
            ServerRequest::PermissionsApproval(approval) => {
                let asked = &approval.permissions;
                let folders = asked.file_system.iter().flat_map(|files| files.write.iter().flatten());
                let network = asked.network.iter().map(|_| "use the network".to_owned());
                let details = folders.map(|folder| format!("write in {folder:?}")).chain(network).collect();
                (&approval.subject, "widen its sandbox for this turn".into(), details)
            }
            ServerRequest::FileChangeApproval(approval) => {
                let changes = self.patches.get(&approval.subject.item_id).into_iter().flatten();
                (&approval.subject, "change files".into(), changes.flat_map(patch_lines).collect::<Vec<_>>())
            }
            ServerRequest::McpElicitation(asked) => {
                let (arguments, message) = (asked.elicitation.call_to_approve()?, one_line(&asked.elicitation.message));
                let question = format!("asks: {message}\n  | {arguments}\nAllow it? [y/N] ");
                return Some(Heard::Question(asked.thread_id, question));
            }
            _ => return None,
        };
        let reason = subject.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let details: String = details.iter().map(|line| format!("  | {line}\n")).collect();
        Some(Heard::Question(
            subject.thread_id,
            format!("asks to {}:\n{details}Allow it? [y/N] ", one_line(&(wish + &reason))),
        ))
    }

    /// `None` is the end of stdin, after which nobody can answer.
    async fn answer(&mut self, line: Option<String>) -> Result<(), ClientError> {
        if let Some((id, is_mcp)) = self.asked.take() {
            let is_yes = line.as_ref().is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
            let decision = if is_yes { ApprovalDecision::Accept } else { ApprovalDecision::Decline };
            let answer = if is_mcp {
                serde_json::json!({"action": decision})
            } else {
                serde_json::json!(ApprovalResponse { decision })
            };
            self.client.answer(&id, &answer).await?;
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

fn patch_lines(change: &FileUpdateChange) -> Vec<String> {
    let path = change.path.display();
    let heading = match &change.kind {
        PatchChangeKind::Add => format!("add {path}"),
        PatchChangeKind::Delete => return vec![format!("delete {path}")],
        PatchChangeKind::Update { move_path: None } => format!("change {path}"),
        PatchChangeKind::Update { move_path: Some(to) } => format!("move {path} to {}", to.display()),
    };
    [one_line(&heading)].into_iter().chain(change.diff.lines().map(|line| format!("  {line}"))).collect()
}

/// On a plain thread, since the runtime would wait for a blocking task at its end.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line)));
    lines
}
