//! `rookery ui`: opens the web console, on the home's running server or on one of its own.

use std::net::{Ipv4Addr, TcpListener};

use rookery_client::{account::launch_browser, terminal};
use rookery_os::signals::StopSignals;

use super::{DEFAULT_PORT, Invocation, Outcome};
use crate::{
    gateway::{Address, Options, Server, sign_in},
    home::Home,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Start a server on this port of 127.0.0.1 [default: the running server; else 7665, or a free port]
    #[arg(short, long)]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
}

pub fn run(Args { port, no_browser }: Args, invocation: Invocation) -> Outcome<()> {
    let home = Home(invocation.host.home.clone());
    // A running server has settings of its own.
    let has_no_wishes = port.is_none() && invocation.hello.overrides.is_empty();
    if let Some(url) = sign_in::running_server(&home).filter(|_| has_no_wishes) {
        return invite(&home, &url, no_browser);
    }
    let port =
        port.unwrap_or_else(|| TcpListener::bind((Ipv4Addr::LOCALHOST, DEFAULT_PORT)).map_or(0, |_| DEFAULT_PORT));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut signals = StopSignals::listen()?;
        open(port, invocation, no_browser).await?.run_until(signals.next()).await;
        Ok(())
    })
}

/// Starts a server, and sends a browser to it.
pub(super) async fn open(port: u16, Invocation { host, hello }: Invocation, no_browser: bool) -> Outcome<Server> {
    let home = Home(host.home.clone());
    let server = Server::open(&[Address::loopback(port)], Options::local(), host, hello).await?;
    invite(&home, server.console().ok_or("the server has no address on loopback")?, no_browser)?;
    terminal::tell("It runs until you press Ctrl-C.");
    Ok(server)
}

fn invite(home: &Home, url: &str, no_browser: bool) -> Outcome<()> {
    let invitation = sign_in::invite(home, url).map_err(|cause| format!("cannot write a ticket: {cause}"))?;
    terminal::tell(&format!("The console is at this link, which works once, for five minutes:\n{}", invitation.link));
    if !no_browser {
        launch_browser(&invitation.file.to_string_lossy());
    }
    Ok(())
}
