//! Reaching a server: the home's host, or one that listens at an address.

use std::{error::Error as AnyError, ffi::OsString, fs, io, path::PathBuf, sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use rookery_os::socket;
use rookery_protocol::attach::Hello;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream},
    net::TcpStream,
    time::{self, MissedTickBehavior},
};
use tokio_rustls::{TlsConnector, rustls};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{self, Message, client::IntoClientRequest, http::header, protocol::WebSocketConfig},
};
use url::Url;

use crate::{AttachError, Client, ClientError, Host};

const PATIENCE: Duration = Duration::from_secs(15);
const HEARTBEAT: Duration = Duration::from_secs(10);
const MAX_SILENT_BEATS: u32 = 3;
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const PIPE_BYTES: usize = 64 << 10;

type Attempt<T> = Result<T, Box<dyn AnyError>>;

#[derive(Debug, Default, clap::Args)]
#[group(id = "server")]
pub struct Args {
    /// A server to use in place of this home's host: ws://HOST:PORT, wss://HOST:PORT, unix:// or unix://PATH
    #[arg(long, value_name = "URL", global = true)]
    remote: Option<String>,
    /// The environment variable that holds its token [default: this home's token, for a loopback address]
    #[arg(long, value_name = "NAME", global = true)]
    remote_auth_token_env: Option<String>,
    /// Send the token over ws:// to another machine, unencrypted
    #[arg(long, global = true)]
    allow_plaintext: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("cannot connect to {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// This process and its home.
pub struct Local {
    pub host: Host,
    pub hello: Hello,
    pub token_file: PathBuf,
    /// Where `unix://` leads.
    pub default_socket: PathBuf,
}

pub enum Endpoint {
    Host(Arc<Local>),
    Unix(PathBuf),
    Tcp(Url, Token),
}

pub enum Token {
    Given(String),
    /// It is read for each connection, since a restart may replace it.
    InFile(PathBuf),
}

pub enum Place {
    Local { cwd: PathBuf },
    Remote { url: String },
}

impl Args {
    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }
}

impl Endpoint {
    pub fn new(args: &Args, local: Local) -> Result<Self, Error> {
        let usage = |text: &str| Error::Usage(text.into());
        let Some(remote) = &args.remote else {
            // Clap would not see a --remote that stands before a subcommand.
            if args.remote_auth_token_env.is_some() || args.allow_plaintext {
                return Err(usage("--remote-auth-token-env and --allow-plaintext need --remote"));
            }
            return Ok(Self::Host(Arc::new(local)));
        };
        if let Some(path) = remote.strip_prefix("unix://") {
            return Ok(Self::Unix(if path.is_empty() { local.default_socket } else { path.into() }));
        }
        // `serve` prints its address with http.
        let url = Url::parse(&remote.strip_prefix("http").map_or(remote.clone(), |rest| format!("ws{rest}")));
        let url = url.ok().filter(|url| ["ws", "wss"].contains(&url.scheme()));
        let url = url.ok_or_else(|| usage("--remote takes ws://HOST:PORT, wss://HOST:PORT, unix:// or unix://PATH"))?;
        let is_loopback = match url.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            _ => url.domain() == Some("localhost"),
        };
        if !is_loopback && url.scheme() == "ws" && !args.allow_plaintext {
            return Err(usage("ws:// would show the token to the network: use wss://, or --allow-plaintext"));
        }
        let token = match &args.remote_auth_token_env {
            Some(name) => Token::Given(
                variable(&local.hello, name).ok_or_else(|| usage(&format!("{name} is not set, or is empty")))?,
            ),
            None if is_loopback => Token::InFile(local.token_file),
            None => return Err(usage("a server on another machine needs --remote-auth-token-env NAME")),
        };
        Ok(Self::Tcp(url, token))
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Host(local) => Place::Local { cwd: local.hello.cwd.clone() },
            Self::Unix(path) => Place::Remote { url: format!("unix://{}", path.display()) },
            Self::Tcp(url, _) => Place::Remote { url: url.origin().ascii_serialization() },
        }
    }

    /// A connection that has shaken hands, as a client of this name.
    pub async fn connect(&self, name: &str) -> Result<Client, Error> {
        match self {
            Self::Host(local) => Ok(greet(Client::over(local.host.dial(local.hello.clone()).await?)?, name).await?),
            Self::Unix(path) => {
                let open = async { upgrade(socket::into_async(socket::connect(path)?)?, "ws://localhost", None).await };
                self.patiently(open, name).await
            }
            Self::Tcp(url, token) => self.patiently(over_tcp(url, token), name).await,
        }
    }

    async fn patiently(&self, open: impl Future<Output = Attempt<Client>>, name: &str) -> Result<Client, Error> {
        let attempt = async { Attempt::Ok(greet(open.await?, name).await?) };
        let attempt = time::timeout(PATIENCE, attempt).await.unwrap_or_else(|_| Err("it does not answer".into()));
        attempt.map_err(|cause| Error::Unreachable { url: self.place().to_string(), cause: cause.to_string() })
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Local { cwd } => cwd.display().fmt(formatter),
            Self::Remote { url } => url.fmt(formatter),
        }
    }
}

