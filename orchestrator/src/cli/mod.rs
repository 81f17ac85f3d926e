//! The command line. Every subcommand but the hidden `host` is a client of the home's host.

mod demo;
mod doctor;
mod exec;
mod invocation;
mod overrides;
mod ui;

use std::{error::Error, path::PathBuf, process::ExitCode};

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use invocation::Invocation;
pub use invocation::Process;
use rookery_client::{
    Dialer, account, acp, bindings, compare, debug, import, mcp, mcp_server, models, status, stdio, store, terminal,
    threads,
};
use rookery_protocol::{PROTOCOL_LEVEL, VERSION, attach::HOST_COMMAND};

use crate::{
    gateway::{self, Address},
    home::Home,
    host,
};

const DEFAULT_PORT: u16 = 7665;

const FIRST_STEPS: &str = "\
First steps:
  rookery demo                        see it work, with no key
  rookery login                       sign in, or store a key
  rookery                             work with agents in this terminal
  rookery exec \"explain this code\"    run one turn
  rookery import codex                bring your threads along
  rookery doctor                      find out why something does not work";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  rookery completion bash > ~/.local/share/bash-completion/completions/rookery
  rookery completion zsh > ~/.zfunc/_rookery     (a folder in $fpath)
  rookery completion fish > ~/.config/fish/completions/rookery.fish";

pub type Outcome<T = ExitCode> = Result<T, Box<dyn Error>>;

/// Runs many coding agents from one process, and speaks the Codex App Server protocol
#[derive(Debug, Parser)]
#[command(name = "rookery", disable_version_flag = true, after_help = FIRST_STEPS)]
struct Arguments {
    /// Print the version
    #[arg(short = 'V', long)]
    version: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Be an editor's agent: serve the Agent Client Protocol on stdin and stdout
    Acp,
    /// Serve the protocol as JSON lines on stdin and stdout
    AppServer {
        #[command(subcommand)]
        generate: Option<bindings::Command>,
        /// The transport: stdio://, or an address as for `rookery serve`
        #[arg(long, value_name = "URL", default_value = "stdio://")]
        listen: Address,
        /// The same as --listen stdio://
        #[arg(long = "stdio", conflicts_with = "listen", action = ArgAction::SetTrue)]
        _stdio: bool,
        /// Apps pass this to Codex. Rookery collects no analytics
        #[arg(long = "analytics-default-enabled", hide = true, action = ArgAction::SetTrue)]
        _analytics: bool,
        #[command(flatten)]
        network: gateway::Options,
    },
    /// Try several approaches at once, let a check judge them, and keep the best
    Compare(compare::Args),
    /// Print the protocol's messages, for those who write a client
    Debug(debug::Args),
    /// Print a script with which a shell completes commands and flags
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completion {
        /// The shell that is to read the script
        shell: clap_complete::Shell,
    },
    /// Watch a comparison survive a crash, in a temporary repository. Needs no key and no network
    Demo(demo::Args),
    /// Check the configuration, credentials, providers, sandbox and store, and say how to fix them
    Doctor(rookery_client::doctor::Args),
    /// Run one turn for a script, and print its answer or its events
    #[command(alias = "e")]
    Exec(Box<rookery_client::exec::Args>),
    /// Bring over the threads that Codex has stored
    #[command(subcommand)]
    Import(import::Command),
    /// Sign in with ChatGPT, or store an API key
    Login(account::LoginArgs),
    /// Remove a stored login or key
    Logout(account::LogoutArgs),
    /// Add, list, try and remove MCP servers, and log in to them
    Mcp(mcp::Args),
    /// Offer agents and comparisons as tools: serve MCP on stdin and stdout
    McpServer,
    /// List the models of each provider that can be used
    Models(models::Args),
    /// Serve the protocol over WebSocket and HTTP, and keep agents working while no client is connected
    Serve {
        /// The port on 127.0.0.1; 0 takes a free one [default: 7665, unless there is a --listen]
        #[arg(short, long)]
        port: Option<u16>,
        /// An address: ws://IP:PORT, wss://IP:PORT, unix:// or unix://PATH. Each serves HTTP too
        #[arg(long, value_name = "URL")]
        listen: Vec<Address>,
        #[command(flatten)]
        network: gateway::Options,
    },
    /// Show the host's supervision tree, queues and store
    Status(status::Args),
    /// Verify, export, import or shrink the store of threads
    #[command(subcommand)]
    Store(store::Command),
    /// List, show, resume, fork, rewind and archive threads
    Threads(threads::Args),
    /// Work with agents in this terminal. This is the default
    Tui(rookery_tui::Args),
    /// Open the web console in a browser, signed in
    Ui(ui::Args),
    #[command(name = HOST_COMMAND, hide = true)]
    Host { home: PathBuf },
}

