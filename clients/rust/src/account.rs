//! `rookery login` and `rookery logout`.

use std::{
    io::{self, IsTerminal, Read},
    process::{self, ExitCode, Stdio},
};

use rookery_protocol::{
    Account, AccountReadParams, AccountReadResponse, Credential, LoginStartParams, LoginStartResponse, LogoutParams,
    Notification,
};

use crate::{Client, ClientError, Event, terminal};

const OPENAI: &str = "openai";
const MAX_STDIN_BYTES: u64 = 64 << 10;
const BROWSER_OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(Debug, clap::Args)]
pub struct LoginArgs {
    /// Read an API key from stdin
    #[arg(long)]
    with_api_key: bool,
    /// Sign in with ChatGPT on any device, by a code
    #[arg(long, conflicts_with_all = ["with_api_key", "provider"])]
    device_auth: bool,
    /// Only print the address to sign in at
    #[arg(long)]
    no_browser: bool,
    /// The provider. Any but openai takes a key from stdin
    #[arg(long, value_name = "ID", global = true)]
    provider: Option<String>,
    /// Taken only to be refused without being repeated
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    api_key: Option<String>,
    #[command(subcommand)]
    command: Option<LoginCommand>,
}

#[derive(Debug, clap::Subcommand)]
enum LoginCommand {
    /// Say which credential is in use, and exit with 1 if there is none
    Status,
}

#[derive(Debug, clap::Args)]
pub struct LogoutArgs {
    /// The provider
    #[arg(long, value_name = "ID", default_value = OPENAI)]
    provider: String,
}

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("other users can read a command's arguments, so pipe the key into `rookery login --with-api-key`")]
    KeyInArguments,
    #[error("cannot read the key from stdin: {0}")]
    Stdin(io::Error),
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
    #[error("the login failed: {0}")]
    Failed(String),
    #[error(transparent)]
    Client(#[from] ClientError),
}

pub async fn login(args: LoginArgs, client: Client) -> Result<ExitCode, AccountError> {
    if args.api_key.is_some() {
        return Err(AccountError::KeyInArguments);
    }
    client.initialize("rookery-login").await?;
    let in_use = match (&args.command, &args.provider) {
        (Some(LoginCommand::Status), None) => {
            let providers = client.request(rookery_protocol::ModelProviderListParams::default()).await;
            providers.ok().and_then(|all| all.data.into_iter().find(|it| it.is_default && !it.is_local))
        }
        _ => None,
    };
    let provider = args.provider.as_deref().or(in_use.as_ref().map(|provider| &*provider.id)).unwrap_or(OPENAI);
    // Also refuses an unknown provider before its key is asked for.
    let before = read(&client, provider).await?;
    if let Some(LoginCommand::Status) = args.command {
        terminal::show(&describe(&before, provider))?;
        return Ok(if before.account.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let params = if args.with_api_key || provider != OPENAI {
        let key = tokio::task::spawn_blocking(read_key).await.unwrap_or_else(|fault| Err(io::Error::other(fault)));
        LoginStartParams::ApiKey { api_key: key.map_err(AccountError::Stdin)?, model_provider: args.provider.clone() }
    } else if args.device_auth {
        LoginStartParams::ChatgptDeviceCode
    } else {
        LoginStartParams::Chatgpt
    };
    instruct(client.request(params).await?, !args.no_browser);
    completion(&client).await?;
    // A variable may outrank what was saved, and the user should learn of it now.
    terminal::show(&format!("The login is saved.\n{}", describe(&read(&client, provider).await?, provider)))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn logout(LogoutArgs { provider }: LogoutArgs, mut client: Client) -> Result<ExitCode, AccountError> {
    client.initialize("rookery-logout").await?;
    client.request(LogoutParams { model_provider: Some(provider.clone()) }).await?;
    let after = read(&client, &provider).await?;
    client.finish_sending();
    while let Ok(event) = client.next().await {
        if let Event::Notification(notification) = event
            && let Notification::Warning(warning) = *notification
        {
            terminal::tell(&warning.message);
        }
    }
    terminal::show(&format!("No login for {provider} is stored now."))?;
    if after.account.is_some() {
        terminal::show(&describe(&after, &provider))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(client: &Client, provider: &str) -> Result<AccountReadResponse, ClientError> {
    client.request(AccountReadParams { refresh_token: None, model_provider: Some(provider.to_owned()) }).await
}

fn read_key() -> io::Result<Credential> {
    let mut key = String::new();
    if io::stdin().is_terminal() {
        let prompt = console::Term::stderr();
        prompt.write_str("API key (not shown): ")?;
        key = prompt.read_secure_line()?;
    } else {
        io::stdin().take(MAX_STDIN_BYTES).read_to_string(&mut key)?;
    }
    Ok(Credential(key))
}

fn instruct(started: LoginStartResponse, opens_browser: bool) {
    match started {
        LoginStartResponse::Chatgpt { auth_url, .. } => {
            terminal::tell(&format!("Sign in with a browser on this machine, or use --device-auth:\n{auth_url}"));
            if opens_browser {
                open_browser(&auth_url);
            }
        }
        LoginStartResponse::ChatgptDeviceCode { verification_url, user_code, .. } => {
            terminal::tell(&format!("Sign in at {verification_url} and enter this code:\n{user_code}"));
        }
        LoginStartResponse::ApiKey | LoginStartResponse::ChatgptAuthTokens => {}
    }
}

/// Only for a user at a terminal.
pub(crate) fn open_browser(url: &str) {
    if io::stderr().is_terminal() {
        launch_browser(url);
    }
}

/// Opens a URL or a file.
pub fn launch_browser(target: &str) {
    let mut opener = process::Command::new(BROWSER_OPENER);
    // Without one, the user has the address.
    let _ = opener.arg(target).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

async fn completion(client: &Client) -> Result<(), AccountError> {
    loop {
        if let Event::Notification(notification) = client.next().await?
            && let Notification::LoginCompleted(completed) = *notification
        {
            return completed.error.map_or(Ok(()), |error| Err(AccountError::Failed(error)));
        }
    }
}

fn describe(read: &AccountReadResponse, provider: &str) -> String {
    let source = read.source.as_deref().unwrap_or("the host");
    match (&read.account, &read.problem) {
        (Some(Account::ApiKey), _) => format!("Logged in using an API key, from {source}"),
        (Some(Account::Chatgpt { email, plan_type }), _) => {
            let who = email.as_ref().map(|email| format!("{email}, ")).unwrap_or_default();
            format!("Logged in using ChatGPT ({who}{} plan), from {source}", plan_type.name())
        }
        (None, Some(problem)) => format!("Not logged in: {problem}"),
        (None, None) => format!("Not logged in: {provider} is called without a key"),
    }
}
