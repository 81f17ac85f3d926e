//! OAuth logins to MCP servers.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use rookery_protocol::{
    McpLoginCompletedNotification, McpLoginParams, McpLoginResponse, McpLogoutParams, McpLogoutResponse, Notification,
    rpc,
};
use rookery_providers::Callback;
use tokio::{sync::oneshot, task::JoinHandle, time::timeout};

use super::{Call, Handled, Scope};

const DEFAULT_PATIENCE_SECONDS: u32 = 300;

/// A connection's logins that wait for their user, by the server's name. Dropping a sender cancels its login.
#[derive(Default)]
pub struct McpLogins(Mutex<HashMap<String, Waiting>>);

type Waiting = (oneshot::Sender<()>, JoinHandle<()>);

pub async fn login(call: Call, McpLoginParams { name, scopes, thread_id, timeout_secs }: McpLoginParams) -> Handled {
    let server = Scope::of(&call, thread_id).await?.server(&call, &name)?;
    // An earlier login may hold the port.
    let earlier = call.session.mcp_logins.0.lock().remove(&name).map(|(_, task)| task);
    if let Some(task) = earlier {
        let _ = task.await;
    }
    let port = server.remote().map_or(0, |remote| remote.oauth.callback_port);
    let unavailable = |cause| rpc::Error::invalid(format!("cannot listen for the browser on port {port}: {cause}"));
    let mut callback = Callback::bind(port).await.map_err(unavailable)?;
    let login = server.begin_login(&callback.url, scopes).await.map_err(rpc::Error::invalid)?;
    callback.expect(login.state());
    let login_id = Some(uuid::Uuid::now_v7().to_string());
    call.answer(&McpLoginResponse { authorization_url: login.url().to_owned(), login_id: login_id.clone() })?;

    let (session, peer, (wanted, cancelled), key) =
        (call.session.clone(), call.peer.clone(), oneshot::channel(), name.clone());
    let task = tokio::spawn(async move {
        let patience = Duration::from_secs(timeout_secs.unwrap_or(DEFAULT_PATIENCE_SECONDS).into());
        let code = tokio::select! {
            code = timeout(patience, callback.code()) => match code {
                Ok(code) => code.map_err(|failure| failure.to_string()),
                Err(_) => Err(format!("the browser did not come back within {patience:?}")),
            },
            _ = cancelled => Err("a later login took its place".to_owned()),
            () = session.closed() => return,
        };
        let error = match code {
            Ok(code) => login.finish(&code, callback.issuer.as_deref()).await.err().map(|failure| failure.message),
            Err(cause) => Some(cause),
        };
        let success = error.is_none();
        if success {
            server.login_changed();
            server.prepare().await;
        }
        callback.close(success).await;
        let completed = McpLoginCompletedNotification { name, thread_id, login_id, success, error };
        peer.notify(&Notification::McpLoginCompleted(completed));
    });
    let mut waiting = call.session.mcp_logins.0.lock();
    waiting.retain(|_, (_, task)| !task.is_finished());
    waiting.insert(key, (wanted, task));
    Ok(())
}

pub async fn logout(call: Call, McpLogoutParams { name, thread_id }: McpLogoutParams) -> Handled {
    let server = Scope::of(&call, thread_id).await?.server(&call, &name)?;
    call.answer(&McpLogoutResponse { was_logged_in: server.log_out().await.map_err(rpc::Error::invalid)? })
}
