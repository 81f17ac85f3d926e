//! The page on loopback that the issuer sends the browser back to. It shows only fixed text.

use std::{convert::Infallible, net::Ipv4Addr, sync::Arc, time::Duration};

use hyper::{Method, Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{failed, issuer::is_error_code};
use crate::Failure;

const PATH: &str = "/auth/callback";
/// A browser sends every cookie that any program on localhost has set.
const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 32;
/// Covers the exchange of the code, which the browser waits for.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(70);
const LAST_PAGE_PATIENCE: Duration = Duration::from_secs(1);

pub struct Callback {
    pub url: String,
    /// Who the browser says has sent the code, once that has come.
    pub issuer: Option<String>,
    listener: TcpListener,
    gate: Arc<Gate>,
    arrivals: mpsc::Receiver<Arrival>,
    connections: JoinSet<()>,
    /// To the browser that brought the code.
    verdict: Option<oneshot::Sender<Verdict>>,
}

struct Gate {
    state: String,
    arrivals: mpsc::Sender<Arrival>,
}

/// A request with the right `state`.
struct Arrival {
    code: Result<String, Failure>,
    issuer: Option<String>,
    verdict: oneshot::Sender<Verdict>,
}

struct Verdict {
    is_success: bool,
    /// Dropped once the page is on its way.
    shown: oneshot::Sender<()>,
}

impl Callback {
    pub async fn listen(port: u16, state: String) -> Result<Self, Failure> {
        let unavailable = |cause| {
            failed(format!(
                "cannot listen for the browser on port {port}: {cause}. End the login that uses it, \
                 set `login.callback_port`, or log in with a device code"
            ))
        };
        let mut callback = Self::bind(port).await.map_err(unavailable)?;
        callback.expect(state);
        Ok(callback)
    }

    /// For a login whose `state` is made after its address. [`expect`](Self::expect) must follow.
    pub async fn bind(port: u16) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://localhost:{}{PATH}", listener.local_addr()?.port());
        let (sender, arrivals) = mpsc::channel(1);
        let gate = Arc::new(Gate { state: String::new(), arrivals: sender });
        Ok(Self { url, issuer: None, listener, gate, arrivals, connections: JoinSet::new(), verdict: None })
    }

    pub fn expect(&mut self, state: String) {
        self.gate = Arc::new(Gate { state, arrivals: self.gate.arrivals.clone() });
    }

    /// A request without the right `state` is turned away, and ends nothing.
    pub async fn code(&mut self) -> Result<String, Failure> {
        loop {
            tokio::select! {
                Some(Arrival { code, issuer, verdict }) = self.arrivals.recv() => {
                    (self.issuer, self.verdict) = (issuer, Some(verdict));
                    return code;
                }
                Some(_) = self.connections.join_next() => {}
                accepted = self.listener.accept(), if self.connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((socket, _)) => drop(self.connections.spawn(self.gate.clone().serve(socket))),
                    // Out of descriptors, most likely.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }

    pub async fn close(self, is_success: bool) {
        let (shown, showing) = oneshot::channel();
        if self.verdict.is_some_and(|browser| browser.send(Verdict { is_success, shown }).is_ok()) {
            let _ = timeout(LAST_PAGE_PATIENCE, showing).await;
        }
    }
}

impl Gate {
    async fn serve(self: Arc<Self>, socket: TcpStream) {
        let shown = parking_lot::Mutex::new(None);
        let service = service_fn(|request| async {
            let verdict = self.admit(request).await;
            let page = match &verdict {
                Ok(verdict) if verdict.is_success => page(StatusCode::OK, "You are logged in. You can close this tab."),
                Ok(_) => page(StatusCode::BAD_REQUEST, "The login failed. The app that started it says why."),
                Err(status) => page(*status, "This is not the login that Rookery is waiting for."),
            };
            *shown.lock() = verdict.ok().map(|verdict| verdict.shown);
            Ok::<_, Infallible>(page)
        });
        let mut server = http1::Builder::new();
        server.keep_alive(false).max_buf_size(MAX_REQUEST_BYTES);
        let _ = timeout(CONNECTION_PATIENCE, server.serve_connection(TokioIo::new(socket), service)).await;
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<Verdict, StatusCode> {
        if request.method() != Method::GET || request.uri().path() != PATH {
            return Err(StatusCode::NOT_FOUND);
        }
        let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let field = |wanted: &str| query.into_owned().find(|(name, _)| name == wanted).map(|(_, value)| value);
        // Digests, so that the time that this takes tells nothing of the state.
        let digest = |text: &str| ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        if digest(&field("state").unwrap_or_default()).as_ref() != digest(&self.state).as_ref() {
            return Err(StatusCode::BAD_REQUEST);
        }
        let code = field("code").filter(|code| !code.is_empty()).ok_or_else(|| {
            let error = field("error").filter(|error| is_error_code(error));
            failed(format!("the issuer refused the login: {}", error.as_deref().unwrap_or("it sent no code")))
        });
        let (verdict, decided) = oneshot::channel();
        self.arrivals.try_send(Arrival { code, issuer: field("iss"), verdict }).map_err(|_| StatusCode::CONFLICT)?;
        decided.await.map_err(|_| StatusCode::CONFLICT)
    }
}

fn page(status: StatusCode, text: &'static str) -> Response<String> {
    let mut response = Response::new(format!("<!doctype html><title>Rookery</title><p>{text}</p>\n"));
    *response.status_mut() = status;
    for (name, value) in [(header::CONTENT_TYPE, "text/html; charset=utf-8"), (header::CACHE_CONTROL, "no-store")] {
        response.headers_mut().insert(name, header::HeaderValue::from_static(value));
    }
    response
}
