//! Listing sessions, and opening new and stored ones.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;
use rookery_protocol::{
    CwdFilter, McpStatusDetail, McpStatusListParams, ModelListParams, ThreadId, ThreadListParams, ThreadOverrides,
    ThreadResumeParams, ThreadSortKey, ThreadStartParams, TurnStatus,
};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::{
    Sessions,
    asking::EditorUser,
    choices::Choices,
    editor::{Editor, Responder},
    errors::{invalid, not_found},
    session::Session,
    transcript::Transcript,
};
use crate::{
    Client,
    bridge::{Dialer, Following, User},
    ids::PAGE_SIZE,
    threads,
};

const MAX_WAITING_COMMANDS: usize = 64;
const SESSIONS_IN_A_PAGE: u32 = 100;

pub struct Opening {
    stored: Option<ThreadId>,
    replays: bool,
    overrides: ThreadOverrides,
    options: Vec<acp::InitialSessionConfigOption>,
}

impl Opening {
    pub fn new(request: acp::NewSessionRequest) -> acp::Result<Self> {
        let overrides = overrides(request.cwd, request.additional_directories, request.mcp_servers)?;
        Ok(Self { stored: None, replays: false, overrides, options: request.config_options })
    }

    pub fn load(request: acp::LoadSessionRequest) -> acp::Result<Self> {
        let overrides = overrides(request.cwd, request.additional_directories, request.mcp_servers)?;
        Ok(Self {
            stored: Some(thread(&request.session_id)?),
            replays: true,
            overrides,
            options: request.config_options,
        })
    }

    pub fn resume(request: acp::ResumeSessionRequest) -> acp::Result<Self> {
        let overrides = overrides(request.cwd, request.additional_directories, request.mcp_servers)?;
        Ok(Self {
            stored: Some(thread(&request.session_id)?),
            replays: false,
            overrides,
            options: request.config_options,
        })
    }

    pub fn stored(&self) -> Option<acp::SessionId> {
        self.stored.map(|thread| acp::SessionId::new(thread.to_string()))
    }

    /// For a session that is open already. Its prompts go on.
    pub(super) async fn repeat(self, session: &mut Session) -> acp::Result<acp::LoadSessionResponse> {
        let opened = session.following.reopen(self.resuming(session.following.thread_id())).await?;
        self.await_servers(session.following.client(), opened.thread.id).await;
        session.reopened(opened, self.replays).await;
        self.choose_options(session).await?;
        Ok(loaded(session))
    }

    /// Answers the request, and then serves the session to its end.
    pub(super) async fn serve(self, dialer: Dialer, editor: Editor, sessions: Sessions, responder: Responder) {
        let is_new = self.stored.is_none();
        let session = match self.open(dialer, editor).await {
            Ok(session) => session,
            Err(error) => return responder.refuse(error).await,
        };
        let (mailbox, commands) = mpsc::channel(MAX_WAITING_COMMANDS);
        sessions.insert(session.id().clone(), mailbox);
        let response = if is_new {
            let (modes, options) = (session.choices().modes(), session.choices().options());
            json!(acp::NewSessionResponse::new(session.id().clone()).modes(modes).config_options(options))
        } else {
            json!(loaded(&session))
        };
        responder.send(Ok(response)).await;
        session.serve(commands).await;
    }

    async fn open(self, dialer: Dialer, editor: Editor) -> acp::Result<Session> {
        let client = dialer.connect(EditorUser::CLIENT_NAME).await?;
        let opened = match self.stored {
            None => client.request(ThreadStartParams { overrides: self.overrides.clone(), ..<_>::default() }).await?,
            Some(thread_id) => client.request(self.resuming(thread_id)).await?,
        };
        self.await_servers(&client, opened.thread.id).await;
        let model_provider = Some(opened.model_provider.clone());
        // Without the list, the session still works with the model that it has.
        let models = client.request(ModelListParams { cursor: None, limit: Some(PAGE_SIZE), model_provider }).await;
        let choices = Choices::new(&opened, models.map(|models| models.data).unwrap_or_default());

        let (session_id, thread) = (acp::SessionId::new(opened.thread.id.to_string()), opened.thread);
        let shows_notices = editor.is_able(|it| it.session.as_ref().is_some_and(|session| session.notices.is_some()));
        let mut transcript = Transcript::new(thread.id, opened.cwd, shows_notices);
        for turn in &thread.turns {
            for update in transcript.replay(turn) {
                editor.update(&session_id, update).await;
            }
        }
        let unfinished = thread.turns.last().filter(|turn| turn.status == TurnStatus::InProgress).map(|turn| turn.id);
        let user = EditorUser { editor, session_id, transcript: Arc::new(Mutex::new(transcript)) };
        let config = self.overrides.config.clone();
        let following = Following::new(dialer, client, user.clone(), (thread.id, thread.seq), config);
        let mut session = Session::new(following, user, choices, unfinished);
        self.choose_options(&mut session).await?;
        Ok(session)
    }

