//! The tools that a thread's servers lend it for one turn.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use rookery_config::{Config, McpEntry};
use rookery_domain::{
    Address, Lender, LentTool, Namer, Settings, ToolSpec,
    mcp::{Consent, Terms},
    prompt,
};
use rookery_protocol::McpStartupState;
use rookery_tools::mcp::{Failure, Listing};
use tokio::time::timeout;

use super::server::announce;
use crate::work::Parent;

pub const FIRST_TURN_PATIENCE: Duration = Duration::from_secs(2);
const MAX_TOOLS: usize = 512;
const MAX_DEFINITION_BYTES: usize = 2 << 20;

struct Offer<'a> {
    server: &'a str,
    terms: Arc<Terms>,
    listing: Option<Arc<Listing>>,
}

/// `earlier` are the tools that it has, unless this is its first turn with servers. The error fails the turn.
pub async fn lend(
    parent: &Parent,
    config: &Config,
    settings: &Settings,
    earlier: Option<&[LentTool]>,
) -> Result<Arc<[LentTool]>, String> {
    let entries = config.mcp_servers.iter().filter(|entry| entry.enabled);
    let offers = join_all(entries.map(|entry| offer(parent, (config, settings), entry, earlier.is_none()))).await;
    let offers: Vec<Offer> = offers.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;

    let has_resources = |offer: &&Offer| offer.listing.as_ref().is_some_and(|listing| listing.has_resources());
    let with_resources: Vec<&str> = offers.iter().filter(has_resources).map(|offer| offer.server).collect();
    let own = (!with_resources.is_empty()).then(|| prompt::resource_tools(&with_resources));
    let own = own.into_iter().flatten().map(|spec| lent(None, spec, true, Consent::ForWrites));
    let mut tools: Vec<LentTool> =
        own.chain(offers.iter().flat_map(|it| it.tools(earlier.unwrap_or_default()))).collect();

    let (offered, mut namer, mut bytes) = (tools.len(), Namer::new(Lender::Mcp), 0);
    tools.truncate(MAX_TOOLS);
    tools.retain_mut(|LentTool { spec, address, .. }| {
        spec.name = namer.name(address);
        bytes += spec.description.len() + spec.parameters.as_ref().map_or(0, |schema| schema.0.get().len());
        bytes <= MAX_DEFINITION_BYTES
    });
    if tools.len() < offered && earlier != Some(&tools) {
        let kept = tools.len();
        let note =
            format!("The model gets only {kept} of {offered} MCP tools. Choose among them with `enabled_tools`.");
        parent.loaded.feed.lock().warn(note);
    }
    Ok(tools.into())
}

async fn offer<'a>(
    Parent { services, loaded, .. }: &Parent,
    (config, settings): (&Config, &Settings),
    McpEntry { name, required, .. }: &'a McpEntry,
    is_first: bool,
) -> Result<Option<Offer<'a>>, String> {
    let indispensable = |cause| format!("a required MCP server is missing: {cause}");
    let under = |settings: &Settings| services.mcp_server(config, name, (settings, Some(loaded.id())));
    // A copy goes by its project's list, so that it starts no server of its own until it calls one.
    let server = under(settings).and_then(|own| match own.listing() {
        None if settings.isolation.is_some() => under(&settings.clone().in_project()),
        _ => Ok(own),
    });
    let server = match server {
        Ok(server) => server,
        Err(cause) if *required => return Err(indispensable(cause)),
        Err(message) => {
            announce(loaded, name, McpStartupState::Failed, Some(&Failure { message, needs_login: false }));
            return Ok(None);
        }
    };
    if server.prepare().await && server.listing().is_none() {
        if *required {
            server.ready().await.map_err(|failure| indispensable(failure.message))?;
        } else if is_first {
            let _ = timeout(FIRST_TURN_PATIENCE, server.ready()).await;
        }
    }
    Ok(Some(Offer { server: name, listing: server.listing(), terms: server.terms }))
}

impl Offer<'_> {
    /// While its list is not known, those that the thread has stand, so that its prompt stays the same.
    fn tools(&self, earlier: &[LentTool]) -> Vec<LentTool> {
        let known: Vec<(ToolSpec, bool)> = match &self.listing {
            Some(listing) => listing.tools.iter().map(|tool| (tool.spec.clone(), tool.read_only)).collect(),
            None => (earlier.iter().filter(|tool| tool.address.group.as_deref() == Some(self.server)))
                .map(|tool| (ToolSpec { name: tool.address.tool.clone(), ..tool.spec.clone() }, tool.read_only))
                .collect(),
        };
        let lend = |(spec, read_only): (ToolSpec, bool)| {
            let consent = self.terms.consent_to(&spec.name);
            lent(Some(self.server), spec, read_only, consent)
        };
        let mut tools: Vec<_> = known.into_iter().filter(|(spec, _)| self.terms.allows(&spec.name)).map(lend).collect();
        let instructions = self.listing.as_ref().and_then(|listing| listing.instructions.as_ref());
        if let Some((LentTool { spec, .. }, instructions)) = tools.first_mut().zip(instructions) {
            spec.description = prompt::with_server_instructions(&spec.description, self.server, instructions);
        }
        tools
    }
}

fn lent(server: Option<&str>, spec: ToolSpec, read_only: bool, consent: Consent) -> LentTool {
    LentTool { address: Address { group: server.map(Into::into), tool: spec.name.clone() }, spec, read_only, consent }
}
