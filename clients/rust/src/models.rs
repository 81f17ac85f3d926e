//! `rookery models`: the providers that can be used, and what each has.

use std::process::ExitCode;

use rookery_protocol::{Model, ModelListParams, ModelProvider, ModelProviderListParams};
use serde_json::json;

use crate::{
    Client, CommandError,
    layout::{one_line, table},
    terminal::{print_line, tell},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this provider's
    provider: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// `client` has not shaken hands yet.
pub async fn run(args: Args, client: Client) -> Result<ExitCode, CommandError> {
    client.initialize("rookery_models").await?;
    let params = ModelProviderListParams { discover: Some(true), model_provider: args.provider.clone() };
    let mut found = Vec::new();
    for provider in client.request(params).await?.data {
        let asking_error = provider.discovery.as_ref().and_then(|discovery| discovery.error.as_ref());
        let problem = provider.problem.as_ref().or(asking_error.map(|error| &error.message));
        // Nobody needs to hear of a preset that they never set up.
        let has_key = provider.has_credentials && !provider.is_local;
        match problem {
            None => found.push((models(&client, &provider).await?, provider)),
            Some(problem) if has_key || provider.is_default || provider.is_configured || args.provider.is_some() => {
                tell(&one_line(problem));
            }
            Some(_) => {}
        }
    }
    if found.iter().all(|(models, _)| models.is_empty()) {
        return Err(CommandError::Usage(NOTHING.to_owned()));
    }
    print_line(&if args.json {
        let entries = found.iter().map(|(models, provider)| json!({"provider": provider, "models": models}));
        format!("{:#}", json!(entries.collect::<Vec<_>>()))
    } else {
        let rows = found.iter().flat_map(|(models, provider)| models.iter().map(|model| row(provider, model)));
        table(["PROVIDER", "MODEL", "CONTEXT", ""], rows)
    })?;
    Ok(ExitCode::SUCCESS)
}

const NOTHING: &str = "found no model: set a provider's valid key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY, or start \
                       Ollama, LM Studio, llama.cpp or vLLM";

async fn models(client: &Client, provider: &ModelProvider) -> Result<Vec<Model>, CommandError> {
    let (mut models, mut cursor) = (Vec::new(), None);
    loop {
        let params = ModelListParams { cursor, limit: Some(u32::MAX), model_provider: Some(provider.id.clone()) };
        let page = client.request(params).await?;
        models.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(models);
        }
    }
}

fn row(provider: &ModelProvider, model: &Model) -> [String; 4] {
    let mark = match (model.is_default, provider.is_default) {
        (true, true) => "default",
        (true, false) => "provider's default",
        (false, _) => "",
    };
    let window = model.context_window.map(|tokens| tokens.to_string()).unwrap_or_default();
    [provider.id.clone(), model.id.clone(), window, mark.to_owned()]
}