    /// Looking at a session spends no tokens: the next prompt continues a parked turn.
    fn resuming(&self, thread_id: ThreadId) -> ThreadResumeParams {
        let (overrides, exclude_turns) = (self.overrides.clone(), Some(!self.replays));
        ThreadResumeParams { overrides, exclude_turns, continue_turn: Some(false), ..threads::following(thread_id) }
    }

    /// A turn waits only briefly for servers whose tools are unknown. One that fails is reported with the turn.
    async fn await_servers(&self, client: &Client, thread_id: ThreadId) {
        if self.overrides.config.is_some() {
            let (thread_id, detail) = (Some(thread_id), Some(McpStatusDetail::ToolsAndAuthOnly));
            let _ = client.request(McpStatusListParams { thread_id, detail, ..<_>::default() }).await;
        }
    }

    async fn choose_options(self, session: &mut Session) -> acp::Result<()> {
        for option in self.options {
            session.set_option(&option.config_id, &option.value).await?;
        }
        Ok(())
    }
}

fn loaded(session: &Session) -> acp::LoadSessionResponse {
    acp::LoadSessionResponse::new().modes(session.choices().modes()).config_options(session.choices().options())
}

fn thread(id: &acp::SessionId) -> acp::Result<ThreadId> {
    id.0.parse().map_err(|_| not_found(format!("there is no session {:.100}", id.0)))
}

fn overrides(cwd: PathBuf, others: Vec<PathBuf>, servers: Vec<acp::McpServer>) -> acp::Result<ThreadOverrides> {
    let roots: Vec<PathBuf> = [cwd.clone()].into_iter().chain(others).collect();
    if let Some(folder) = roots.iter().find(|folder| !folder.is_absolute()) {
        return Err(invalid(format!("the folder {folder:?} is not an absolute path")));
    }
    let tables = servers.into_iter().map(server_table).collect::<acp::Result<Map<_, _>>>()?;
    let config = (!tables.is_empty()).then(|| Map::from_iter([("mcp_servers".to_owned(), tables.into())]));
    Ok(ThreadOverrides { cwd: Some(cwd), runtime_workspace_roots: Some(roots), config, ..<_>::default() })
}

/// The server's name, and its table as in `config.toml`.
fn server_table(server: acp::McpServer) -> acp::Result<(String, Value)> {
    match server {
        acp::McpServer::Stdio(server) => {
            let env: Map<_, _> = server.env.into_iter().map(|it| (it.name, it.value.into())).collect();
            Ok((server.name, json!({"command": server.command, "args": server.args, "env": env})))
        }
        acp::McpServer::Http(server) => {
            let headers: Map<_, _> = server.headers.into_iter().map(|it| (it.name, it.value.into())).collect();
            Ok((server.name, json!({"url": server.url, "http_headers": headers})))
        }
        _ => Err(invalid("an MCP server must be on stdio or on streamable HTTP")),
    }
}

pub async fn list(dialer: &Dialer, request: acp::ListSessionsRequest) -> acp::Result<acp::ListSessionsResponse> {
    let params = ThreadListParams {
        cursor: request.cursor,
        limit: Some(SESSIONS_IN_A_PAGE),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        cwd: request.cwd.map(CwdFilter::One),
        ..<_>::default()
    };
    let page = dialer.connect(EditorUser::CLIENT_NAME).await?.request(params).await?;
    let sessions = page.data.iter().map(|thread| {
        let updated = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(thread.updated_at));
        let session = acp::SessionInfo::new(thread.id.to_string(), &thread.cwd);
        session.title(threads::title(thread)).updated_at(updated.to_string())
    });
    Ok(acp::ListSessionsResponse::new(sessions.collect()).next_cursor(page.next_cursor))
}
