//! Opens a connection to a provider: directly or through a proxy, with TLS where its URL asks for it.

use std::{
    error::Error,
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use hyper::{Uri, header::HeaderValue, rt};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::connect::{
            Connection, HttpConnector,
            proxy::{SocksV4, SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::ClientConfig;
use tokio::time::timeout;
use tower_service::Service;

use super::socket::Socket;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A reasoning model may be silent for minutes, and a NAT would forget the connection.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Dialer {
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
    proxies: Arc<Matcher>,
}

enum Route {
    Direct,
    /// The proxy takes the request itself.
    Forwarded(Intercept),
    Tunnelled(Intercept),
    Socks(Intercept),
}

impl Dialer {
    pub fn new(tls: ClientConfig, proxies: Matcher) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Shared between a name's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        Self { tcp, tls: Arc::new(tls), proxies: Arc::new(proxies) }
    }

    /// What a request must itself carry for its proxy. Inside a tunnel, the provider would be the one to read it.
    pub fn proxy_authorization(&self, target: &Uri) -> Option<HeaderValue> {
        let Route::Forwarded(proxy) = self.route(target) else { return None };
        proxy.basic_auth().cloned()
    }

    fn route(&self, target: &Uri) -> Route {
        match self.proxies.intercept(target) {
            None => Route::Direct,
            Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) => Route::Socks(proxy),
            Some(proxy) if target.scheme_str() == Some("https") => Route::Tunnelled(proxy),
            Some(proxy) => Route::Forwarded(proxy),
        }
    }

    async fn dial(self, target: Uri) -> Result<Socket, Cause> {
        match self.route(&target) {
            Route::Direct => self.open(self.tcp.clone(), target).await,
            Route::Forwarded(proxy) => Ok(self.open(self.tcp.clone(), proxy.uri().clone()).await?.forwarded()),
            Route::Tunnelled(proxy) => {
                let to_proxy = HttpsConnector::from((self.tcp.clone(), self.tls.clone()));
                let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                self.open(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth), target).await
            }
            Route::Socks(proxy) => self.open(Socks { proxy, tcp: self.tcp.clone() }, target).await,
        }
    }

    async fn open<T>(&self, transport: T, target: Uri) -> Result<Socket, Cause>
    where
        T: Service<Uri, Error: Into<Cause>, Future: Send + 'static>,
        T::Response: Connection + rt::Read + rt::Write + Send + Unpin + 'static,
    {
        let stream = call(HttpsConnector::from((transport, self.tls.clone())), target).await?;
        Ok(Socket::new(TokioIo::new(stream)))
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Socket>;
    type Error = Cause;
    type Future = Dialing<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Cause>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let dialing = timeout(CONNECT_TIMEOUT, self.clone().dial(target));
        let too_slow = |_| io::Error::other(format!("no connection in {CONNECT_TIMEOUT:?}"));
        Box::pin(async move { Ok(TokioIo::new(dialing.await.map_err(too_slow)??)) })
    }
}

type Dialing<T> = Pin<Box<dyn Future<Output = Result<T, Cause>> + Send>>;

#[derive(Clone)]
struct Socks {
    proxy: Intercept,
    tcp: HttpConnector,
}

impl Service<Uri> for Socks {
    type Response = <HttpConnector as Service<Uri>>::Response;
    type Error = Cause;
    type Future = Dialing<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Cause>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let Self { proxy, tcp } = self.clone();
        Box::pin(async move {
            let (address, scheme) = (proxy.uri().clone(), proxy.uri().scheme_str());
            // hyper-util could look the name up, but it would block the actors' thread.
            let target = match scheme {
                Some("socks4") => resolved(&target, SocketAddr::is_ipv4).await?,
                Some("socks5") => resolved(&target, |_| true).await?,
                _ => target,
            };
            match (scheme, proxy.raw_auth()) {
                (Some("socks4" | "socks4a"), _) => call(SocksV4::new(address, tcp), target).await,
                (_, None) => call(SocksV5::new(address, tcp), target).await,
                (_, Some((user, password))) => {
                    call(SocksV5::new(address, tcp).with_auth(user.into(), password.into()), target).await
                }
            }
        })
    }
}

async fn resolved(target: &Uri, is_usable: fn(&SocketAddr) -> bool) -> Result<Uri, Cause> {
    let port = target.port_u16().unwrap_or(if target.scheme_str() == Some("https") { 443 } else { 80 });
    let name = format!("{}:{port}", target.host().unwrap_or_default());
    let address = tokio::net::lookup_host(&name).await?.find(is_usable);
    Ok(address.ok_or_else(|| format!("{name} has no address that the proxy can take"))?.to_string().parse()?)
}

async fn call<S: Service<Uri, Error: Into<Cause>>>(mut service: S, target: Uri) -> Result<S::Response, Cause> {
    std::future::poll_fn(|context| service.poll_ready(context)).await.map_err(Into::into)?;
    service.call(target).await.map_err(Into::into)
}
