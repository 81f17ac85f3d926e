//! From a method's name to its handler.

mod account;
mod agenda;
mod board;
mod call;
mod choice;
mod comparisons;
mod config;
mod exec;
#[cfg(all(feature = "faults", debug_assertions))]
mod fault;
mod file_search;
mod fs;
mod importing;
mod injection;
mod input;
mod lists;
mod mcp;
mod metadata;
mod models;
mod overrides;
mod permissions;
mod search;
mod server;
mod skills;
mod store;
mod terminals;
mod threads;
mod turns;

use std::sync::Arc;

pub use call::blocking;
use call::{Call, Handled};
pub use exec::Programs;
pub use file_search::FileSearches;
pub use fs::Files;
pub use mcp::McpLogins;
use rookery_actors::Reply;
use rookery_protocol::{self as protocol, Request, rpc};
pub use search::Searches;
use serde_json::value::RawValue;
pub use skills::ListedSkills;
pub use store::Transfers;

use crate::connection::Session;

pub fn route(session: &Arc<Session>, method: &str, params: Option<&RawValue>, reply: &Reply) -> Handled {
    if method == protocol::InitializeParams::METHOD {
        return server::initialize(session, rpc::parse_params(method, params)?, reply);
    }
    let peer = session.peer.get().ok_or_else(|| rpc::Error::invalid("Not initialized"))?;
    let call = Call { session: session.clone(), peer: peer.clone(), reply: reply.clone() };

    macro_rules! routes {
        ($($params:ident => $handler:path,)*) => {
            match method {
                $(protocol::$params::METHOD => call.spawn(rpc::parse_params::<protocol::$params>(method, params)?, $handler),)*
                #[cfg(all(feature = "faults", debug_assertions))]
                fault::METHOD => fault::arm(&call, rpc::parse_params(method, params)?),
                _ => return Err(rpc::Error::invalid(format!("Invalid request: unknown method `{method:.100}`"))),
            }
        };
    }
    routes! {
        AccountReadParams => account::read,
        LoginStartParams => account::start_login,
        LoginCancelParams => account::cancel_login,
        LogoutParams => account::logout,
        ThreadStartParams => threads::start,
        ThreadResumeParams => threads::resume,
        ThreadForkParams => threads::fork,
        ThreadArchiveParams => threads::archive,
        ThreadUnarchiveParams => threads::unarchive,
        ThreadDeleteParams => threads::delete,
        ThreadRevertParams => threads::revert,
        ThreadUndoRestoreParams => threads::undo_restore,
        ThreadCompactParams => turns::compact,
        RateLimitsReadParams => server::rate_limits,
        ThreadUnsubscribeParams => threads::unsubscribe,
        ThreadSetNameParams => threads::set_name,
        ShellCommandParams => terminals::shell_command,
        TerminalsListParams => terminals::list,
        TerminalTerminateParams => terminals::terminate,
        TerminalsCleanParams => terminals::clean,
        ExecParams => exec::start,
        ExecWriteParams => exec::write,
        ExecResizeParams => exec::resize,
        ExecTerminateParams => exec::terminate,
        ThreadReadParams => lists::read,
        ThreadListParams => lists::threads,
        ThreadLookUpParams => lists::look_up,
        BoardListParams => board::list,
        BoardWatchParams => board::watch,
        PlanGetParams => board::plan,
        ThreadLoadedListParams => lists::loaded,
        MetadataUpdateParams => metadata::update,
        InjectItemsParams => injection::inject,
        GoalSetParams => agenda::set_goal,
        GoalGetParams => agenda::goal,
        GoalClearParams => agenda::clear_goal,
        QueueAddParams => agenda::add,
        QueueUpdateParams => agenda::update,
        QueueListParams => agenda::list,
        QueueDeleteParams => agenda::delete,
        QueueReorderParams => agenda::reorder,
        QueueStartParams => agenda::start,
        SearchParams => search::threads,
        SearchStreamParams => search::stream,
        SearchCancelParams => search::cancel,
        SearchStreamCancelParams => search::cancel_stream,
        SearchOccurrencesParams => search::occurrences,
        ThreadTurnsListParams => lists::turns,
        ThreadItemsListParams => lists::items,
        TurnStartParams => turns::start,
        ThreadSettingsParams => turns::configure,
        CollaborationModeListParams => turns::modes,
        ReviewStartParams => turns::review,
        TurnSteerParams => turns::steer,
        TurnInterruptParams => turns::interrupt,
        ConfigReadParams => config::read,
        ConfigValueWriteParams => config::write_value,
        ConfigBatchWriteParams => config::write_batch,
        ConfigRequirementsReadParams => config::requirements,
        SkillsListParams => skills::list,
        SkillsConfigWriteParams => skills::write_config,
        SkillsExtraRootsParams => skills::set_extra_roots,
        FsReadFileParams => fs::read_file,
        FsWriteFileParams => fs::write_file,
        FsCreateDirectoryParams => fs::create_directory,
        FsCreateUniqueDirectoryParams => fs::create_unique_directory,
        FsGetMetadataParams => fs::metadata,
        FsReadDirectoryParams => fs::read_directory,
        FsRemoveParams => fs::remove,
        FsCopyParams => fs::copy,
        FsWatchParams => fs::watch,
        FsUnwatchParams => fs::unwatch,
        FileSearchParams => file_search::search,
        FileSearchStartParams => file_search::start,
        FileSearchUpdateParams => file_search::update,
        FileSearchStopParams => file_search::stop,
        McpReloadParams => mcp::reload,
        McpStatusListParams => mcp::list,
        McpToolCallParams => mcp::call_tool,
        McpResourceReadParams => mcp::read_resource,
        McpLoginParams => mcp::login,
        McpLogoutParams => mcp::logout,
        ComparisonStartParams => comparisons::start,
        ComparisonReadParams => comparisons::read,
        ComparisonListParams => comparisons::list,
        ComparisonCancelParams => comparisons::cancel,
        ComparisonCheckParams => comparisons::check,
        ComparisonDiffParams => comparisons::diff,
        ComparisonPromoteParams => comparisons::promote,
        ComparisonDiscardParams => comparisons::discard,
        PermissionProfileListParams => permissions::list,
        ModelListParams => models::list,
        ModelProviderListParams => models::providers,
        ServerStatusParams => server::status,
        ImportCodexParams => importing::codex,
        StoreExportParams => store::export,
        StoreImportParams => store::import,
        StoreVerifyParams => store::verify,
        StoreGcParams => store::gc,
    }
    Ok(())
}

/// Refuses a name or a key that is too long to keep in a thread's summary.
fn short(field: &str, text: Option<String>) -> Result<Option<String>, rpc::Error> {
    const MAX_CHARS: usize = 256;
    match text {
        Some(text) if text.chars().nth(MAX_CHARS).is_some() => {
            Err(rpc::Error::invalid(format!("`{field}` may be {MAX_CHARS} characters long at most")))
        }
        Some(text) if text.trim().is_empty() => Err(rpc::Error::invalid(format!("`{field}` must not be empty"))),
        text => Ok(text),
    }
}
