//! From how this process was started to the host that it attaches to.

use std::{
    error::Error,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use rookery_client::{Client, Host, dial::Local};
use rookery_config::{ConfigError, Source};
use rookery_os::inherited;
use rookery_protocol::{VERSION, attach::Hello};

use super::Outcome;

/// All that `main` reads from its surroundings.
pub struct Process {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: io::Result<PathBuf>,
    pub program: io::Result<PathBuf>,
}

#[derive(Clone)]
pub struct Invocation {
    pub host: Host,
    pub hello: Hello,
}

impl Process {
    pub(super) fn is_named_codex(&self) -> bool {
        self.arguments.first().and_then(|name| Path::new(name).file_name()).is_some_and(|name| name == "codex")
    }

    /// An empty variable counts as unset.
    pub(super) fn variable(&self, wanted: &str) -> Option<&OsStr> {
        self.variables.iter().find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| &**value)
    }

    fn home(&self) -> Option<PathBuf> {
        let variable = |name| self.variable(name).map(PathBuf::from);
        let default = if self.is_named_codex() { ".codex" } else { ".rookery" };
        variable("ROOKERY_HOME").or_else(|| variable("CODEX_HOME")).or_else(|| Some(variable("HOME")?.join(default)))
    }
}

impl Invocation {
    pub fn new(process: Process, overrides: Vec<String>) -> Outcome<Self> {
        let home = process.home().ok_or("there is no home: set ROOKERY_HOME or HOME")?;
        let cwd = process.cwd.map_err(|cause| format!("cannot find the current folder: {cause}"))?;
        let program = process.program.map_err(|cause| format!("cannot find this program's file: {cause}"))?;
        let home: PathBuf = cwd.join(home).components().collect();
        if let Some(path) = [&cwd, &home].into_iter().find(|path| path.to_str().is_none()) {
            return Err(format!("the protocol cannot carry the path {path:?}, which is not Unicode").into());
        }
        let env = process.variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let (umask, unrestricted) = (inherited::umask(), !inherited::is_restricted());
        let hello = Hello { version: VERSION.into(), cwd, env, overrides, umask, unrestricted, ..Hello::default() };
        Ok(Self { host: Host { home, program }, hello })
    }

    /// The configuration as the host will read it for this process.
    pub fn source(&self) -> Result<Source, ConfigError> {
        let Self { host, hello } = self;
        let env = hello.env.iter().cloned().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Source::new(host.home.clone(), env, hello.umask, &hello.overrides)?.without(hello.skipped))
    }

    pub fn local(self) -> Local {
        let (home, Self { host, hello }) = (crate::home::Home(self.host.home.clone()), self);
        Local { host, hello, token_file: home.token(), default_socket: home.control_socket() }
    }

    pub fn tui(self, args: rookery_tui::Args) -> Outcome {
        Ok(rookery_tui::run(args, self.local())?)
    }

    /// Attaches, and runs a front end to its end.
    pub fn with_client<T, E: Into<Box<dyn Error>>, F: Future<Output = Result<T, E>>>(
        &self,
        front_end: impl FnOnce(Client) -> F,
    ) -> Outcome<T> {
        let stream = self.host.attach(&self.hello, None)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { front_end(Client::over(stream)?).await.map_err(Into::into) })
    }
}
