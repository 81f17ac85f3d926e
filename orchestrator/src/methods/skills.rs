//! `skills/*`.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use rookery_domain::SkillSelector;
use rookery_protocol::{
    Empty, Notification, SkillsConfigWriteParams, SkillsConfigWriteResponse, SkillsExtraRootsParams, SkillsListEntry,
    SkillsListParams, SkillsListResponse, rpc,
};
use rookery_tools::{
    files::resolved,
    guidance::{self, Place, Survey},
};
use tokio::{runtime::Handle, task::spawn_blocking, time::sleep};

use super::{Call, Handled, config, fs::absolute, short};
use crate::connection::Session;

const MAX_CWDS: usize = 256;
const MAX_EXTRA_ROOTS: usize = 64;
const MAX_FOLLOWED: usize = 32;
/// Skill folders are often links, or not there yet. Looking again finds what no watch would, for a few `stat` calls.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The cwds that a connection listed last, each with what it was told.
#[derive(Default)]
pub struct ListedSkills(Mutex<VecDeque<(PathBuf, Arc<Survey>)>>);

pub(super) async fn list(call: Call, SkillsListParams { cwds }: SkillsListParams) -> Handled {
    let cwds = cwds.filter(|cwds| !cwds.is_empty()).unwrap_or_else(|| vec![PathBuf::new()]);
    if cwds.len() > MAX_CWDS {
        return Err(rpc::Error::invalid(format!("`cwds` may have {MAX_CWDS} paths at most")));
    }
    let (follower, runtime) = (Arc::downgrade(&call.session), Handle::current());
    config::answer(call, move |session| {
        let entry = |cwd: &PathBuf| {
            let cwd = session.resolve(cwd);
            let survey = survey(session, &cwd)?;
            if session.listed_skills.note(&cwd, &survey) {
                runtime.spawn(follow(follower.clone()));
            }
            Ok(SkillsListEntry {
                cwd,
                skills: survey.skills.list().cloned().collect(),
                errors: survey.skills.errors.clone(),
            })
        };
        Ok(SkillsListResponse { data: cwds.iter().map(entry).collect::<Result<_, rpc::Error>>()? })
    })
    .await
}

pub(super) async fn write_config(call: Call, params: SkillsConfigWriteParams) -> Handled {
    let selector = match (short("name", params.name)?, params.path) {
        (Some(name), None) => SkillSelector::Name(name),
        (None, Some(path)) => SkillSelector::Path(absolute(&path)?),
        _ => return Err(rpc::Error::invalid("give either `name` or `path`")),
    };
    config::answer(call, move |session| {
        let cwd = session.resolve("".as_ref());
        session.source().switch_skill(&selector, params.enabled, &cwd).map_err(rpc::Error::invalid)?;
        let library = place(session, &cwd)?.library;
        let effective_enabled = match &selector {
            SkillSelector::Name(name) => guidance::is_enabled(&library, Some(name), None),
            SkillSelector::Path(path) => guidance::is_enabled(&library, None, Some(&resolved(path))),
        };
        Ok(SkillsConfigWriteResponse { effective_enabled })
    })
    .await
}

pub(super) async fn set_extra_roots(
    call: Call,
    SkillsExtraRootsParams { extra_roots }: SkillsExtraRootsParams,
) -> Handled {
    if extra_roots.len() > MAX_EXTRA_ROOTS {
        return Err(rpc::Error::invalid(format!("`extraRoots` may have {MAX_EXTRA_ROOTS} paths at most")));
    }
    let roots = extra_roots.iter().map(|root| absolute(root)).collect::<Result<_, _>>()?;
    call.session.source().set_extra_skill_roots(roots);
    call.answer(&Empty {})?;
    call.peer.notify(&Notification::SkillsChanged(Empty {}));
    Ok(())
}

/// Runs from a connection's first list until it closes.
async fn follow(session: Weak<Session>) {
    loop {
        sleep(LOOK_EVERY).await;
        let Some(session) = session.upgrade() else { return };
        let look = move || {
            let mut has_changed = false;
            let listed = session.listed_skills.0.lock().clone();
            for (cwd, told) in listed {
                if let Some(now) = survey(&session, &cwd).ok().filter(|now| now.skills != told.skills) {
                    session.listed_skills.note(&cwd, &now);
                    has_changed = true;
                }
            }
            if let Some(peer) = session.peer.get().filter(|_| has_changed) {
                peer.notify(&Notification::SkillsChanged(Empty {}));
            }
        };
        let _ = spawn_blocking(look).await;
    }
}

impl ListedSkills {
    /// Returns true for the first one.
    fn note(&self, cwd: &Path, survey: &Arc<Survey>) -> bool {
        let mut listed = self.0.lock();
        let is_first = listed.is_empty();
        listed.retain(|(other, _)| other != cwd);
        listed.push_front((cwd.to_owned(), survey.clone()));
        listed.truncate(MAX_FOLLOWED);
        is_first
    }
}

fn survey(session: &Session, cwd: &Path) -> Result<Arc<Survey>, rpc::Error> {
    Ok(session.host.agents.tools().guides.survey(&place(session, cwd)?))
}

/// One project's broken configuration hides no skill. Starting a thread there reports it.
fn place(session: &Session, cwd: &Path) -> Result<Place, rpc::Error> {
    let config = session.config(None)?;
    Ok(Place { cwd: cwd.to_owned(), library: config.in_folder(cwd).unwrap_or(config).library() })
}
