//! One HTTP client, and so one pool of connections, for each set of network settings.

use std::{sync::Arc, time::Duration};

use hyper::{Request, header::PROXY_AUTHORIZATION};
use hyper_util::{
    client::{legacy, proxy::matcher::Matcher},
    rt::{TokioExecutor, TokioTimer},
};
use parking_lot::Mutex;
use rookery_domain::{ErrorKind, Network};
use tokio::sync::OnceCell;
use url::Url;

use super::{dial::Dialer, tls, upload::Upload};
use crate::Failure;

const MAX_POOLS: usize = 16;
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 512;
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(90);
const SOCKS_PORT: u16 = 1080;

/// The pool used last is first.
#[derive(Default)]
pub struct Pools(Mutex<Vec<Arc<Pool>>>);

struct Pool {
    network: Network,
    /// Whether it is for `https` URLs. The other kind has its own proxy, and rarely needs certificates.
    secure: bool,
    dialer: OnceCell<Dialer>,
    connections: Mutex<Option<legacy::Client<Dialer, Upload>>>,
}

pub struct Client {
    connections: legacy::Client<Dialer, Upload>,
    dialer: Dialer,
}

impl Client {
    pub fn send(&self, mut request: Request<Upload>) -> legacy::ResponseFuture {
        if let Some(authorization) = self.dialer.proxy_authorization(request.uri()) {
            request.headers_mut().entry(PROXY_AUTHORIZATION).or_insert(authorization);
        }
        self.connections.request(request)
    }
}

impl Pools {
    pub async fn client(&self, network: &Network, url: &Url) -> Result<Client, Failure> {
        let pool = self.pool(network, url.scheme() == "https");
        let dialer = pool.dialer.get_or_try_init(|| pool.dialer()).await?.clone();
        let connections = pool.connections.lock().get_or_insert_with(|| connections(&dialer)).clone();
        Ok(Client { connections, dialer })
    }

    /// Idle ones close now, and the others once their responses end.
    pub fn close_connections(&self) {
        self.0.lock().iter().for_each(|pool| drop(pool.connections.lock().take()));
    }

    fn pool(&self, network: &Network, secure: bool) -> Arc<Pool> {
        let mut pools = self.0.lock();
        let pool = match pools.iter().position(|pool| pool.secure == secure && pool.network == *network) {
            Some(at) => pools.remove(at),
            None => Arc::new(Pool {
                network: network.clone(),
                secure,
                dialer: OnceCell::new(),
                connections: Mutex::default(),
            }),
        };
        pools.truncate(MAX_POOLS - 1);
        pools.insert(0, pool.clone());
        pool
    }
}

impl Pool {
    async fn dialer(&self) -> Result<Dialer, Failure> {
        let proxy = proxy(&self.network, self.secure)?;
        let needs_roots = self.secure || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
        let roots = if needs_roots { tls::roots(&self.network).await? } else { rustls::RootCertStore::empty() };
        let proxies = Matcher::builder().all(proxy.map(String::from).unwrap_or_default()).no(self
            .network
            .no_proxy
            .clone()
            .unwrap_or_default());
        Ok(Dialer::new(tls::config(roots)?, proxies.build_strict().map_err(|_| invalid_proxy())?))
    }
}

fn connections(dialer: &Dialer) -> legacy::Client<Dialer, Upload> {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_CONNECTION_LIFE)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
        .build(dialer.clone())
}

fn proxy(network: &Network, secure: bool) -> Result<Option<Url>, Failure> {
    let setting = if secure { &network.https_proxy } else { &network.http_proxy };
    let setting = setting.as_ref().map(|proxy| proxy.expose().trim()).filter(|proxy| !proxy.is_empty());
    setting.map(|proxy| proxy_url(proxy).ok_or_else(invalid_proxy)).transpose()
}

/// For another HTTP client that starts at `url`: whom to trust, and the proxies for `http` and `https`.
pub async fn way_out(network: &Network, url: &str) -> Result<(rustls::ClientConfig, [Option<Url>; 2]), Failure> {
    let roots = match tls::roots(network).await {
        Err(_) if url.starts_with("http:") => rustls::RootCertStore::empty(),
        roots => roots?,
    };
    Ok((tls::config(roots)?, [proxy(network, false)?, proxy(network, true)?]))
}

/// Reads a proxy's address, whose scheme may be left out.
pub fn proxy_url(setting: &str) -> Option<Url> {
    let scheme = if setting.contains("://") { "" } else { "http://" };
    let mut url = Url::parse(&format!("{scheme}{}", setting.trim())).ok()?;
    if url.port_or_known_default().is_none() {
        url.set_port(Some(SOCKS_PORT)).ok()?;
    }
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
