//! ChatGPT logins: signing in, and keeping each call's token fresh.

mod callback;
mod issuer;
mod renewal;
mod sign_in;

pub use callback::Callback;
pub use renewal::Renewal;
use rookery_domain::{Endpoint, ErrorKind, Keeper, Login, Network, Secret, Tokens};
pub use sign_in::{DeviceCode, SignIn};

pub use self::issuer::revoke;
use self::renewal::Need;
use crate::{Failure, Providers};

const WORKSPACE_HEADER: &str = "ChatGPT-Account-ID";

impl Providers {
    /// Sends a request to an endpoint that has a login. If the token is rejected, it goes once more with a new one.
    ///
    /// `send` is given the endpoint with the token as its key, and returns failures that are not yet published.
    /// That endpoint comes back with the answer, for redacting what follows.
    pub(crate) async fn with_login<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        endpoint: &Endpoint,
        login: &Login,
        send: impl Fn(Endpoint) -> F,
    ) -> Result<(T, Endpoint), Failure> {
        let mut rejected = None;
        loop {
            let tokens = self.tokens(login, &endpoint.network, rejected.as_ref()).await;
            let tokens = tokens.map_err(|failure| failure.published(endpoint))?;
            let mut authorized = Endpoint { key: Some(tokens.access.clone()), login: None, ..endpoint.clone() };
            authorized.headers.extend(tokens.workspace().map(|id| (WORKSPACE_HEADER.to_owned(), Secret::new(id))));
            match send(authorized.clone()).await {
                Ok(answer) => return Ok((answer, authorized)),
                Err(failure) if failure.rejects_credentials() && rejected.is_none() => rejected = Some(tokens.access),
                Err(failure) => {
                    // Only so that it is redacted too.
                    authorized.headers.extend(rejected.map(|token| (String::new(), token)));
                    return Err(failure.published(&authorized));
                }
            }
        }
    }

    /// Renews the endpoint's login now, if Rookery keeps it.
    pub async fn renew_login(&self, endpoint: &Endpoint) -> Result<(), Failure> {
        let Some(Login { account, keeper: Keeper::Stored(store, issuer) }) = &endpoint.login else { return Ok(()) };
        let renewed = self.renewal.tokens(store, issuer, &endpoint.network, account, Need::New).await;
        renewed.map(drop).map_err(|failure| failure.published(endpoint))
    }

    /// Fails if the issuer is known to have refused the endpoint's login. Asks nobody.
    pub async fn check_login(&self, endpoint: &Endpoint) -> Result<(), Failure> {
        let Some(Login { keeper: Keeper::Stored(store, issuer), .. }) = &endpoint.login else { return Ok(()) };
        self.renewal.refusal(store, issuer).await.map_or(Ok(()), |failure| Err(failure.published(endpoint)))
    }

    /// Returns once no login is being renewed. To exit before that could lose a token that replaces a spent one.
    pub async fn finish_renewal(&self) {
        self.renewal.finish().await;
    }

    async fn tokens(&self, login: &Login, network: &Network, rejected: Option<&Secret>) -> Result<Tokens, Failure> {
        match &login.keeper {
            Keeper::Client(supplier) => supplier.supply(rejected).await.map_err(unauthorized),
            Keeper::Stored(store, issuer) => {
                let need = rejected.cloned().map_or(Need::Unexpired, Need::OtherThan);
                self.renewal.tokens(store, issuer, network, &login.account, need).await
            }
        }
    }
}

fn unauthorized(message: impl Into<String>) -> Failure {
    Failure::fatal(ErrorKind::Unauthorized, message)
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::fatal(ErrorKind::Other, message)
}
