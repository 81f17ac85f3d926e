//! One test's folders, model and processes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use rookery_scripted::{ScriptedModel, Step};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{App, column, is_running, processes::descendants, processes_where, send_signal, within_patience};

pub const API_KEY: &str = "sk-scripted-0123456789";
const LOCAL_SERVER_VARIABLES: [&str; 4] = ["OLLAMA_HOST", "LMSTUDIO_BASE_URL", "LLAMACPP_BASE_URL", "VLLM_BASE_URL"];
const HELPERS_PATIENCE: Duration = Duration::from_secs(5);
const BINARY: &str = env!("CARGO_BIN_EXE_rookery");

/// Dropping it kills its host and removes its folders.
pub struct World {
    pub model: ScriptedModel,
    pub home: PathBuf,
    /// The cwd of every process, and so of threads.
    pub work: PathBuf,
    /// A folder that no sandbox may write in.
    pub outside: PathBuf,
    /// `$TMPDIR`.
    pub temporary: PathBuf,
    root: TempDir,
}

/// A process that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub async fn new() -> Self {
        let root = TempDir::new_in(fs::canonicalize(env!("CARGO_TARGET_TMPDIR")).unwrap()).unwrap();
        let [home, work, outside, temporary] = ["home", "work", "outside", "tmp"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        });
        let model = ScriptedModel::start().await.unwrap();
        model.record();
        let world = Self { model, home, work, outside, temporary, root };
        // The checkout itself may lie under /tmp.
        world.configure("sandbox_workspace_write.exclude_slash_tmp = true\n");
        world
    }

    /// Replaces `config.toml`.
    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        fs::write(self.home.join("config.toml"), toml).unwrap();
    }

    /// The binary, with piped output, no stdin, and nothing of our environment but `PATH`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(BINARY, arguments)
    }

    /// The same, started by a shell after `prelude`.
    pub fn command_after(&self, prelude: &str, arguments: &[&str]) -> Command {
        self.program("sh", &[&["-ec", &format!("{prelude}; exec \"$0\" \"$@\""), BINARY], arguments].concat())
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.work).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.root.path()).env("ROOKERY_HOME", &self.home).env("TMPDIR", &self.temporary);
        command.env("OPENAI_BASE_URL", self.model.base_url()).env("OPENAI_API_KEY", API_KEY);
        // No test may look for a local server on its usual port.
        let nowhere = format!("{}/nowhere", self.model.base_url());
        command.envs(LOCAL_SERVER_VARIABLES.map(|name| (name, &nowhere)));
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments)).await
    }

    /// The stdout of a command that must exit with 0.
    pub async fn succeed(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments).await;
        assert_eq!(ran.code, Some(0), "{arguments:?}: {}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    /// The stderr of a command that must exit with 1.
    pub async fn fail(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments).await;
        assert_eq!(ran.code, Some(1), "{arguments:?}: {}{}", ran.stdout, ran.stderr);
        ran.stderr
    }

    /// `rookery app-server`, after the handshake.
    pub async fn app(&self) -> App {
        App::start(&mut self.command(&["app-server"])).await
    }

    /// The same, for an app that knows Rookery's extensions.
    pub async fn rookery_app(&self) -> App {
        let app = App::spawn(&mut self.command(&["app-server"]));
        app.initialize(serde_json::json!({"rookery": true})).await;
        app
    }

    /// Writes a file in the working folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file in the working folder, if it exists.
    pub fn read(&self, name: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.work.join(name)).ok()
    }

    /// Makes the working folder a repository, with `a.txt` committed.
    pub fn commit_project(&self) {
        self.write("a.txt", "one\ntwo\nthree\nfour\nfive\n");
        self.write(".gitignore", "deps/\n.env\n");
        for arguments in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Start"]] {
            self.git(arguments);
        }
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git", &["-c", "user.name=kit", "-c", "user.email=kit@example.com"]).into_std();
        let output = git.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The body of the newest request to the model.
    pub fn last_request(&self) -> Value {
        self.model.requests().pop().expect("the model was called").body
    }

    /// What the newest request tells the model of its tool calls.
    pub fn tool_results(&self) -> Vec<String> {
        column(&self.last_request()["input"], "/output").iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// The content of each user message in the newest request, as a list.
    pub fn user_messages(&self) -> Value {
        let input = column(&self.last_request()["input"], "").into_iter();
        input.filter(|entry| entry["role"] == "user").map(|mut entry| entry["content"].take()).collect()
    }

    /// What Rookery and the app tell the model in the newest request.
    pub fn notes(&self) -> Vec<String> {
        let notes = column(&self.last_request()["input"], "").into_iter().filter(|entry| entry["role"] == "developer");
        notes.map(|note| note["content"][0]["text"].as_str().unwrap().to_owned()).collect()
    }

    /// All the text in the newest request's input, without JSON's escapes.
    pub fn sent_text(&self) -> String {
        let contents = column(&self.last_request()["input"], "/content");
        let texts = contents.iter().filter(|content| content.is_array()).flat_map(|content| column(content, "/text"));
        texts.filter_map(|text| text.as_str().map(str::to_owned)).collect::<Vec<_>>().join("\n")
    }

    /// A command that leaves its session, prints a line and waits.
    pub fn endless_command(&self) -> Step {
        Step::sh(self.endless_script())
    }

    pub fn endless_script(&self) -> String {
        format!("setsid sh -c 'echo started; sleep 600; :' {:?} & wait", self.endless_marker())
    }

    pub fn is_endless_command_running(&self) -> bool {
        !processes_where(|argument| Path::new(argument) == self.endless_marker()).is_empty()
    }

    fn endless_marker(&self) -> PathBuf {
        self.root.path().join("endless")
    }

    /// The pids of this home's hosts. Only they have the home as an argument.
    pub fn hosts(&self) -> Vec<u32> {
        processes_where(|argument| Path::new(argument) == self.home)
    }

    /// `kill -9`. Returns once the host is gone.
    pub fn kill_host(&self) {
        while self.kill_host_once() {}
    }

    /// The same, but leaves a host that a client starts in its place. False if there was none.
    pub fn kill_host_once(&self) -> bool {
        let Some(&host) = self.hosts().first() else { return false };
        send_signal(host, Signal::KILL);
        while is_running(host) {
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A command's helper may have something to undo. Without our folders, it would put that in the system's.
        let helpers: Vec<u32> = self.hosts().into_iter().flat_map(descendants).collect();
        self.kill_host();
        let deadline = Instant::now() + HELPERS_PATIENCE;
        while helpers.iter().any(|helper| is_running(*helper)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Ran {
    pub async fn of(command: &mut Command) -> Self {
        Self::wait_for(command.spawn().unwrap()).await
    }

    pub async fn wait_for(child: Child) -> Self {
        let output = within_patience("a process to end", child.wait_with_output()).await.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}
