//! `rookery acp`: the Agent Client Protocol, version 1, for editors. A session is a thread, under the same id.

mod asking;
mod choices;
mod content;
mod editor;
mod errors;
mod opening;
mod session;
mod tool_calls;
mod transcript;

use std::{collections::HashMap, sync::Arc, time::Duration};

use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use parking_lot::Mutex;
use rookery_protocol::{VERSION, rpc};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::{io::BufReader, sync::mpsc, task::JoinSet};

use self::{
    editor::{Editor, Incoming, Responder},
    errors::invalid,
    opening::Opening,
    session::Command,
};
use crate::bridge::{self, BridgeError, Dialer, MAX_CONNECTIONS};

/// How long the requests that came before the end of stdin have to be answered.
const FAREWELL: Duration = Duration::from_secs(5);

/// Serves until stdin ends.
pub fn serve(dialer: Dialer) -> Result<(), BridgeError> {
    bridge::run(async {
        let (editor, writing) = Editor::new(tokio::io::stdout());
        let mut agent = Agent { dialer, editor, sessions: <_>::default(), tasks: JoinSet::new() };
        let mut input = BufReader::new(tokio::io::stdin());
        while let Some(message) = agent.editor.receive(&mut input).await.map_err(BridgeError::Stdio)? {
            agent.handle(message).await;
        }
        let farewell = async {
            agent.finish().await;
            writing.await
        };
        let _ = tokio::time::timeout(FAREWELL, farewell).await;
        Ok(())
    })
}

struct Agent {
    dialer: Dialer,
    editor: Editor,
    sessions: Sessions,
    tasks: JoinSet<()>,
}

/// The mailboxes of the open sessions. `None` once stdin has ended.
#[derive(Clone)]
struct Sessions(Arc<Mutex<Option<Mailboxes>>>);

type Mailboxes = HashMap<acp::SessionId, mpsc::Sender<Command>>;

impl Default for Sessions {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(HashMap::new()))))
    }
}

impl Sessions {
    fn insert(&self, id: acp::SessionId, mailbox: mpsc::Sender<Command>) {
        if let Some(sessions) = &mut *self.0.lock() {
            sessions.retain(|_, mailbox| !mailbox.is_closed());
            sessions.insert(id, mailbox);
        }
    }

    fn mailbox(&self, id: &acp::SessionId) -> Option<mpsc::Sender<Command>> {
        self.0.lock().as_ref()?.get(id).cloned()
    }
}

impl Agent {
    /// Waits for no host, so that one session cannot hold up another, and a cancellation comes after its prompt.
    async fn handle(&mut self, Incoming { responder, method, params }: Incoming) {
        let params = params.as_deref();
        match responder {
            Some(responder) => {
                if let Err(error) = self.request(&method, params, responder.clone()).await {
                    responder.refuse(error).await;
                }
            }
            None if method == "session/cancel" => {
                if let Ok(acp::CancelNotification { session_id, .. }) = parse(&method, params) {
                    // A session that is not open has nothing to cancel.
                    let _ = self.post(&session_id, Command::Cancel).await;
                }
            }
            None => {}
        }
    }

    async fn request(&mut self, method: &str, params: Option<&RawValue>, responder: Responder) -> acp::Result<()> {
        match method {
            "initialize" => {
                let request: acp::InitializeRequest = parse(method, params)?;
                self.editor.set_abilities(request.client_capabilities);
                responder.send(Ok(introduction())).await;
                Ok(())
            }
            "authenticate" => Err(invalid("there is no way to sign in from here: run `rookery login`, or set a key")),
            "session/new" => self.open(Opening::new(parse(method, params)?)?, responder).await,
            "session/load" => self.open(Opening::load(parse(method, params)?)?, responder).await,
            "session/resume" => self.open(Opening::resume(parse(method, params)?)?, responder).await,
            "session/list" => {
                let (dialer, request) = (self.dialer.clone(), parse(method, params)?);
                self.spawn(async move { responder.send(opening::list(&dialer, request).await).await })
            }
            "session/prompt" => {
                let request: acp::PromptRequest = parse(method, params)?;
                self.post(&request.session_id, Command::Prompt(content::input(request.prompt)?, responder)).await
            }
            "session/set_mode" => {
                let request: acp::SetSessionModeRequest = parse(method, params)?;
                self.post(&request.session_id, Command::SetMode(request.mode_id, responder)).await
            }
            "session/set_config_option" => {
                let request: acp::SetSessionConfigOptionRequest = parse(method, params)?;
                self.post(&request.session_id, Command::SetOption(request.config_id, request.value, responder)).await
            }
            "session/close" => {
                let request: acp::CloseSessionRequest = parse(method, params)?;
                self.post(&request.session_id, Command::Close(responder)).await
            }
            _ => Err(acp::Error::new(acp::ErrorCode::MethodNotFound.into(), format!("unknown method {method:.100}"))),
        }
    }

    async fn open(&mut self, opening: Opening, responder: Responder) -> acp::Result<()> {
        if let Some(mailbox) = opening.stored().and_then(|id| self.sessions.mailbox(&id))
            && let Ok(place) = mailbox.reserve().await
        {
            place.send(Command::Reopen(Box::new(opening), responder));
            return Ok(());
        }
        self.spawn(opening.serve(self.dialer.clone(), self.editor.clone(), self.sessions.clone(), responder))
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> acp::Result<()> {
        while self.tasks.try_join_next().is_some() {}
        if self.tasks.len() >= MAX_CONNECTIONS {
            return Err(errors::internal(format!("{MAX_CONNECTIONS} sessions are open already: close one")));
        }
        self.tasks.spawn(task);
        Ok(())
    }

    async fn post(&self, id: &acp::SessionId, command: Command) -> acp::Result<()> {
        let unknown = || errors::not_found(format!("the session {:.100} is not open: load it first", id.0));
        self.sessions.mailbox(id).ok_or_else(unknown)?.send(command).await.map_err(|_| unknown())
    }

    /// Each session ends once its mailbox is empty, and that parks its turn.
    async fn finish(self) {
        self.sessions.0.lock().take();
        self.tasks.join_all().await;
    }
}

fn parse<T: DeserializeOwned>(method: &str, params: Option<&RawValue>) -> acp::Result<T> {
    rpc::parse_params(method, params).map_err(|error| invalid(error.message))
}

fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .additional_directories(acp::SessionAdditionalDirectoriesCapabilities::new());
    let abilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    let name = acp::Implementation::new("rookery", VERSION).title("Rookery".to_owned());
    acp::InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(abilities).agent_info(name)
}
