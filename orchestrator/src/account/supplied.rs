//! Tokens that a client supplies and renews. They are in memory only, and go when its connection does.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use rookery_config::Supplied;
use rookery_domain::{Secret, Supply, TokenSupplier, Tokens};
use rookery_protocol::{ChatgptAuthTokens, Credential, TokensRefreshParams, TokensRefreshReason};
use tokio::time::timeout;

use super::secret;
use crate::connection::Session;

const PATIENCE: Duration = Duration::from_secs(30);
const GONE: &str = "the client that supplied the ChatGPT login has logged out or gone";

type Renewal = Shared<BoxFuture<'static, Result<(), String>>>;

pub struct Supplier {
    session: Weak<Session>,
    /// The latest request to the client. All calls that need it share it while it lasts.
    renewal: Mutex<Option<Renewal>>,
}

/// Makes these the connection's login. Its running turns take them up too.
pub fn supply(session: &Arc<Session>, given: ChatgptAuthTokens) -> Result<(), String> {
    let access = secret("access token", given.access_token)?;
    let workspace = secret("account id", Credential(given.chatgpt_account_id))?.expose().to_owned();
    let tokens = Tokens { access, refresh: None, id: None, workspace: Some(workspace) };
    session.config(None).map_err(|error| error.message)?.login_settings().admit(&tokens)?;
    let new_supplier = || Arc::new(Supplier { session: Arc::downgrade(session), renewal: Mutex::default() });
    let supplier = session.logins.supplier.get_or_init(new_supplier).clone();
    session.source().supply(Some(Supplied { tokens, plan: given.chatgpt_plan_type, supplier }));
    Ok(())
}

impl TokenSupplier for Supplier {
    fn supply<'a>(&'a self, rejected: Option<&'a Secret>) -> Supply<'a> {
        Box::pin(async move {
            let tokens = self.current()?;
            if Some(&tokens.access) != rejected {
                return Ok(tokens);
            }
            self.renewal(tokens)?.await?;
            self.current()
        })
    }
}

impl Supplier {
    fn current(&self) -> Result<Tokens, String> {
        Ok(self.session.upgrade().and_then(|session| session.source().supplied()).ok_or(GONE)?.tokens)
    }

    fn renewal(&self, old: Tokens) -> Result<Renewal, String> {
        let mut latest = self.renewal.lock();
        if let Some(running) = latest.as_ref().filter(|renewal| renewal.peek().is_none()) {
            return Ok(running.clone());
        }
        let renewal = renew(self.session.upgrade().ok_or(GONE)?, old).boxed().shared();
        // So that the answer is taken even if every call that waits for it is interrupted.
        tokio::spawn(renewal.clone());
        Ok(latest.insert(renewal).clone())
    }
}

async fn renew(session: Arc<Session>, old: Tokens) -> Result<(), String> {
    let params =
        TokensRefreshParams { reason: TokensRefreshReason::Unauthorized, previous_account_id: old.workspace() };
    let answer = timeout(PATIENCE, session.questions.ask(TokensRefreshParams::METHOD, &params)).await;
    // A logout or a login that came meanwhile stands.
    if session.source().supplied().is_none_or(|supplied| supplied.tokens != old) {
        return Ok(());
    }
    // The client's own words are left out, since they may repeat a token.
    let given = match answer.map(|result| result.map(|result| serde_json::from_str(result.get()))) {
        Ok(Some(Ok(given))) => Ok(given),
        Ok(Some(Err(_))) => Err("its answer lacks `accessToken` or `chatgptAccountId`".to_owned()),
        Ok(None) => Err("it answered with an error".to_owned()),
        Err(_) => Err(format!("it did not answer in {PATIENCE:?}")),
    };
    given.and_then(|given| supply(&session, given)).map_err(|cause| {
        format!("the ChatGPT token was rejected, and the client did not renew it ({cause}): log in again there")
    })
}
