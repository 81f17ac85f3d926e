//! A fresh site with a model and a warm host, for one round of one row.

use std::{
    cell::Cell,
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Stdio,
};

use rookery_scripted::{ScriptedModel, Step};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    Outcome,
    app::{App, Played, text},
    ensure,
    meter::Cost,
    support,
};

/// So large that no row compacts its history.
const WINDOW: &str = "model_context_window = 1000000000";

pub struct Site<'a> {
    pub server: PathBuf,
    pub model: ScriptedModel,
    pub app: App,
    place: &'a support::site::Site,
    scripts: Cell<usize>,
}

impl Site<'_> {
    /// Ends every server afterwards, that of an outer site too.
    pub async fn with<T>(server: &Path, work: impl AsyncFnOnce(&Site) -> Outcome<T>) -> Outcome<T> {
        let model = ScriptedModel::start().await?;
        let place = support::site::Site::new(server, &model, "").await?;
        let warmed_work = async |place: &support::site::Site| {
            let app = App::spawn(&mut place.command(&["app-server"]))?.initialized().await?;
            let site = Site { server: server.to_owned(), model, app, place, scripts: 0.into() };
            site.configure(|toml| format!("{WINDOW}\n{toml}"))?;
            // What a host does only once, such as trying out the sandbox, is no row's cost.
            let thread = site.app.thread(json!({"sandbox": "read-only", "ephemeral": true})).await?;
            site.play(&thread, vec![Step::sh("true")]).await?;
            work(&site).await
        };
        place.run(warmed_work).await
    }

    pub fn configure(&self, change: impl FnOnce(String) -> String) -> Outcome {
        let file = self.home.join("config.toml");
        Ok(fs::write(&file, change(fs::read_to_string(&file)?))?)
    }

    /// A prompt to which the model plays these steps.
    pub fn script(&self, steps: Vec<Step>) -> String {
        let prompt = format!("script {}", self.scripts.replace(self.scripts.get() + 1));
        self.model.teach(&prompt, steps);
        prompt
    }

    pub async fn play(&self, thread: &Value, steps: Vec<Step>) -> Outcome<Played> {
        self.app.turn(thread, text(&self.script(steps))).await
    }

    /// Times one turn of a new thread.
    pub async fn time_turn(&self, steps: Vec<Step>) -> Outcome<(Played, Cost)> {
        let thread = self.app.thread(json!({})).await?;
        self.time(self.play(&thread, steps)).await
    }

    /// The newest request since the model began to record.
    pub fn last_request(&self) -> Outcome<String> {
        Ok(self.model.requests().pop().ok_or("the model was not called")?.body.to_string())
    }

    /// Another program on this process's `PATH`, with the server's folder and environment.
    pub fn program(&self, name: &str) -> Command {
        let (mut command, server) = (Command::new(name), self.command(&[]));
        command.env_clear().envs(server.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&self.work);
        command
    }

    /// The stdout of a subcommand that must succeed.
    pub async fn output(&self, arguments: &[&str]) -> Outcome<String> {
        stdout_of(&mut self.command(arguments)).await
    }

    pub async fn git(&self, arguments: &[&str]) -> Outcome<String> {
        let settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"];
        stdout_of(self.program("git").args(settings).args(arguments)).await
    }

    /// Writes a file, by its path from the repository.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Outcome {
        let path = self.work.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, content)?)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Outcome<String> {
        Ok(fs::read_to_string(self.work.join(name))?)
    }
}

impl Deref for Site<'_> {
    type Target = support::site::Site;

    fn deref(&self) -> &Self::Target {
        self.place
    }
}

async fn stdout_of(command: &mut Command) -> Outcome<String> {
    let output = command.stdin(Stdio::null()).output().await?;
    ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))?;
    Ok(String::from_utf8(output.stdout)?)
}
