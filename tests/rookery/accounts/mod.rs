//! Keys and ChatGPT logins, against a mock issuer.

mod issuer;
mod keys;
mod renewal;
mod sign_in;
mod supplied;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use self::issuer::{CLIENT_ID, MockIssuer};
use crate::kit::*;

const LOGIN: &str = "account/login/start";
const COMPLETED: &str = "account/login/completed";

/// A world with no key in its environment, in which every address is a mock's.
struct Site {
    world: World,
    issuer: MockIssuer,
    auth: PathBuf,
}

impl Site {
    async fn new() -> Self {
        Self::with("").await
    }

    async fn with(settings: &str) -> Self {
        let world = World::new().await;
        let issuer = MockIssuer::start(&world.model.base_url()).await;
        let site = Self { auth: world.home.join("auth.json"), world, issuer };
        site.configure(&format!("login.client_id = {CLIENT_ID:?}\n{settings}"));
        site
    }

    fn configure(&self, settings: &str) {
        let url = &self.issuer.url;
        self.world.configure(format!(
            "sandbox_workspace_write.exclude_slash_tmp = true\nchatgpt_base_url = '{url}/backend/'\n\
             login.issuer = '{url}'\nlogin.callback_port = 0\n{settings}"
        ));
    }

    fn command(&self, arguments: &[&str]) -> Command {
        self.without_key(self.world.command(arguments))
    }

    fn without_key(&self, mut command: Command) -> Command {
        command.env_remove("OPENAI_API_KEY").env("OPENAI_BASE_URL", format!("{}/backend/codex", self.issuer.url));
        command
    }

    async fn app(&self) -> App {
        App::start(&mut self.command(&["app-server"])).await
    }

    /// Writes `auth.json` as Codex would, with tokens that last this many seconds, and returns them.
    fn log_in_elsewhere(&self, lifetime: i64) -> Value {
        let mut tokens = self.issuer.state().issue(lifetime);
        tokens["later"] = "kept".into();
        let file = json!({"auth_mode": "chatgpt", "OPENAI_API_KEY": null, "tokens": tokens, "unknown": [1]});
        fs::write(&self.auth, file.to_string()).unwrap();
        tokens
    }

    fn stored(&self) -> Value {
        serde_json::from_slice(&fs::read(&self.auth).unwrap()).unwrap()
    }

    /// Looks in the store, the logs and all else that is Rookery's own.
    async fn assert_never_stored(&self, secret: &Value) {
        let (secret, own) = (secret.as_str().unwrap(), self.world.home.join("rookery"));
        let search = Command::new("grep").args(["-rlF", "-D", "skip", secret]).arg(own).output().await.unwrap();
        assert_eq!(search.status.code(), Some(1), "{search:?}");
    }
}

async fn account(app: &App) -> Value {
    app.ok("account/read", json!({})).await["account"].take()
}

async fn turn(app: &mut App) -> Played {
    let thread = app.thread().await;
    app.play(&thread, &[]).await
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}
