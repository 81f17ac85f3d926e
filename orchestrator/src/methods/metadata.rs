//! `thread/metadata/update`.

use rookery_actors::Command;
use rookery_domain::MetadataChange;
use rookery_protocol::{GitInfoChange, MetadataUpdateParams, rpc};
use url::Url;

use super::{Call, Handled, short};

pub(super) async fn update(call: Call, params: MetadataUpdateParams) -> Handled {
    let MetadataUpdateParams { thread_id, git_info, daybreak_enabled: daybreak, project_id } = params;
    if let Some(project) = project_id.as_ref().filter(|id| !id.is_empty()) {
        return Err(rpc::Error::invalid(format!("project not found: {project:.80}. Rookery keeps no projects")));
    }
    let git = git_info.unwrap_or_default();
    if git == GitInfoChange::default() && daybreak.is_none() && project_id.is_none() {
        return Err(rpc::Error::invalid("there is nothing to update: give a field of `gitInfo`, or `daybreakEnabled`"));
    }
    let checked = |field, change: Option<Option<String>>| {
        change.map(|text| short(field, text.map(|text| text.trim().to_owned()))).transpose()
    };
    let git = GitInfoChange {
        sha: checked("gitInfo.sha", git.sha)?,
        branch: checked("gitInfo.branch", git.branch)?,
        origin_url: checked("gitInfo.originUrl", git.origin_url.map(|url| url.map(without_credentials)))?,
    };
    call.submit(thread_id, Command::Annotate(Box::new(MetadataChange { git, daybreak })))
}

/// A remote's URL often holds a token, and no secret goes into a log. The user of an SSH URL is none.
fn without_credentials(remote: String) -> String {
    let Ok(mut url) = Url::parse(&remote) else { return remote };
    let user = if url.scheme() == "ssh" { url.username().to_owned() } else { String::new() };
    let has_secret = url.password().is_some() || url.username() != user;
    if has_secret && url.set_password(None).and(url.set_username(&user)).is_ok() { url.into() } else { remote }
}
