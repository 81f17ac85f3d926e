//! Methods about the server as a whole.

use std::{env::consts, sync::Arc};

use rookery_actors::{Census, Peer, Reply, Standing};
use rookery_protocol::{
    ConnectionStatus, InitializeParams, InitializeResponse, PROTOCOL_LEVEL, ServerInfo, ServerStatusParams,
    ServerStatusResponse, VERSION, attach::Role, rpc,
};

use super::{Call, Handled, blocking};
use crate::connection::Session;

const EXTENSIONS: [&str; 12] = [
    "seq",
    "afterSeq",
    "continueTurn",
    "idempotencyKey",
    "workspace",
    "restoreFiles",
    "comparison",
    "budget",
    "board",
    "server/status",
    "store",
    "import",
];
const MAX_CLIENT_NAME_CHARS: usize = 100;

pub(super) fn initialize(session: &Arc<Session>, params: InitializeParams, reply: &Reply) -> Handled {
    let name: String = params.client_info.name.chars().take(MAX_CLIENT_NAME_CHARS).collect();
    let user_agent = format!("{name}/{PROTOCOL_LEVEL} (rookery; {VERSION})");
    let peer = Peer::new(name, params.capabilities.unwrap_or_default(), session.outbox.clone());
    let peer = Arc::new(peer.with_standing(standing(session)?));
    session.peer.set(peer.clone()).map_err(|_| rpc::Error::invalid("Already initialized"))?;
    if let Some(Role::Keeper(_)) = session.role {
        tokio::spawn(crate::keepers::recall(session.clone(), peer));
    }
    reply.send(&InitializeResponse {
        user_agent,
        codex_home: session.host.home.0.clone(),
        platform_family: consts::FAMILY.into(),
        platform_os: consts::OS.into(),
        rookery: ServerInfo {
            version: VERSION.into(),
            extensions: EXTENSIONS.map(String::from).into(),
            sandbox: session.host.agents.sandbox(),
        },
    });
    Ok(())
}

fn standing(session: &Session) -> Result<Standing, rpc::Error> {
    Ok(match session.role {
        None => Standing::Alone,
        Some(Role::Keeper(id)) => Standing::Keeper(id.to_string().into()),
        Some(Role::Kept(id)) => {
            let keeper = session.host.keeper(id).ok_or_else(|| rpc::Error::overloaded("the server is restarting"))?;
            Standing::KeptBy(keeper)
        }
    })
}

pub(super) async fn rate_limits(call: Call, params: rookery_protocol::RateLimitsReadParams) -> Handled {
    let config = call.session.config(None)?;
    let provider = params.model_provider.unwrap_or_else(|| config.default_provider());
    let endpoint = config.access(&provider).map_err(rpc::Error::invalid)?.endpoint;
    call.answer(&rookery_protocol::RateLimitsResponse { rate_limits: call.agents().rate_limits(&endpoint) })
}

/// Works while the store does not, since that is when it is needed.
pub(super) async fn status(call: Call, _: ServerStatusParams) -> Handled {
    call.session.wait_for_room(&call.reply).await;
    let host = call.session.host.clone();
    let connection = |session: &Arc<Session>| ConnectionStatus {
        client: session.client_name().unwrap_or_default().into(),
        threads: session.peer.get().map_or(0, |peer| peer.followed(None, usize::MAX).len()),
        queued_bytes: session.outbox.unread_bytes(),
    };
    let survey = move || {
        let Census { scheduler, restarts, totals, threads, comparisons, mcp_servers } = host.agents.census();
        call.answer(&ServerStatusResponse {
            version: VERSION.into(),
            pid: std::process::id(),
            home: host.home.0.clone(),
            uptime_ms: host.started.elapsed().as_millis() as u64,
            sandbox: host.agents.sandbox(),
            connections: host.sessions().iter().map(connection).collect(),
            store: host.agents.store().status(),
            scheduler,
            restarts,
            totals,
            threads,
            comparisons,
            mcp_servers,
        })
    };
    blocking(survey).await?
}
