//! The terminal client. It knows only the protocol.
//!
//! [`app::App`] holds all state and does no I/O: keys and messages go in, and lines for the server come out. `show`
//! turns content into rows of safe text, `draw` lays them out, and `driver` ties all to a terminal and a connection.

mod app;
mod asks;
mod board;
mod conversation;
mod dialog;
mod draw;
mod driver;
mod editor;
mod link;
mod screen;
mod show;
mod timeline;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};

use rookery_client::{
    ClientError, CommandError,
    dial::{self, Endpoint, Local},
    flags, threads,
};
use rookery_protocol::{SandboxMode, ThreadOverrides};

use crate::app::App;

const CLIENT_NAME: &str = "rookery_tui";

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The first message
    prompt: Option<String>,
    /// Open this thread. Any unique start of its id will do
    #[arg(short, long, value_name = "ID", conflicts_with_all = ["model", "sandbox", "cd"])]
    resume: Option<String>,
    /// The model of new threads
    #[arg(short, long)]
    model: Option<String>,
    /// What commands and patches may touch in new threads
    #[arg(short, long, value_name = "MODE", value_parser = flags::sandbox_modes())]
    sandbox: Option<SandboxMode>,
    /// The folder of new threads. With --remote, it is on the server
    #[arg(short = 'C', long, value_name = "FOLDER")]
    cd: Option<PathBuf>,
    /// Leave the mouse to the terminal, so that dragging selects text and the wheel does not scroll
    #[arg(long)]
    no_mouse: bool,
    #[command(flatten)]
    remote: dial::Args,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the terminal client needs a terminal: for scripts there is `rookery exec`")]
    NoTerminal,
    #[error("-c cannot reach a remote server: give it to `rookery serve`")]
    RemoteOverrides,
    #[error(transparent)]
    Dial(#[from] dial::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub fn run(args: Args, local: Local) -> Result<ExitCode, Error> {
    if args.remote.is_remote() && !local.hello.overrides.is_empty() {
        return Err(Error::RemoteOverrides);
    }
    let endpoint = Endpoint::new(&args.remote, local)?;
    if !has_terminal() {
        return Err(Error::NoTerminal);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(async {
        let client = endpoint.connect(CLIENT_NAME).await?;
        let overrides = ThreadOverrides { cwd: args.cd, model: args.model, sandbox: args.sandbox, ..<_>::default() };
        let mut app = App::new(overrides, endpoint.place());
        app.connected();
        if let Some(prefix) = &args.resume {
            app.open(threads::find(&client, prefix).await?);
        }
        args.prompt.into_iter().for_each(|prompt| app.send(prompt));
        driver::drive(app, client, &endpoint, !args.no_mouse).await
    });
    // An attempt to attach may still be blocking a thread.
    runtime.shutdown_background();
    ended
}
