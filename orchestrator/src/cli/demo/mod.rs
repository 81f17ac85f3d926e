//! `rookery demo`: a comparison in a temporary repository, on a host of its own, against the scripted model.

mod approaches;
mod flock;
mod own_host;
mod repository;
mod story;

use std::{ffi::OsString, fs, path::Path, process::ExitCode};

use own_host::OwnHost;
use repository::Repository;
use rookery_os::signals::StopSignals;
use rookery_scripted::ScriptedModel;
use story::Story;

use super::{Invocation, Outcome, Process, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Open the web console on a few scripted agents instead
    #[arg(long)]
    ui: bool,
    /// Only print the console's link
    #[arg(long, requires = "ui")]
    no_browser: bool,
}

pub fn run(args: &Args, process: Process) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // First of all, so that no signal can leave a file behind.
        let signals = StopSignals::listen()?;
        let temporary = Path::new(process.variable("TMPDIR").unwrap_or("/tmp".as_ref()));
        let root = fs::canonicalize(temporary)
            .and_then(|temporary| tempfile::Builder::new().prefix("rookery-demo-").tempdir_in(temporary))
            .map_err(|cause| format!("cannot make a folder in {}: {cause}", temporary.display()))?;
        let code = run_in(args, root.path(), process, signals).await?;
        root.close()?;
        Ok(code)
    })
}

async fn run_in(args: &Args, root: &Path, process: Process, mut signals: StopSignals) -> Outcome {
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
    let invocation = Invocation::new(process, overrides)?;
    let host = OwnHost::new(invocation.clone());
    if args.ui {
        let (client, _) = host.connect().await?;
        flock::start(&client, &model).await?;
        // A client that reads nothing would be cut off.
        tokio::spawn(async move { while client.next_raw().await.is_ok() {} });
        ui::open(0, invocation, args.no_browser).await?.run_until(signals.next()).await;
        return Ok(ExitCode::SUCCESS);
    }
    let story = Story { host: &host, model: &model, repository: &repository };
    tokio::select! {
        told = story.tell() => told.map(|()| ExitCode::SUCCESS),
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
