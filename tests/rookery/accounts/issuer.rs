//! A mock of the OAuth issuer and of the ChatGPT backend, which hands the calls that it admits to the scripted model.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::SystemTime,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::AbortHandle,
};
use url::{Url, form_urlencoded};

use crate::kit::*;

pub const CLIENT_ID: &str = "app_mock";
pub const WORKSPACE: &str = "workspace-0001";
pub const USER_CODE: &str = "ABCD-1234";

pub struct MockIssuer {
    pub url: String,
    shared: Arc<Shared>,
    server: AbortHandle,
}

struct Shared {
    url: String,
    model: Url,
    state: Mutex<State>,
    /// While this is true, a refresh is carried out but not answered.
    stalls: watch::Sender<bool>,
}

#[derive(Default)]
pub struct State {
    issued: u32,
    /// The access tokens that the backend takes.
    pub admitted: HashSet<String>,
    /// Each works once.
    pub refresh_tokens: HashSet<String>,
    /// The challenge and the redirect of each authorization code.
    codes: HashMap<String, (String, String)>,
    pub refreshes: usize,
    /// If set, the status of every answer to a refresh.
    pub refresh_status: Option<u16>,
    /// If set, the status of every answer of the backend's.
    pub backend_status: Option<u16>,
    pub device_polls: usize,
    pub is_code_entered: bool,
    /// The token of each call to the backend.
    pub calls: Vec<String>,
}

impl MockIssuer {
    pub async fn start(model_url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = model_url.parse().unwrap();
        let shared = Arc::new(Shared { url: url.clone(), model, state: <_>::default(), stalls: <_>::default() });
        let serving = shared.clone();
        let server = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(socket));
            }
        });
        Self { url, shared, server: server.abort_handle() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    pub fn stall_refreshes(&self, stalls: bool) {
        self.shared.stalls.send_replace(stalls);
    }

    /// Plays a user who signs in at `auth_url`. Returns where the browser is sent back to.
    pub fn authorize(&self, auth_url: &str) -> String {
        let query = auth_url.strip_prefix(&format!("{}/oauth/authorize?", self.url)).unwrap();
        let query = form(query.as_bytes());
        assert_like(&query, json!({"response_type": "code", "client_id": CLIENT_ID, "code_challenge_method": "S256"}));
        let [challenge, redirect, state] =
            ["code_challenge", "redirect_uri", "state"].map(|name| query[name].as_str().unwrap());
        self.state().codes.insert("browser-code".into(), (challenge.into(), redirect.into()));
        format!("{redirect}?code=browser-code&state={state}")
    }
}

impl Drop for MockIssuer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl State {
    /// New tokens that say that they last this many seconds.
    pub fn issue(&mut self, lifetime: i64) -> Value {
        self.issued += 1;
        let jwt = |claims: Value| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + lifetime;
        let access = jwt(json!({"sub": "ada", "exp": expiry, "client_id": CLIENT_ID, "jti": self.issued}));
        let auth = json!({"chatgpt_account_id": WORKSPACE, "chatgpt_plan_type": "pro"});
        let id = jwt(json!({"sub": "ada", "email": "ada@example.com", "https://api.openai.com/auth": auth}));
        let refresh = format!("refresh-token-{}", self.issued);
        self.admitted.insert(access.clone());
        self.refresh_tokens.insert(refresh.clone());
        json!({"id_token": id, "access_token": access, "refresh_token": refresh})
    }

