//! `rookery serve`, and its clients on loopback.

use std::{fs, process::Stdio};

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex},
    net::TcpStream,
    process::Child,
    task::JoinSet,
};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{ClientRequestBuilder, Message, protocol::WebSocketConfig},
};

use super::{Outcome, app::App, site::Site};

const PIPE_BYTES: usize = 1 << 20;

pub struct Gateway {
    address: String,
    authorization: String,
    _process: Child,
}

/// A connection as lines of JSON. Dropping `relay` closes its sockets without a goodbye.
pub struct Link {
    pub from_server: DuplexStream,
    pub to_server: DuplexStream,
    pub relay: JoinSet<Option<()>>,
}

impl Gateway {
    pub async fn start(site: &Site) -> Outcome<Self> {
        let mut process = site.command(&["serve", "--port", "0"]).stderr(Stdio::piped()).spawn()?;
        let said = BufReader::new(process.stderr.as_mut().ok_or("`serve` has no pipe")?).lines().next_line().await?;
        let address = said.as_ref().and_then(|line| line.strip_prefix("listening on http://"));
        let address = address.ok_or(format!("`serve` said {said:?}"))?.to_owned();
        let token = fs::read_to_string(site.home.join("rookery/host/token"))?;
        Ok(Self { address, authorization: format!("Bearer {token}"), _process: process })
    }

    pub async fn connect(&self) -> Outcome<App> {
        let Link { from_server, to_server, relay } = self.websocket().await?;
        App::over(from_server, to_server, relay).await
    }

    pub async fn websocket(&self) -> Outcome<Link> {
        let request = ClientRequestBuilder::new(format!("ws://{}/", self.address).parse()?);
        let request = request.with_header("authorization", &self.authorization);
        let config = WebSocketConfig::default().read_buffer_size(8 << 10).max_frame_size(None).max_message_size(None);
        let (socket, _) = client_async_with_config(request, self.dial().await?, Some(config)).await?;
        let ((mut sent, mut received), (mut link, mut from_app, mut to_app)) = (socket.split(), Link::new());
        link.relay.spawn(async move {
            loop {
                sent.send(Message::text(from_app.next_line().await.ok()??)).await.ok()?;
            }
        });
        link.relay.spawn(async move {
            loop {
                if let Message::Text(text) = received.next().await?.ok()? {
                    to_app.write_all(format!("{text}\n").as_bytes()).await.ok()?;
                }
            }
        });
        Ok(link)
    }

    /// Messages go out as posts on one socket, and come in as server-sent events on another.
    pub async fn http(&self) -> Outcome<Link> {
        let headers = format!("Host: {}\r\nAuthorization: {}\r\n", self.address, self.authorization);
        let mut events = self.dial().await?;
        // The body of an HTTP/1.0 response has no chunks.
        events.write_all(format!("GET /events HTTP/1.0\r\n{headers}\r\n").as_bytes()).await?;
        let mut events = BufReader::new(events).lines();
        let opening: Value = next_data(&mut events).await.ok_or("the stream did not open")?.parse()?;
        let head = format!("POST {} HTTP/1.1\r\n{headers}", opening["messages"].as_str().unwrap_or_default());
        let (answers, mut posts) = self.dial().await?.into_split();
        let (mut answers, (mut link, mut from_app, mut to_app)) = (BufReader::new(answers).lines(), Link::new());
        link.relay.spawn(async move {
            loop {
                let line = from_app.next_line().await.ok()??;
                posts.write_all(format!("{head}Content-Length: {}\r\n\r\n{line}", line.len()).as_bytes()).await.ok()?;
                while !answers.next_line().await.ok()??.is_empty() {}
            }
        });
        link.relay.spawn(async move {
            loop {
                to_app.write_all(next_data(&mut events).await?.as_bytes()).await.ok()?;
            }
        });
        Ok(link)
    }

    async fn dial(&self) -> Outcome<TcpStream> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

impl Link {
    /// With the lines that its app sends, and the way to that app.
    fn new() -> (Self, Lines<BufReader<DuplexStream>>, DuplexStream) {
        let ((from_server, to_app), (from_app, to_server)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
        (Self { from_server, to_server, relay: JoinSet::new() }, BufReader::new(from_app).lines(), to_app)
    }
}

async fn next_data(events: &mut Lines<BufReader<TcpStream>>) -> Option<String> {
    loop {
        if let Some(data) = events.next_line().await.ok()??.strip_prefix("data: ") {
            return Some(format!("{data}\n"));
        }
    }
}