pub fn run(process: Process) -> ExitCode {
    let grammar = grammar();
    let exec = process.cwd.as_ref().ok().and_then(|cwd| exec::regular_form(&process.arguments, &grammar, cwd));
    let matches = grammar.get_matches_from(exec.as_ref().unwrap_or(&process.arguments));
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    dispatch(arguments, overrides::given(&matches), process).unwrap_or_else(|error| {
        terminal::tell(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

fn grammar() -> clap::Command {
    overrides::accept(Arguments::command())
}

fn dispatch(Arguments { version, command }: Arguments, overrides: Vec<String>, process: Process) -> Outcome {
    let invoke = |process| Invocation::new(process, overrides);
    match command {
        _ if version => print_version(process.is_named_codex().then_some("codex-cli"))?,
        None if rookery_tui::has_terminal() => return invoke(process)?.tui(<_>::default()),
        None => {
            terminal::tell(&grammar().render_help().to_string());
            return Ok(ExitCode::from(2));
        }
        Some(Command::Tui(args)) => return invoke(process)?.tui(args),
        Some(Command::Host { home }) => host::run(Home(home))?,
        Some(Command::AppServer { generate: Some(command), .. }) => bindings::run(command)?,
        Some(Command::AppServer { listen, network, .. }) => {
            let Invocation { host, hello } = invoke(process)?;
            match listen {
                Address::Stdio => stdio::serve(&host, &hello)?,
                address => gateway::run(&[address], network, host, hello)?,
            }
        }
        Some(Command::Serve { port, mut listen, network }) => {
            let Invocation { host, hello } = invoke(process)?;
            listen.extend(port.or(listen.is_empty().then_some(DEFAULT_PORT)).map(Address::loopback));
            gateway::run(&listen, network, host, hello)?;
        }
        Some(Command::Compare(args)) => {
            let invocation = invoke(process)?;
            return invocation.with_client(|client| compare::run(args, client, &invocation.hello.cwd));
        }
        Some(Command::Threads(args)) => {
            let invocation = invoke(process)?;
            return invocation.with_client(|client| threads::run(args, client, &invocation.hello.cwd));
        }
        Some(Command::Debug(args)) => {
            return invoke(process)?.with_client(|client| debug::run(args, client));
        }
        Some(Command::Completion { shell }) => print_completion(shell, process.is_named_codex())?,
        Some(Command::Import(command)) => {
            return invoke(process)?.with_client(|client| import::run(command, client));
        }
        Some(Command::Demo(args)) => return demo::run(&args, process),
        Some(Command::Ui(args)) => ui::run(args, invoke(process)?)?,
        Some(Command::Doctor(args)) => return doctor::run(&args, invoke(process)?),
        Some(Command::Exec(args)) if args.version => {
            print_version(process.is_named_codex().then_some("codex-cli-exec"))?
        }
        Some(Command::Exec(args)) => return exec::run(*args, invoke(process)?),
        Some(Command::Login(args)) => {
            return invoke(process)?.with_client(|client| account::login(args, client));
        }
        Some(Command::Logout(args)) => {
            return invoke(process)?.with_client(|client| account::logout(args, client));
        }
        Some(Command::Mcp(args)) => {
            let invocation = invoke(process)?;
            return invocation.with_client(|client| mcp::run(args, client, &invocation.hello.cwd));
        }
        Some(Command::McpServer) => {
            let Invocation { host, hello } = invoke(process)?;
            mcp_server::serve(Dialer::new(host, hello))?;
        }
        Some(Command::Acp) => {
            let Invocation { host, hello } = invoke(process)?;
            acp::serve(Dialer::new(host, hello))?;
        }
        Some(Command::Models(args)) => {
            return invoke(process)?.with_client(|client| models::run(args, client));
        }
        Some(Command::Store(command)) => {
            return invoke(process)?.with_client(|client| store::run(command, client));
        }
        Some(Command::Status(args)) => invoke(process)?.with_client(|client| status::run(args, client))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completion(shell: clap_complete::Shell, as_codex: bool) -> std::io::Result<()> {
    // Written straight to stdout, a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar(), if as_codex { "codex" } else { "rookery" }, &mut script);
    terminal::print_line(String::from_utf8_lossy(&script).trim_end())
}

/// Apps that run us as `codex` parse stdout for the protocol level.
fn print_version(codex_name: Option<&str>) -> std::io::Result<()> {
    let own = format!("rookery {VERSION}");
    if codex_name.is_some() {
        terminal::tell(&own);
    }
    terminal::print_line(&codex_name.map_or(own, |name| format!("{name} {PROTOCOL_LEVEL}")))
}