    fn answer(&mut self, url: &str, path: &str, request: &Value) -> (u16, Value) {
        let text = |name: &str| request[name].as_str().unwrap_or_default();
        // Real issuers have been seen to repeat what they were sent.
        let refusal = |status, code| (status, json!({"error": {"code": code, "message": request.to_string()}}));
        match (path, text("grant_type")) {
            ("/api/accounts/deviceauth/token", _) => {
                self.device_polls += 1;
                if !self.is_code_entered || (text("device_auth_id"), text("user_code")) != ("device-1", USER_CODE) {
                    return refusal(403, "pending");
                }
                self.codes.insert("device-code".into(), (challenge("verifier"), format!("{url}/deviceauth/callback")));
                (200, json!({"authorization_code": "device-code", "code_verifier": "verifier"}))
            }
            _ if text("client_id") != CLIENT_ID => refusal(401, "invalid_client"),
            ("/api/accounts/deviceauth/usercode", _) => {
                (200, json!({"device_auth_id": "device-1", "user_code": USER_CODE, "interval": "0"}))
            }
            ("/oauth/token", "authorization_code") => {
                let proof = (challenge(text("code_verifier")), text("redirect_uri").to_owned());
                let is_proven = self.codes.remove(text("code")) == Some(proof);
                if is_proven { (200, self.issue(3600)) } else { refusal(400, "invalid_grant") }
            }
            ("/oauth/token", "refresh_token") => {
                self.refreshes += 1;
                match self.refresh_status {
                    Some(status) => refusal(status, "unavailable"),
                    None if self.refresh_tokens.remove(text("refresh_token")) => (200, self.issue(3600)),
                    None => refusal(401, "refresh_token_reused"),
                }
            }
            ("/oauth/revoke", _) if self.refresh_tokens.remove(text("token")) => (200, json!({})),
            _ => refusal(404, "not_found"),
        }
    }

    fn refuse_call(&mut self, headers: &HashMap<String, String>) -> Option<(u16, Value)> {
        let token = headers["authorization"].strip_prefix("Bearer ").unwrap();
        self.calls.push(token.to_owned());
        let is_known = self.admitted.contains(token) && headers["chatgpt-account-id"] == WORKSPACE;
        let status = self.backend_status.or((!is_known).then_some(401))?;
        Some((status, json!({"error": {"message": format!("not for {token}")}})))
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut socket: TcpStream) -> std::io::Result<()> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await?);
        }
        let mut slots = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut slots);
        request.parse(&head).unwrap();
        let header = |it: &httparse::Header| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned());
        let headers: HashMap<_, _> = request.headers.iter().map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await?;

        let answer = match request.path.unwrap() {
            "/backend/codex/responses" => self.state.lock().unwrap().refuse_call(&headers),
            path => {
                let is_json = headers.get("content-type").is_some_and(|kind| kind == "application/json");
                let fields = if is_json { serde_json::from_slice(&body).unwrap() } else { form(&body) };
                let answer = self.state.lock().unwrap().answer(&self.url, path, &fields);
                self.stalls.subscribe().wait_for(|stalls| !stalls).await.unwrap();
                Some(answer)
            }
        };
        if let Some((status, body)) = answer {
            return socket
                .write_all(format!("HTTP/1.1 {status} Mock\r\nconnection: close\r\n\r\n{body}").as_bytes())
                .await;
        }
        let mut model = TcpStream::connect(self.model.authority()).await?;
        model.write_all(&[&head[..head.len() - 2], b"connection: close\r\n\r\n", &body].concat()).await?;
        tokio::io::copy(&mut model, &mut socket).await.map(drop)
    }
}

/// Plays a browser. Returns the whole response, which is empty if nobody answers.
pub async fn visit(url: &str) -> String {
    let url = Url::parse(url).unwrap();
    let mut page = String::new();
    if let Ok(mut socket) = TcpStream::connect(("127.0.0.1", url.port().unwrap())).await {
        let request = format!("GET {} HTTP/1.1\r\nhost: localhost\r\n\r\n", &url[url::Position::BeforePath..]);
        let _ = socket.write_all(request.as_bytes()).await;
        let _ = within_patience("a page", socket.read_to_string(&mut page)).await;
    }
    page
}

fn form(bytes: &[u8]) -> Value {
    form_urlencoded::parse(bytes).into_owned().collect()
}

fn challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}
