//! Accepting connections, within bounds.

use std::{
    fs, io,
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::Router;
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rookery_os::{files, socket};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use tokio_util::{either::Either, io::InspectReader};

use super::{Address, Gateway, MAX_CONNECTIONS, Options, pulse::Pulse, routes};
use crate::{cli::Outcome, home::Home};

/// A connection that has not shown a token by then is closed.
const SECONDS_TO_AUTHENTICATE: usize = 10;
const MAX_HEAD_BYTES: usize = 64 << 10;

pub struct Listener {
    pub url: String,
    socket: Socket,
}

enum Socket {
    Tcp(TcpListener, Option<TlsAcceptor>),
    Unix(socket::Listener, PathBuf),
}

/// One connection, which a WebSocket goes on holding.
pub struct Visit {
    /// The system vouches that it is this user's, so it needs no token.
    pub is_owner: bool,
    pub has_proved_itself: AtomicBool,
    pub pulse: Pulse,
    _place: OwnedSemaphorePermit,
}

impl Visit {
    /// While places are scarce a stranger gets just a second, or idle ones would keep the user out.
    async fn overstays(&self, places: &Semaphore) -> bool {
        for _ in 0..SECONDS_TO_AUTHENTICATE {
            sleep(Duration::from_secs(1)).await;
            if self.has_proved_itself.load(Ordering::Relaxed) {
                return false;
            } else if places.available_permits() < MAX_CONNECTIONS as usize / 2 {
                break;
            }
        }
        true
    }
}

type Stream = Either<TcpStream, socket::Stream>;

impl Listener {
    pub async fn bind(address: &Address, options: &Options, home: &Home) -> Outcome<Self> {
        match address {
            Address::Stdio => Err("stdio:// is served by `rookery app-server` alone".into()),
            Address::Unix(path) => {
                let path = std::path::absolute(path.clone().unwrap_or_else(|| home.control_socket()))?;
                let listener =
                    bind_unix(&path).map_err(|cause| format!("cannot listen at {}: {cause}", path.display()))?;
                Ok(Self { url: format!("unix://{}", path.display()), socket: Socket::Unix(listener, path) })
            }
            Address::Tcp { at, needs_tls } => {
                let tls = options.tls_cert.as_deref().zip(options.tls_key.as_deref()).map(acceptor).transpose()?;
                if tls.is_none() && *needs_tls {
                    return Err(format!("serving {at} over TLS needs --tls-cert and --tls-key").into());
                }
                if tls.is_none() && !at.ip().is_loopback() && !options.allow_plaintext {
                    let remedy = "give --tls-cert and --tls-key, or --allow-plaintext";
                    return Err(format!("{at} is not loopback, so the token would cross the network: {remedy}").into());
                }
                let listener =
                    TcpListener::bind(at).await.map_err(|cause| format!("cannot listen at {at}: {cause}"))?;
                let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
                Ok(Self { url, socket: Socket::Tcp(listener, tls) })
            }
        }
    }

    /// Whether only this machine reaches it, and without TLS.
    pub fn is_plain_loopback(&self) -> bool {
        matches!(&self.socket, Socket::Tcp(listener, None) if listener.local_addr().is_ok_and(|at| at.ip().is_loopback()))
    }

    /// While all places are taken, further clients wait in the system's queue.
    pub async fn serve(self, gateway: &Arc<Gateway>) {
        let router = routes::router(gateway);
        while let Ok(place) = gateway.places.clone().acquire_owned().await {
            let Ok((stream, tls)) = self.accept(gateway.patience()).await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let is_owner = matches!(self.socket, Socket::Unix(..));
            let visit =
                Arc::new(Visit { is_owner, has_proved_itself: false.into(), pulse: Pulse::start(), _place: place });
            let (gateway, router) = (gateway.clone(), router.clone());
            tokio::spawn(async move {
                let mut talking = pin!(talk(&gateway, router, visit.clone(), stream, tls));
                tokio::select! {
                    _ = &mut talking => {}
                    has_overstayed = visit.overstays(&gateway.places) => if !has_overstayed { drop(talking.await) },
                }
            });
        }
    }

    async fn accept(&self, patience: Duration) -> io::Result<(Stream, Option<TlsAcceptor>)> {
        match &self.socket {
            Socket::Unix(listener, _) => Ok((Either::Right(listener.accept().await?), None)),
            Socket::Tcp(listener, tls) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                socket::give_up_after(&stream, patience)?;
                Ok((Either::Left(stream), tls.clone()))
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Socket::Unix(_, path) = &self.socket {
            let _ = fs::remove_file(path);
        }
    }
}

async fn talk(
    gateway: &Gateway,
    router: Router,
    visit: Arc<Visit>,
    stream: Stream,
    tls: Option<TlsAcceptor>,
) -> io::Result<()> {
    let listening = visit.clone();
    let stream = InspectReader::new(stream, move |_: &[u8]| listening.pulse.hear());
    let stream = match tls {
        Some(tls) => Either::Left(Box::new(tls.accept(stream).await?)),
        None => Either::Right(stream),
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(visit.clone());
        router.call(request)
    });
    let mut http = http1::Builder::new();
    // Nothing is sent between requests, so a peer that died then would hold its place for good.
    http.timer(TokioTimer::new()).header_read_timeout(gateway.patience());
    let connection = http.max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection.with_upgrades());
    if gateway.stopping.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.map_err(io::Error::other)?;
    }
    Ok(())
}

/// Takes the place of a dead server's socket, and of nothing else.
fn bind_unix(path: &Path) -> io::Result<socket::Listener> {
    path.parent().map_or(Ok(()), files::create_private_folder)?;
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() || found.is_dir() => Err(io::Error::other("a file is in the way")),
        Ok(_) if !socket::connect(path).is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused) => {
            Err(io::Error::other("another server listens there"))
        }
        _ => socket::Listener::bind(path),
    }
}

fn acceptor((chain, key): (&Path, &Path)) -> Outcome<TlsAcceptor> {
    let unreadable = |file: &Path, what| format!("cannot read {what} in PEM from {}", file.display());
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates =
        certificates.ok().filter(|it| !it.is_empty()).ok_or_else(|| unreadable(chain, "a certificate"))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|_| unreadable(key, "a private key"))?;
    #[allow(deprecated, reason = "the same as for providers")]
    let provider = ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates, key)
        .map_err(|cause| format!("the certificate and its key cannot be used: {cause}"))?;
    Ok(Arc::new(config).into())
}