fn variable(hello: &Hello, wanted: &str) -> Option<String> {
    let (_, value) = hello.env.iter().find(|(name, _)| OsString::from(name.clone()) == wanted)?;
    OsString::from(value.clone()).into_string().ok().filter(|value| !value.trim().is_empty())
}

async fn greet(client: Client, name: &str) -> Result<Client, ClientError> {
    client.initialize(name).await?;
    Ok(client)
}

async fn over_tcp(url: &Url, token: &Token) -> Attempt<Client> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, url.port_or_known_default().unwrap_or_default())).await?;
    stream.set_nodelay(true)?;
    let token = match token {
        Token::Given(token) => token.clone(),
        Token::InFile(file) => fs::read_to_string(file).map_err(|cause| {
            format!("cannot read {}: {cause}. --remote-auth-token-env gives another token", file.display())
        })?,
    };
    let token = Some(token.trim_start_matches('\u{feff}').trim());
    if url.scheme() == "ws" {
        return upgrade(stream, url.as_str(), token).await;
    }
    #[allow(deprecated, reason = "the same as for providers")]
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
    let stream = TlsConnector::from(Arc::new(config)).connect(host.to_owned().try_into()?, stream).await?;
    upgrade(stream, url.as_str(), token).await
}

async fn upgrade(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    url: &str,
    token: Option<&str>,
) -> Attempt<Client> {
    let mut request = url.into_client_request()?;
    if let Some(token) = token {
        let value = format!("Bearer {token}").parse().map_err(|_| "the token has a character that no token has")?;
        request.headers_mut().insert(header::AUTHORIZATION, value);
    }
    let limit = Some(MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let (socket, _) = client_async_with_config(request, stream, Some(config)).await.map_err(|cause| match cause {
        tungstenite::Error::Http(refusal) if refusal.status() == 401 => "it refuses the token".into(),
        other => other.to_string(),
    })?;
    let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(relay(socket, theirs));
    let (reader, writer) = tokio::io::split(ours);
    Ok(Client::new(reader, writer))
}

/// Frames become lines, and lines frames. The client hears of any failure as the end of its input.
async fn relay(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>, pipe: DuplexStream) -> Option<()> {
    let ((mut to_server, mut from_server), (from_client, mut to_client)) = (socket.split(), tokio::io::split(pipe));
    let inward = async {
        // Beats are counted, not timed, so that being suspended does not look like a silent server.
        let (mut beats, mut silent_beats) = (heartbeat(), 0);
        while silent_beats <= MAX_SILENT_BEATS {
            tokio::select! {
                _ = beats.tick() => silent_beats += 1,
                message = from_server.next() => {
                    silent_beats = 0;
                    if let Message::Text(text) = message?.ok()? {
                        to_client.write_all(&[text.trim_end().as_bytes(), b"\n"].concat()).await.ok()?;
                    }
                }
            }
        }
        None
    };
    let outward = async {
        let (mut beats, mut lines) = (heartbeat(), BufReader::new(from_client).lines());
        loop {
            let message = tokio::select! {
                _ = beats.tick() => Message::Ping(<_>::default()),
                line = lines.next_line() => Message::text(line.ok()??),
            };
            to_server.send(message).await.ok()?;
        }
    };
    tokio::select! {
        end = inward => end,
        end = outward => end,
    }
}

fn heartbeat() -> time::Interval {
    let mut beats = time::interval(HEARTBEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    beats
}
