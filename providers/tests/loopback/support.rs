//! A caller of the providers, and a server that sends whatever bytes a test likes.

use std::time::Duration;

use rookery_domain::{
    Approval, Endpoint, Entry, Json, Network, Output, Reviewer, Sandbox, Secret, Settings, ThreadId, UserContent,
    WireApi,
};
use rookery_providers::{Call, Failure, ModelStream, Providers, StreamEvent, Transcript};
use rookery_scripted::{Step, script};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

pub struct Caller {
    pub providers: Providers,
    pub endpoint: Endpoint,
    pub settings: Settings,
    pub output_schema: Option<Json>,
    pub thread: ThreadId,
}

impl Caller {
    pub fn new(base_url: String) -> Self {
        let endpoint = Endpoint {
            provider: "test".to_owned(),
            wire_api: WireApi::Responses,
            dialect: rookery_domain::Dialect::Plain,
            base_url,
            query: Vec::new(),
            key: Some(Secret::new("sk-test-key")),
            headers: Vec::new(),
            login: None,
            network: Network::default(),
            max_output: None,
            max_retries: 0,
            idle_timeout: Duration::from_secs(60),
            web_search: rookery_domain::WebSearch::Off,
        };
        let settings = Settings {
            cwd: "/".into(),
            provider: "test".to_owned(),
            model: "gpt-5.5".to_owned(),
            effort: None,
            summary: None,
            verbosity: None,
            service_tier: None,
            context_window: None,
            sandbox: Sandbox::FullAccess,
            approval: Approval::Never,
            reviewer: Reviewer::User,
            roots: Vec::new(),
            isolation: None,
            mode: Default::default(),
        };
        Self { providers: Providers::default(), endpoint, settings, output_schema: None, thread: ThreadId::generate() }
    }

    pub async fn stream(&self, history: &[Entry]) -> Result<ModelStream, Failure> {
        let mut transcript = Transcript::new(self.providers.form(&self.endpoint, &self.settings));
        history.iter().for_each(|entry| transcript.push(entry));
        let (endpoint, settings, output_schema) = (&self.endpoint, &self.settings, self.output_schema.as_ref());
        self.providers
            .stream(Call { endpoint, settings, transcript, output_schema, cache_key: self.thread, heard: &drop })
            .await
    }

    pub async fn events(&self, history: &[Entry]) -> Result<Vec<StreamEvent>, Failure> {
        rest(&mut self.stream(history).await?).await
    }

    pub async fn outputs(&self, history: &[Entry]) -> Vec<Output> {
        let outputs = self.events(history).await.unwrap().into_iter().filter_map(|event| match event {
            StreamEvent::Output(output) => Some(output),
            _ => None,
        });
        outputs.collect()
    }

    pub async fn greet(&self) -> Result<Vec<StreamEvent>, Failure> {
        self.events(&[user("hello")]).await
    }
}

pub async fn rest(stream: &mut ModelStream) -> Result<Vec<StreamEvent>, Failure> {
    let mut events = Vec::new();
    while !matches!(events.last(), Some(StreamEvent::Finished(_))) {
        events.push(stream.next().await?);
    }
    Ok(events)
}

pub fn user(text: &str) -> Entry {
    Entry::User(vec![UserContent::Text(text.into())])
}

pub fn playing(step: Step) -> [Entry; 1] {
    [user(&script(&[step]))]
}

pub struct RawServer(pub TcpListener);

impl RawServer {
    pub async fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address())
    }

    /// Answers one request on a new connection. Returns the connection and the request's head.
    pub async fn answer(&self, response: &str) -> (TcpStream, String) {
        let (mut socket, _) = self.0.accept().await.unwrap();
        let head = read_request(&mut socket).await;
        socket.write_all(response.as_bytes()).await.unwrap();
        (socket, head)
    }
}

/// Returns the head, and skips the body.
pub async fn read_request(socket: &mut (impl AsyncRead + Unpin)) -> String {
    read_head_and_body(socket).await.0
}

pub async fn read_head_and_body(socket: &mut (impl AsyncRead + Unpin)) -> (String, String) {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(socket.read_u8().await.unwrap().into());
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    socket.read_exact(&mut body).await.unwrap();
    (head, String::from_utf8(body).unwrap())
}

/// An event as one HTTP chunk.
pub fn chunk(event: &str) -> String {
    format!("{:x}\r\ndata: {event}\n\n\r\n", event.len() + 8)
}

pub fn completed() -> String {
    chunk(r#"{"type":"response.completed"}"#)
}

pub fn empty_response() -> String {
    format!("{STREAM_HEAD}{}0\r\n\r\n", completed())
}

pub fn refusal(status_and_headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status_and_headers}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
