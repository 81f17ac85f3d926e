//! One HTTP client, and so one pool of connections, for each set of network settings.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{Client, NoProxy, Proxy, Url, redirect};
use rookery_domain::{ErrorKind, Network};
use tokio::sync::OnceCell;

use super::{root_cause, tls};
use crate::Failure;

const MAX_POOLS: usize = 16;
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 512;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The pool used last is first.
#[derive(Default)]
pub struct Pools(Mutex<Vec<Arc<Pool>>>);

struct Pool {
    network: Network,
    /// Whether it is for `https` URLs. The other kind has its own proxy, and rarely needs certificates.
    secure: bool,
    client: OnceCell<Client>,
}

impl Pools {
    pub async fn client(&self, network: &Network, url: &Url) -> Result<Client, Failure> {
        let pool = self.pool(network, url.scheme() == "https");
        pool.client.get_or_try_init(|| pool.build()).await.cloned()
    }

    fn pool(&self, network: &Network, secure: bool) -> Arc<Pool> {
        let mut pools = self.0.lock();
        let pool = match pools.iter().position(|pool| pool.secure == secure && pool.network == *network) {
            Some(at) => pools.remove(at),
            None => Arc::new(Pool { network: network.clone(), secure, client: OnceCell::new() }),
        };
        pools.truncate(MAX_POOLS - 1);
        pools.insert(0, pool.clone());
        pool
    }
}

impl Pool {
    async fn build(&self) -> Result<Client, Failure> {
        let proxy = self.proxy()?;
        let needs_roots = self.secure || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let roots = if needs_roots { tls::roots(&self.network).await? } else { rustls::RootCertStore::empty() };
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls::config(roots)?)
            .user_agent(concat!("rookery/", env!("CARGO_PKG_VERSION")))
            // Following one would mean keeping the body, and might hand headers and the query to another origin.
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
            .http1_only()
            // Or reqwest would look for proxies in the process's environment.
            .no_proxy();
        if let Some(proxy) = proxy {
            let exceptions = self.network.no_proxy.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(Proxy::all(proxy).map_err(|_| invalid_proxy())?.no_proxy(exceptions));
        }
        builder.build().map_err(|error| {
            Failure::fatal(ErrorKind::Other, format!("cannot set up HTTP: {}", root_cause(&error.without_url())))
        })
    }

    fn proxy(&self) -> Result<Option<Url>, Failure> {
        let setting = if self.secure { &self.network.https_proxy } else { &self.network.http_proxy };
        let setting = setting.as_ref().map(|proxy| proxy.expose().trim()).filter(|proxy| !proxy.is_empty());
        setting.map(|proxy| proxy_url(proxy).ok_or_else(invalid_proxy)).transpose()
    }
}

/// Reads a proxy's address, whose scheme may be left out.
pub fn proxy_url(setting: &str) -> Option<Url> {
    let scheme = if setting.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", setting.trim())).ok()?;
    matches!(url.scheme(), "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h").then_some(url)
}

/// Does not quote the address, which may hold a password.
fn invalid_proxy() -> Failure {
    Failure::fatal(ErrorKind::Other, "the proxy's address is not a valid http, https or socks URL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_unused_for_longest_makes_room() {
        let pools = Pools::default();
        let pool =
            |number: usize| pools.pool(&Network { no_proxy: Some(number.to_string()), ..Network::default() }, true);
        let (busy, idle) = (pool(0), pool(1));
        for number in 2..=MAX_POOLS {
            pool(number);
            assert!(Arc::ptr_eq(&busy, &pool(0)));
        }
        assert_eq!(pools.0.lock().len(), MAX_POOLS);
        assert!(!Arc::ptr_eq(&idle, &pool(1)));
    }
}
