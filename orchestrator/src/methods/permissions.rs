//! Permission profiles: the sandboxes that a client can choose by name.

use rookery_domain::SettingsChange;
use rookery_persistence::timeline;
use rookery_protocol::{
    PermissionProfile, PermissionProfileListParams, PermissionProfileListResponse, SandboxMode, rpc,
};

use super::{Call, Handled};

const PROFILES: [(&str, SandboxMode, &str); 3] = [
    (":read-only", SandboxMode::ReadOnly, "Reads files, and writes none"),
    (":workspace", SandboxMode::WorkspaceWrite, "Writes in the workspace and in temporary folders"),
    (":danger-full-access", SandboxMode::DangerFullAccess, "Has no sandbox"),
];

/// They are the same in every cwd. A cursor is a profile's id.
pub(super) async fn list(call: Call, params: PermissionProfileListParams) -> Handled {
    let config = call.session.config(None)?;
    let start = params.cursor.map_or(Some(0), |cursor| PROFILES.iter().position(|(id, ..)| *id == cursor));
    let start = start.ok_or_else(|| rpc::Error::invalid("invalid cursor"))?;
    let describe = |(id, mode, description): (&'static str, SandboxMode, &str)| {
        let wanted = SettingsChange { sandbox: Some(config.sandbox(mode)), ..SettingsChange::default() };
        let allowed = config.corrections(&wanted).0.sandbox.is_none();
        (id, PermissionProfile { id: id.into(), description: Some(description.into()), allowed })
    };
    let limit = timeline::page_size(params.limit);
    let page = timeline::page(PROFILES.into_iter().skip(start).take(limit + 1).map(describe).collect(), limit);
    call.answer(&PermissionProfileListResponse { data: page.data, next_cursor: page.next_cursor })
}

pub(super) fn profile(name: &str) -> Result<SandboxMode, rpc::Error> {
    PROFILES.into_iter().find(|(id, ..)| *id == name).map(|(_, mode, _)| mode).ok_or_else(|| {
        let known = PROFILES.map(|(id, ..)| id).join(", ");
        rpc::Error::invalid(format!("unknown permission profile `{name:.100}`; the known ones are {known}"))
    })
}
