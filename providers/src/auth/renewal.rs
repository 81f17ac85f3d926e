//! Renews the stored login, once for everybody. A refresh token works only once, and Codex may hold it too.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rookery_domain::{ErrorKind, Issuer, Network, Secret, TokenStore, Tokens};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use super::{failed, issuer::Client, unauthorized};
use crate::Failure;

/// A token is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(5 * 60);
/// After an attempt, only a rejected token is renewed for this long: the issuer may be down, or our clock wrong.
const REST: Duration = Duration::from_secs(30);
/// How long a call whose token is still good waits for a new one. The refresh goes on without it.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Renewal(Arc<Mutex<History>>);

pub enum Need {
    Unexpired,
    /// The backend has rejected this one.
    OtherThan(Secret),
    New,
}

#[derive(Default)]
struct History {
    latest: Option<Attempt>,
    /// A spent refresh token, and its successors that could not be written. To forget them would end the login.
    unsaved: Option<(Secret, Tokens)>,
}

#[derive(Clone)]
struct Attempt {
    refresh_token: Secret,
    issuer: Issuer,
    ended: Instant,
    failure: Option<Failure>,
}

struct Request {
    store: Arc<dyn TokenStore>,
    issuer: Issuer,
    network: Network,
    account: Secret,
    need: Need,
    made: Instant,
}

impl Renewal {
    pub async fn tokens(
        &self,
        store: &Arc<dyn TokenStore>,
        issuer: &Issuer,
        network: &Network,
        account: &Secret,
        need: Need,
    ) -> Result<Tokens, Failure> {
        let (store, issuer, network, account) = (store.clone(), issuer.clone(), network.clone(), account.clone());
        let request = Arc::new(Request { store, issuer, network, account, need, made: Instant::now() });
        let mut serving = pin!(self.serve_in_turn(request.clone()));
        if matches!(request.need, Need::Unexpired) {
            if let Ok(served) = timeout(PATIENCE, &mut serving).await {
                return served;
            }
            if let Some(tokens) = request.load().await.ok().filter(|it| !expires_within(it, Duration::ZERO)) {
                return Ok(tokens);
            }
        }
        serving.await
    }

    async fn serve_in_turn(&self, request: Arc<Request>) -> Result<Tokens, Failure> {
        let mut history = self.0.clone().lock_owned().await;
        // A task of its own, which saves the new tokens even if the caller is interrupted.
        let serving = tokio::spawn(async move { request.serve(&mut history).await });
        serving.await.map_err(|fault| failed(fault.to_string()))?
    }

    /// Why the issuer has refused the stored refresh token, if it has. Waits for no refresh.
    pub async fn refusal(&self, store: &Arc<dyn TokenStore>, issuer: &Issuer) -> Option<Failure> {
        let latest = self.0.try_lock().ok()?.latest.clone().filter(|latest| latest.issuer == *issuer)?;
        let failure = latest.failure.filter(|failure| failure.error.kind == ErrorKind::Unauthorized)?;
        let store = store.clone();
        let stored = spawn_blocking(move || store.load()).await.ok()?.ok()??;
        (stored.refresh == Some(latest.refresh_token)).then_some(failure)
    }

    pub async fn finish(&self) {
        drop(self.0.lock().await);
    }
}

impl Request {
    async fn serve(&self, history: &mut History) -> Result<Tokens, Failure> {
        self.save(history).await?;
        let old = self.load().await?;
        let is_rejected = match &self.need {
            Need::Unexpired => false,
            Need::OtherThan(rejected) => *rejected == old.access,
            Need::New => true,
        };
        let is_resting = history.latest.as_ref().is_some_and(|latest| latest.ended.elapsed() < REST);
        if !is_rejected && (is_resting || !expires_within(&old, MARGIN)) {
            return Ok(old);
        }
        let refreshed = self.refresh(&old, history).await;
        self.save(history).await?;
        // Only what is in the file is used. That also covers a Codex that got to the issuer first.
        let stored = self.load().await?;
        let is_usable = stored.access != old.access || !(is_rejected || expires_within(&old, Duration::ZERO));
        match refreshed {
            Err(failure) if !is_usable => Err(failure),
            _ => Ok(stored),
        }
    }

    async fn refresh(&self, old: &Tokens, history: &mut History) -> Result<(), Failure> {
        let expired = || unauthorized("the ChatGPT login has expired: log in again with `rookery login`");
        let refresh_token = old.refresh.clone().ok_or_else(expired)?;
        if let Some(latest) = history.latest.as_ref().filter(|it| it.refresh_token == refresh_token)
            && let Some(failure) = latest.failure.as_ref().filter(|_| latest.issuer == self.issuer)
            // A refusal is final. Any other failure is shared with those who were waiting for that attempt.
            && (failure.error.kind == ErrorKind::Unauthorized || latest.ended >= self.made)
        {
            return Err(failure.clone());
        }
        let outcome = Client::holding(old, &self.issuer, &self.network)?.refresh(old, &refresh_token).await;
        history.latest = Some(Attempt {
            refresh_token: refresh_token.clone(),
            issuer: self.issuer.clone(),
            ended: Instant::now(),
            failure: outcome.as_ref().err().cloned(),
        });
        history.unsaved = Some((refresh_token, outcome?));
        Ok(())
    }

    async fn save(&self, history: &mut History) -> Result<(), Failure> {
        if let Some((spent, tokens)) = history.unsaved.clone() {
            let unsaved = |cause| format!("the renewed ChatGPT login is not used until it is saved: {cause}");
            self.in_store(move |store| store.rotate(&spent, &tokens).map_err(unsaved)).await?;
            history.unsaved = None;
        }
        Ok(())
    }

    async fn load(&self) -> Result<Tokens, Failure> {
        match self.in_store(|store| store.load()).await? {
            Some(tokens) if tokens.account() == self.account => Ok(tokens),
            Some(_) => Err(unauthorized("another ChatGPT account has logged in; the next turn will use it")),
            None => Err(unauthorized("the ChatGPT login is gone: log in again with `rookery login`")),
        }
    }

    async fn in_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn TokenStore) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Failure> {
        let store = self.store.clone();
        spawn_blocking(move || work(&*store)).await.unwrap_or_else(|fault| Err(fault.to_string())).map_err(failed)
    }
}

fn expires_within(tokens: &Tokens, span: Duration) -> bool {
    let then = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + span;
    tokens.expires_at().is_some_and(|expiry| expiry <= then.as_secs())
}
