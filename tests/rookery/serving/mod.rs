//! `rookery serve`, through plain sockets.

mod access;
mod console;
mod http;
mod keeping;
mod mishaps;

use futures_util::{SinkExt, StreamExt};
use rookery_client::Client;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::Child,
};
use tokio_tungstenite::{
    WebSocketStream, client_async,
    tungstenite::{Message, client::IntoClientRequest},
};

use crate::kit::*;

pub struct Server {
    pub child: Child,
    /// Without its scheme.
    pub address: String,
    token: String,
}

/// The response to an HTTP/1.0 request, whose body simply runs to the end.
struct Response {
    status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

impl Server {
    async fn start(world: &World) -> Self {
        Self::start_with(world, &["--port", "0"]).await
    }

    pub async fn start_with(world: &World, arguments: &[&str]) -> Self {
        Self::start_as(world, &mut world.command(&[&["serve"], arguments].concat())).await
    }

    async fn start_as(world: &World, command: &mut tokio::process::Command) -> Self {
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
        let line = within_patience("serve to listen", lines.next_line()).await.unwrap().unwrap();
        assert_has(&line, "listening on");
        let token = std::fs::read_to_string(world.home.join("rookery/host/token")).unwrap_or_default();
        Self { child, address: line.split_once("://").unwrap().1.to_owned(), token }
    }

    async fn socket(&self) -> WebSocketStream<TcpStream> {
        handshake(TcpStream::connect(&self.address).await.unwrap(), &self.token).await
    }

    /// An ordinary Codex client.
    async fn tab(&self) -> App {
        tab(self.socket().await, Value::Null).await
    }

    async fn request(&self, line: &str, headers: &[&str], body: &str) -> Response {
        let mut stream = BufReader::new(TcpStream::connect(&self.address).await.unwrap());
        let mut text = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        let defaults = [format!("Host: {}", self.address), format!("Authorization: Bearer {}", self.token)];
        let is_unset = |default: &&str| !headers.iter().any(|given| given.starts_with(&default[..5]));
        text.extend(
            defaults
                .iter()
                .map(String::as_str)
                .filter(is_unset)
                .chain(headers.iter().copied())
                .flat_map(|it| [it, "\r\n"]),
        );
        stream.write_all(format!("{text}\r\n{body}").as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(within_patience(line, stream.read_line(&mut head)).await.unwrap(), 0);
        }
        Response { status: head[9..12].parse().unwrap(), head, body: stream }
    }

    async fn get(&self, path: &str, headers: &[&str]) -> Response {
        self.request(&format!("GET {path}"), headers, "").await
    }

    async fn stop(self) -> Ran {
        send_signal(self.child.id().unwrap(), rustix::process::Signal::TERM);
        Ran::wait_for(self.child).await
    }
}

impl Response {
    async fn text(mut self) -> String {
        let mut text = String::new();
        within_patience("a body", self.body.read_to_string(&mut text)).await.unwrap();
        text
    }
}

async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(stream: S, token: &str) -> WebSocketStream<S> {
    let mut request = "ws://localhost/".into_client_request().unwrap();
    // As a browser does it.
    request.headers_mut().insert("sec-websocket-protocol", format!("rookery, bearer.{token}").parse().unwrap());
    client_async(request, stream).await.unwrap().0
}

/// Dropping the app closes the socket without a goodbye.
async fn tab(
    mut socket: WebSocketStream<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>,
    capabilities: Value,
) -> App {
    let ((from_server, mut to_app), (from_app, to_server)) = (tokio::io::duplex(1 << 20), tokio::io::duplex(1 << 20));
    tokio::spawn(async move {
        let mut lines = BufReader::new(from_app).lines();
        loop {
            tokio::select! {
                line = lines.next_line() => socket.send(Message::text(line.ok()??)).await.ok()?,
                message = socket.next() => match message?.ok()? {
                    Message::Text(text) => to_app.write_all(format!("{text}\n").as_bytes()).await.ok()?,
                    Message::Close(_) => return Some(()),
                    _ => {}
                },
            }
        }
    });
    let app = App::over(Client::new(from_server, to_server));
    app.initialize(capabilities).await;
    app
}

/// Closes a tab, and returns once the host knows that only `serve` itself is left.
async fn close(server: &Server, tab: App) {
    drop(tab);
    eventually("the tab to be gone", async || {
        server.get("/metrics", &[]).await.text().await.contains("\nrookery_clients 1\n")
    })
    .await;
}
