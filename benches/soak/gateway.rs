//! `rookery serve`, and its WebSocket clients.

use std::{fs, process::Stdio};

use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex, split},
    process::Child,
    task::JoinSet,
};
use tokio_tungstenite::{
    connect_async_with_config,
    tungstenite::{ClientRequestBuilder, Message},
};

use crate::support::{Outcome, app::App, site::Site};

pub struct Gateway {
    request: ClientRequestBuilder,
    _process: Child,
}

impl Gateway {
    pub async fn start(site: &Site) -> Outcome<Self> {
        let mut process = site.command(&["serve", "--port", "0"]).stderr(Stdio::piped()).spawn()?;
        let said = BufReader::new(process.stderr.as_mut().ok_or("`serve` has no pipe")?).lines().next_line().await?;
        let address = said.as_ref().and_then(|line| line.strip_prefix("listening on http://"));
        let url = format!("ws://{}/", address.ok_or(format!("`serve` said {said:?}"))?);
        let token = fs::read_to_string(site.home.join("rookery/host/token"))?;
        let request = ClientRequestBuilder::new(url.parse()?).with_header("authorization", format!("Bearer {token}"));
        Ok(Self { request, _process: process })
    }

    /// Dropping the app closes the socket without a goodbye.
    pub async fn connect(&self) -> Outcome<App> {
        let (mut socket, _) = connect_async_with_config(self.request.clone(), None, true).await?;
        let (ours, theirs) = duplex(1 << 20);
        let ((from_server, to_server), (from_app, mut to_app)) = (split(ours), split(theirs));
        let mut relay = JoinSet::<Option<()>>::new();
        relay.spawn(async move {
            let mut lines = BufReader::new(from_app).lines();
            loop {
                tokio::select! {
                    line = lines.next_line() => socket.send(Message::text(line.ok()??)).await.ok()?,
                    message = socket.next() => if let Message::Text(text) = message?.ok()? {
                        to_app.write_all(format!("{text}\n").as_bytes()).await.ok()?;
                    },
                }
            }
        });
        App::over(from_server, to_server, relay).await
    }
}
