//! A fresh home and a small git repository, in which any server of the protocol can run.

use std::{
    ffi::OsString,
    fs,
    path::{self, Path, PathBuf},
    process::Stdio,
};

use rookery_scripted::ScriptedModel;
use tempfile::TempDir;
use tokio::process::Command;

use super::{Outcome, app::App, processes};

/// The usual soft limit, whatever this process has.
const WITH_USUAL_LIMIT: &str = r#"ulimit -Sn 1024 && exec "$@""#;
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Site {
    pub home: PathBuf,
    pub work: PathBuf,
    /// A program and its arguments, such as a tracer, to run the server under.
    pub wrapper: Vec<OsString>,
    program: PathBuf,
    root: TempDir,
}

impl Site {
    /// `tables` go at the end of `config.toml`.
    pub async fn new(program: &Path, model: &ScriptedModel, tables: &str) -> Outcome<Self> {
        processes::adopt_orphans()?;
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let [home, work] = ["home", "work"].map(|name| root.path().join(name));
        [&home, &work].into_iter().try_for_each(fs::create_dir)?;
        fs::write(home.join("config.toml"), config(&model.base_url()) + tables)?;
        fs::write(work.join("notes.txt"), "one\ntwo\n")?;
        let commit =
            "git init -q && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm start";
        let mut git = Command::new("sh");
        if !git.args(["-c", commit]).current_dir(&work).env_clear().env("PATH", PATH).status().await?.success() {
            return Err("git could not make a repository".into());
        }
        Ok(Self { home, work, wrapper: Vec::new(), program: path::absolute(program)?, root })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WITH_USUAL_LIMIT, "sh"]).args(&self.wrapper).arg(&self.program).args(arguments);
        command.env_clear().envs([("PATH", PATH), ("SHELL", "/bin/bash"), ("SCRIPTED_API_KEY", "scripted")]);
        command.env("HOME", self.root.path()).env("CODEX_HOME", &self.home).current_dir(&self.work);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// One more `app-server` process, which ends when the app is dropped.
    pub async fn connect(&self) -> Outcome<App> {
        let mut child = self.command(&["app-server"]).spawn()?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("the server has no pipes")?;
        App::over(output, input, child).await
    }

    /// Runs `work` until it ends or is interrupted, and then leaves no process and no file.
    pub async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> Outcome<T>) -> Outcome<T> {
        let outcome = tokio::select! {
            outcome = work(&self) => outcome,
            _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
        };
        processes::end_all().await;
        outcome
    }
}

/// It turns off what would slow Codex, or make it call out.
fn config(base_url: &str) -> String {
    format!(
        r#"model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false, apps = false, shell_snapshot = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{base_url}"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"#
    )
}
