//! `rookery demo`: agents at work in a temporary repository, on a host of their own, against the scripted model.

mod repository;
mod show;
mod tasks;

use std::{ffi::OsString, fs, path::Path, process::ExitCode};

use repository::Repository;
use rookery_client::Client;
use rookery_os::signals::{self, StopSignals};
use rookery_protocol::ServerStatusParams;
use rookery_scripted::ScriptedModel;
use show::Show;

use super::{Invocation, Outcome, Process};
use crate::home::Home;

pub fn run(process: Process) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // First of all, so that no signal can leave a file behind.
        let signals = StopSignals::listen()?;
        let temporary = Path::new(process.variable("TMPDIR").unwrap_or("/tmp".as_ref()));
        let root = fs::canonicalize(temporary)
            .and_then(|temporary| tempfile::Builder::new().prefix("rookery-demo-").tempdir_in(temporary))
            .map_err(|cause| format!("cannot make a folder in {}: {cause}", temporary.display()))?;
        let code = run_in(root.path(), process, signals).await?;
        root.close()?;
        Ok(code)
    })
}

async fn run_in(root: &Path, process: Process, mut signals: StopSignals) -> Outcome {
    let variables = environment(root, &process);
    fs::create_dir(root.join("tmp"))?;
    let repository = Repository::create(root.join("till"), variables.clone())?;
    let model = ScriptedModel::start().await?;
    let overrides = vec![
        "model=scripted".into(),
        "model_provider=scripted".into(),
        format!("model_providers.scripted.base_url={}", model.base_url()),
        // Or nothing under `root` would lie outside the sandbox.
        "sandbox_workspace_write.exclude_slash_tmp=true".into(),
    ];
    let process = Process { variables, cwd: Ok(repository.path.clone()), ..process };
    let Invocation { host, hello } = Invocation::new(process, overrides)?;
    let stream = host.attach(&hello, None)?;

    let mut host = OwnHost { home: Home(host.home), pid: None };
    let client = Client::over(stream)?;
    let sandbox = client.initialize("rookery_demo").await?.rookery.sandbox;
    host.pid = Some(client.request(ServerStatusParams {}).await?.pid);
    let show = Show { client: &client, model: &model, repository: &repository };
    tokio::select! {
        all_held = show.play(sandbox) => Ok(if all_held? { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        code = signals.next() => Ok(code),
    }
}

/// Of the user's environment only `PATH` is kept: no key, no proxy and no configuration of git's or Rookery's.
fn environment(root: &Path, process: &Process) -> Vec<(OsString, OsString)> {
    let variables = [
        ("PATH", process.variable("PATH").unwrap_or("/usr/bin:/bin".as_ref()).to_owned()),
        ("HOME", root.into()),
        ("TMPDIR", root.join("tmp").into()),
        ("SHELL", "/bin/sh".into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
    ];
    variables.map(|(name, value)| (name.into(), value)).into()
}

/// Dropping it waits until the host has stopped its commands and closed its store.
struct OwnHost {
    home: Home,
    pid: Option<u32>,
}

impl Drop for OwnHost {
    fn drop(&mut self) {
        let Ok(lock) = fs::File::open(self.home.lock()) else { return };
        // Once the lock is free, the pid may be another process's.
        if lock.try_lock().is_err() {
            // Without the signal it would linger for another client, and then leave all the same.
            let _ = self.pid.map(signals::ask_to_stop);
            let _ = lock.lock();
        }
    }
}
