//! Every request that a client can make, with the type of its answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::*;

/// The parameters of a method.
pub trait Request: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const METHOD: &'static str;
    type Response: Serialize + DeserializeOwned + JsonSchema + Send;

    /// The thread that it is about. One connection's requests about one thread are served in order.
    fn thread(&self) -> Option<ThreadId> {
        None
    }
}

/// The answer that only says "done".
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Empty {}

macro_rules! requests {
    ($($method:literal: $params:ident $([$thread:ident])? => $response:ty,)*) => {
        pub(crate) fn describe(catalog: &mut bindings::Catalog) {
            $(catalog.client_request::<$params, $response>($method);)*
        }

        $(impl Request for $params {
            const METHOD: &'static str = $method;
            type Response = $response;

            $(fn thread(&self) -> Option<ThreadId> {
                Some(self.$thread)
            })?
        })*
    };
}

requests! {
    "initialize": InitializeParams => InitializeResponse,
    "account/read": AccountReadParams => AccountReadResponse,
    "account/login/start": LoginStartParams => LoginStartResponse,
    "account/login/cancel": LoginCancelParams => LoginCancelResponse,
    "account/logout": LogoutParams => Empty,
    "thread/start": ThreadStartParams => ThreadOpenResponse,
    "thread/resume": ThreadResumeParams[thread_id] => ThreadOpenResponse,
    "thread/fork": ThreadForkParams[thread_id] => ThreadOpenResponse,
    "thread/read": ThreadReadParams[thread_id] => ThreadResponse,
    "thread/lookUp": ThreadLookUpParams => ThreadLookUpResponse,
    "thread/list": ThreadListParams => ThreadsPage,
    "board/list": BoardListParams => Page<BoardEntry>,
    "board/watch": BoardWatchParams => Empty,
    "thread/plan/get": PlanGetParams[thread_id] => PlanGetResponse,
    "thread/loaded/list": ThreadLoadedListParams => ThreadLoadedListResponse,
    "thread/turns/list": ThreadTurnsListParams[thread_id] => TurnsPage,
    "thread/items/list": ThreadItemsListParams[thread_id] => ItemsPage,
    "thread/search": SearchParams => Page<SearchResult>,
    "thread/search/stream": SearchStreamParams => Page<SearchResult>,
    "thread/search/cancel": SearchCancelParams => Empty,
    "thread/search/stream/cancel": SearchStreamCancelParams => Empty,
    "thread/searchOccurrences": SearchOccurrencesParams[thread_id] => Page<SearchOccurrence>,
    "thread/metadata/update": MetadataUpdateParams[thread_id] => ThreadResponse,
    "thread/inject_items": InjectItemsParams[thread_id] => Empty,
    "thread/goal/set": GoalSetParams[thread_id] => GoalResponse,
    "thread/goal/get": GoalGetParams[thread_id] => GoalResponse,
    "thread/goal/clear": GoalClearParams[thread_id] => GoalClearResponse,
    "thread/queue/add": QueueAddParams[thread_id] => QueuedResponse,
    "thread/queue/update": QueueUpdateParams[thread_id] => QueuedResponse,
    "thread/queue/list": QueueListParams[thread_id] => Page<QueuedSubmission>,
    "thread/queue/delete": QueueDeleteParams[thread_id] => QueueDeleteResponse,
    "thread/queue/reorder": QueueReorderParams[thread_id] => Empty,
    "thread/queue/start": QueueStartParams[thread_id] => TurnStartResponse,
    "thread/archive": ThreadArchiveParams[thread_id] => Empty,
    "thread/unarchive": ThreadUnarchiveParams[thread_id] => ThreadResponse,
    "thread/delete": ThreadDeleteParams[thread_id] => Empty,
    "thread/revert": ThreadRevertParams[thread_id] => ThreadRevertResponse,
    "thread/unsubscribe": ThreadUnsubscribeParams[thread_id] => ThreadUnsubscribeResponse,
    "thread/name/set": ThreadSetNameParams[thread_id] => Empty,
    "thread/settings/update": ThreadSettingsParams[thread_id] => Empty,
    "collaborationMode/list": CollaborationModeListParams => CollaborationModeListResponse,
    "review/start": ReviewStartParams[thread_id] => ReviewStartResponse,
    "thread/shellCommand": ShellCommandParams[thread_id] => Empty,
    "thread/backgroundTerminals/list": TerminalsListParams[thread_id] => TerminalsListResponse,
    "thread/backgroundTerminals/terminate": TerminalTerminateParams[thread_id] => TerminalTerminateResponse,
    "thread/backgroundTerminals/clean": TerminalsCleanParams[thread_id] => Empty,
    "command/exec": ExecParams => ExecResponse,
    "command/exec/write": ExecWriteParams => Empty,
    "command/exec/resize": ExecResizeParams => Empty,
    "command/exec/terminate": ExecTerminateParams => Empty,
    "turn/start": TurnStartParams[thread_id] => TurnStartResponse,
    "turn/steer": TurnSteerParams[thread_id] => TurnSteerResponse,
    "turn/interrupt": TurnInterruptParams[thread_id] => Empty,
    "thread/compact/start": ThreadCompactParams[thread_id] => Empty,
    "account/rateLimits/read": RateLimitsReadParams => RateLimitsResponse,
    "thread/undoRestore": ThreadUndoRestoreParams[thread_id] => ThreadUndoRestoreResponse,
    "config/read": ConfigReadParams => ConfigReadResponse,
    "config/value/write": ConfigValueWriteParams => ConfigWriteResponse,
    "config/batchWrite": ConfigBatchWriteParams => ConfigWriteResponse,
    "configRequirements/read": ConfigRequirementsReadParams => ConfigRequirementsReadResponse,
    "skills/list": SkillsListParams => SkillsListResponse,
    "skills/config/write": SkillsConfigWriteParams => SkillsConfigWriteResponse,
    "skills/extraRoots/set": SkillsExtraRootsParams => Empty,
    "fs/readFile": FsReadFileParams => FsReadFileResponse,
    "fs/writeFile": FsWriteFileParams => Empty,
    "fs/createDirectory": FsCreateDirectoryParams => Empty,
    "fs/createUniqueDirectory": FsCreateUniqueDirectoryParams => FsCreateUniqueDirectoryResponse,
    "fs/getMetadata": FsGetMetadataParams => FsGetMetadataResponse,
    "fs/readDirectory": FsReadDirectoryParams => FsReadDirectoryResponse,
    "fs/remove": FsRemoveParams => Empty,
    "fs/copy": FsCopyParams => Empty,
    "fs/watch": FsWatchParams => FsWatchResponse,
    "fs/unwatch": FsUnwatchParams => Empty,
    "fuzzyFileSearch": FileSearchParams => FileSearchResponse,
    "fuzzyFileSearch/sessionStart": FileSearchStartParams => Empty,
    "fuzzyFileSearch/sessionUpdate": FileSearchUpdateParams => Empty,
    "fuzzyFileSearch/sessionStop": FileSearchStopParams => Empty,
    "config/mcpServer/reload": McpReloadParams => Empty,
    "mcpServerStatus/list": McpStatusListParams => McpStatusListResponse,
    "mcpServer/tool/call": McpToolCallParams => McpToolCallResponse,
    "mcpServer/resource/read": McpResourceReadParams => McpResourceReadResponse,
    "mcpServer/oauth/login": McpLoginParams => McpLoginResponse,
    "mcpServer/oauth/logout": McpLogoutParams => McpLogoutResponse,
    "comparison/start": ComparisonStartParams[thread_id] => ComparisonResponse,
    "comparison/read": ComparisonReadParams => ComparisonResponse,
    "comparison/list": ComparisonListParams => ComparisonsPage,
    "comparison/cancel": ComparisonCancelParams => ComparisonResponse,
    "comparison/check": ComparisonCheckParams => ComparisonResponse,
    "comparison/diff": ComparisonDiffParams => ComparisonDiffResponse,
    "comparison/promote": ComparisonPromoteParams => ComparisonPromoteResponse,
    "comparison/discard": ComparisonDiscardParams => ComparisonResponse,
    "permissionProfile/list": PermissionProfileListParams => PermissionProfileListResponse,
    "model/list": ModelListParams => ModelListResponse,
    "modelProvider/list": ModelProviderListParams => ModelProviderListResponse,
    "server/status": ServerStatusParams => ServerStatusResponse,
    "import/codex": ImportCodexParams => ImportCodexResponse,
    "store/export": StoreExportParams => StoreExportResponse,
    "store/import": StoreImportParams => StoreImportResponse,
    "store/verify": StoreVerifyParams => StoreVerifyResponse,
    "store/gc": StoreGcParams => StoreGcResponse,
}
