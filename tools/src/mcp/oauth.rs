//! OAuth logins to servers. The SDK discovers the issuer, registers, and renews tokens.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{Client, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialRefreshGuard,
    CredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials,
};
use rookery_domain::mcp::{Link, LoginStore, Remote};
use serde_json::json;

use super::{Failure, Route, failure::causes, http};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// One for the whole host.
pub struct Logins {
    store: Arc<dyn LoginStore>,
    /// A refresh token is good for one use, and several connections may hold it.
    renewing: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// A login that waits for its user.
pub struct Login {
    link: Arc<Link>,
    session: AuthorizationSession,
}

/// The login to one address.
#[derive(Clone)]
struct Kept {
    store: Arc<dyn LoginStore>,
    url: String,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

struct Fetcher(Client);

impl Logins {
    pub fn new(store: Arc<dyn LoginStore>) -> Self {
        Self { store, renewing: Mutex::default() }
    }

    pub async fn has(&self, remote: &Remote) -> bool {
        self.kept(remote).load().await.is_ok_and(|login| login.is_some())
    }

    /// Returns whether there was one.
    pub async fn forget(&self, remote: &Remote) -> Result<bool, String> {
        let kept = self.kept(remote);
        let _renewing = kept.renewing.lock().await;
        kept.with_store(|store, url| store.set_login(url, None)).await.map_err(|error| error.to_string())
    }

    pub async fn begin(
        &self,
        (link, remote): (&Arc<Link>, &Remote),
        route: Route,
        redirect: &str,
        scopes: Option<Vec<String>>,
    ) -> Result<Login, Failure> {
        let client = http::client(link, remote, route)?;
        let mut manager = self.manager(remote, &client).await.map_err(|error| failed(link, &error))?;
        let issuer = manager.resolve_metadata().await.map_err(|error| failed(link, &error))?;
        manager.set_metadata(issuer.metadata);
        let mut request = AuthorizationRequest::new(redirect)
            .with_client_name("Rookery")
            .with_scopes(scopes.unwrap_or_else(|| remote.oauth.scopes.clone()));
        request.client_id = remote.oauth.client_id.clone();
        request.client_secret = remote.oauth.client_secret.as_ref().map(|secret| secret.expose().to_owned());
        match AuthorizationSession::new(manager, request).await {
            // The address is handed to a browser, or to whatever else would open it.
            Ok(session) if !session.get_authorization_url().starts_with("http") => {
                Err(Failure::new(link, "names a page to log in at that is not on the web"))
            }
            Ok(session) => Ok(Login { link: link.clone(), session }),
            Err(_) if !issuer.source.is_discovered() => Err(Failure::new(link, "offers no OAuth login")),
            Err((_, error)) => Err(failed(link, &error)),
        }
    }

    /// What signs the requests to a server that the user has logged in to.
    pub(super) async fn resume(
        &self,
        link: &Link,
        remote: &Remote,
        client: &Client,
    ) -> Result<Option<AuthorizationManager>, Failure> {
        if remote.has_token() {
            return Ok(None);
        }
        let resuming = async {
            let mut manager = self.manager(remote, client).await?;
            let is_logged_in = manager.initialize_from_store().await?;
            if let (true, Some(id), Some(secret)) = (is_logged_in, &remote.oauth.client_id, &remote.oauth.client_secret)
            {
                manager.configure_client(
                    OAuthClientConfig::new(id, remote.url.expose()).with_client_secret(secret.expose()),
                )?;
            }
            Ok(is_logged_in.then_some(manager))
        };
        resuming.await.map_err(|error| failed(link, &error))
    }

    async fn manager(&self, remote: &Remote, client: &Client) -> Result<AuthorizationManager, AuthError> {
        let fetcher = Arc::new(Fetcher(client.clone()));
        let mut manager = AuthorizationManager::new_with_oauth_http_client(remote.url.expose(), fetcher).await?;
        manager.set_credential_store(self.kept(remote));
        Ok(manager)
    }

    fn kept(&self, remote: &Remote) -> Kept {
        let (url, mut all) = (remote.url.expose().to_owned(), self.renewing.lock());
        all.retain(|_, lock| Arc::strong_count(lock) > 1);
        Kept { store: self.store.clone(), renewing: all.entry(url.clone()).or_default().clone(), url }
    }
}

impl Login {
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// What the browser must come back with.
    pub fn state(&self) -> String {
        let state = |url: Url| url.query_pairs().find(|(name, _)| name == "state").map(|(_, it)| it.into_owned());
        Url::parse(self.url()).ok().and_then(state).unwrap_or_default()
    }

    /// Trades the code for tokens, and stores them.
    pub async fn finish(&self, code: &str, issuer: Option<&str>) -> Result<(), Failure> {
        let tokens = self.session.handle_callback_with_issuer(code, &self.state(), issuer).await;
        tokens.map(drop).map_err(|error| failed(&self.link, &error))
    }
}

fn failed(link: &Link, error: &AuthError) -> Failure {
    Failure::new(link, format!("could not be logged in to: {}", causes(error)))
}

impl Kept {
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn LoginStore, &str) -> Result<T, String> + Send + 'static,
    ) -> Result<T, AuthError> {
        let Self { store, url, .. } = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&*store, &url)).await;
        done.unwrap_or_else(|fault| Err(fault.to_string())).map_err(AuthError::CredentialStoreError)
    }
}

#[async_trait]
impl CredentialStore for Kept {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.with_store(|store, url| store.login(url)).await?.and_then(|it| serde_json::from_value(it).ok()))
    }

    async fn save(&self, login: StoredCredentials) -> Result<(), AuthError> {
        self.with_store(move |store, url| store.set_login(url, Some(json!(login))).map(drop)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.with_store(|store, url| store.set_login(url, None).map(drop)).await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(self.renewing.clone().lock_owned().await)))
    }
}

impl OAuthHttpClient for Fetcher {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = Some(PATIENCE);
            let mut response = self.0.execute(request).await?;
            let mut answer = ::http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            // Discovery probes the server's own address, where a stream of events may never end.
            let is_stream = |kind: &::http::HeaderValue| kind.as_bytes().starts_with(b"text/event-stream");
            while !answer.headers().get("content-type").is_some_and(is_stream)
                && let Some(chunk) = response.chunk().await?
            {
                answer.body_mut().extend_from_slice(&chunk);
                if answer.body().len() > MAX_ANSWER_BYTES {
                    return Err("the issuer's answer is larger than 1 MiB".into());
                }
            }
            Ok(answer)
        })
    }
}
