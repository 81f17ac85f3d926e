//! `rookery mcp`: the MCP servers of `config.toml`, and the logins to them.

use std::{path::Path, process::ExitCode};

use rookery_protocol::{
    ConfigLayerSource, ConfigReadParams, ConfigValueWriteParams, McpLoginParams, McpLogoutParams, McpStatusListParams,
    MergeStrategy, Notification,
};
use serde_json::{Map, Value, json};

use crate::{
    Client, CommandError, Event,
    account::open_browser,
    layout::{facts, one_line, table},
    terminal::{print_line, show, tell},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Add a server to config.toml: a program after `--`, or a --url
    Add(Addition),
    /// List the servers that count in this folder. Starts none
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Start a server, and show its tools or what is wrong with it
    Get {
        /// The server's name in config.toml
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a server from config.toml
    Remove {
        /// The server's name in config.toml
        name: String,
    },
    /// Log in to a server by OAuth
    Login {
        /// The server's name in config.toml
        name: String,
        /// What to ask for, in place of the configured scopes
        #[arg(long, value_delimiter = ',', value_name = "SCOPE,…")]
        scopes: Option<Vec<String>>,
        /// Only print the address to log in at
        #[arg(long)]
        no_browser: bool,
    },
    /// Remove the stored login to a server
    Logout {
        /// The server's name in config.toml
        name: String,
    },
}

#[derive(Debug, clap::Args)]
struct Addition {
    /// The server's name in config.toml
    name: String,
    /// The address of a streamable HTTP server
    #[arg(long, required_unless_present = "command", conflicts_with_all = ["command", "env"])]
    url: Option<String>,
    /// The variable that holds its token
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    bearer_token_env_var: Option<String>,
    /// A variable for the program
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The program and its arguments
    #[arg(last = true)]
    command: Vec<String>,
}

/// `client` has not shaken hands yet.
pub async fn run(Args { command }: Args, client: Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    client.initialize("rookery_mcp").await?;
    match command {
        Command::Add(addition) => add(&client, addition).await?,
        Command::List { json } => list(&servers(&client, cwd).await?, json)?,
        Command::Get { name, json } => return get(&client, &name, cwd, json).await,
        Command::Remove { name } => {
            if !is_users_own(&client, &name).await? {
                return Err(CommandError::Usage(format!("config.toml has no MCP server `{name}`")));
            }
            write(&client, &name, Value::Null).await?;
            show(&format!("Removed `{name}`."))?;
        }
        Command::Login { name, scopes, no_browser } => login(&client, name, scopes, no_browser).await?,
        Command::Logout { name } => {
            let answer = client.request(McpLogoutParams { name: name.clone(), thread_id: None }).await?;
            show(&format!(
                "{} `{name}`.",
                if answer.was_logged_in { "Logged out of" } else { "There was no login to" }
            ))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(
    client: &Client,
    Addition { name, url, bearer_token_env_var, env, command }: Addition,
) -> Result<(), CommandError> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(CommandError::Usage("a server's name is made of letters, digits, `-` and `_`".into()));
    }
    if is_users_own(client, &name).await? {
        return Err(CommandError::Usage(format!("`{name}` exists: run `rookery mcp remove {name}` first")));
    }
    let env = env.iter().map(|pair| pair.split_once('=').map(|(name, value)| (name.to_owned(), json!(value))));
    let env: Map<_, _> = env.collect::<Option<_>>().ok_or(CommandError::Usage("--env takes NAME=VALUE".into()))?;
    let entry = [
        ("command", command.first().map(|program| json!(program))),
        ("args", command.get(1..).filter(|args| !args.is_empty()).map(|args| json!(args))),
        ("env", (!env.is_empty()).then(|| env.into())),
        ("url", url.map(Value::from)),
        ("bearer_token_env_var", bearer_token_env_var.map(Value::from)),
    ];
    write(client, &name, entry.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()).await?;
    Ok(show(&format!("Added `{name}`. `rookery mcp get {name}` tries it."))?)
}

fn list(servers: &Map<String, Value>, as_json: bool) -> std::io::Result<()> {
    let row = |(name, entry): (&String, &Value)| {
        [name.clone(), if entry["enabled"] == false { "no" } else { "yes" }.to_owned(), target(entry)]
    };
    match as_json {
        true => print_line(&format!("{:#}", json!(servers))),
        false if servers.is_empty() => show("There is no MCP server. `rookery mcp add` adds one."),
        false => print_line(&table(["NAME", "ENABLED", "COMMAND OR URL"], servers.iter().map(row))),
    }
}

async fn get(client: &Client, name: &str, cwd: &Path, as_json: bool) -> Result<ExitCode, CommandError> {
    let params = McpStatusListParams { server_name: Some(name.to_owned()), ..<_>::default() };
    let status = client.request(params).await?.data.pop();
    let (status, entry) = (status.zip(servers(client, cwd).await?.remove(name)))
        .ok_or_else(|| CommandError::Usage(format!("there is no MCP server `{name}`")))?;
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    if as_json {
        print_line(&format!("{:#}", json!({"config": entry, "status": status})))?;
    } else {
        let lines = [
            ("server", target(&entry)),
            ("status", word(json!(status.runtime_status))),
            ("login", word(json!(status.auth_status))),
            ("tools", status.tools.keys().cloned().collect::<Vec<_>>().join(", ")),
            ("resources", status.resources.len().to_string()),
        ];
        show(&facts(lines.into_iter().chain(status.tools_error.as_deref().map(|error| ("error", one_line(error))))))?;
    }
    Ok(if status.tools_error.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn login(
    client: &Client,
    name: String,
    scopes: Option<Vec<String>>,
    no_browser: bool,
) -> Result<(), CommandError> {
    let url =
        client.request(McpLoginParams { name, scopes, thread_id: None, timeout_secs: None }).await?.authorization_url;
    tell(&format!("Log in with a browser on this machine:\n{url}"));
    if !no_browser {
        open_browser(&url);
    }
    loop {
        if let Event::Notification(notification) = client.next().await?
            && let Notification::McpLoginCompleted(completed) = *notification
        {
            return match completed.error {
                Some(error) => Err(CommandError::Usage(format!("the login failed: {error}"))),
                None => Ok(show(&format!("Logged in to `{}`.", completed.name))?),
            };
        }
    }
}

/// With placeholders for secrets.
async fn servers(client: &Client, cwd: &Path) -> Result<Map<String, Value>, CommandError> {
    let read = client.request(ConfigReadParams { cwd: Some(cwd.to_owned()), include_layers: None }).await?;
    Ok(read.config["mcp_servers"].as_object().cloned().unwrap_or_default())
}

async fn is_users_own(client: &Client, name: &str) -> Result<bool, CommandError> {
    let layers = client.request(ConfigReadParams { cwd: None, include_layers: Some(true) }).await?.layers;
    Ok(layers.iter().flatten().any(|layer| {
        matches!(layer.metadata.name, ConfigLayerSource::User { profile: None, .. })
            && layer.config["mcp_servers"].get(name).is_some()
    }))
}

async fn write(client: &Client, name: &str, value: Value) -> Result<(), CommandError> {
    let (key_path, merge_strategy) = (format!("mcp_servers.{}", json!(name)), MergeStrategy::Replace);
    client
        .request(ConfigValueWriteParams { key_path, value, merge_strategy, file_path: None, expected_version: None })
        .await?;
    Ok(())
}

fn target(entry: &Value) -> String {
    let words = [&entry["url"], &entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten());
    one_line(&words.filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
}
