//! `skills/*`.

use std::{
    collections::{BTreeSet, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rookery_domain::SkillSelector;
use rookery_protocol::{
    Empty, Notification, SkillsConfigWriteParams, SkillsConfigWriteResponse, SkillsExtraRootsParams, SkillsListEntry,
    SkillsListParams, SkillsListResponse, rpc,
};
use rookery_tools::{
    files::{Lookout, resolved},
    guidance::{self, Place, Survey},
};
use tokio::{runtime::Handle, sync::Notify, task::spawn_blocking, time::sleep};

use super::{Call, Handled, config, fs::absolute, short};
use crate::connection::Session;

const MAX_CWDS: usize = 256;
const MAX_EXTRA_ROOTS: usize = 64;
const MAX_FOLLOWED: usize = 32;
/// Changes come in bursts. An app that leaves as soon as it has its list never pays for watches.
const GATHERING: Duration = Duration::from_secs(1);
/// No watch sees a change on another machine's disk, or to a link further up a path.
const LOOK_ANYWAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct ListedSkills {
    /// The cwds that a connection listed last, each with what it was told.
    told: Mutex<VecDeque<(PathBuf, Arc<Survey>)>>,
    asked: Notify,
}

pub(super) async fn list(call: Call, SkillsListParams { cwds }: SkillsListParams) -> Handled {
    let cwds = cwds.filter(|cwds| !cwds.is_empty()).unwrap_or_else(|| vec![PathBuf::new()]);
    if cwds.len() > MAX_CWDS {
        return Err(rpc::Error::invalid(format!("`cwds` may have {MAX_CWDS} paths at most")));
    }
    let (follower, runtime) = (call.session.clone(), Handle::current());
    config::answer(call, move |session| {
        let entry = |cwd: &PathBuf| {
            let cwd = session.resolve(cwd);
            let survey = survey(session, &cwd)?;
            if session.listed_skills.note(&cwd, &survey) {
                runtime.spawn(follow(follower.clone()));
            }
            session.listed_skills.asked.notify_one();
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
    call.session.listed_skills.asked.notify_one();
    call.answer(&Empty {})?;
    call.peer.notify(&Notification::SkillsChanged(Empty {}));
    Ok(())
}

/// Runs from a connection's first list until it closes.
async fn follow(session: Arc<Session>) {
    let (mut lookout, mut is_covered) = (Lookout::default(), false);
    loop {
        let is_due = async {
            tokio::select! {
                () = lookout.changed() => {}
                () = session.listed_skills.asked.notified() => {}
                () = sleep(if is_covered { LOOK_ANYWAY } else { Duration::ZERO }) => {}
            }
            sleep(GATHERING).await;
        };
        tokio::select! {
            () = is_due => {}
            () = session.closed() => break,
        }
        let session = session.clone();
        let Ok(looked) = spawn_blocking(move || (look(&session, &mut lookout), lookout)).await else { return };
        (is_covered, lookout) = looked;
    }
    spawn_blocking(|| drop(lookout));
}

/// Tells the client of any change. Returns whether the lookout will see the next one.
fn look(session: &Session, lookout: &mut Lookout) -> bool {
    let (mut has_changed, mut grounds) = (false, BTreeSet::new());
    let listed = session.listed_skills.told.lock().clone();
    for (cwd, told) in listed {
        let now = survey(session, &cwd).unwrap_or_else(|_| told.clone());
        grounds.extend(now.grounds().map(Path::to_owned).chain(session.source().files_for(&cwd)));
        if now.skills != told.skills {
            session.listed_skills.note(&cwd, &now);
            has_changed = true;
        }
    }
    if let Some(peer) = session.peer.get().filter(|_| has_changed) {
        peer.notify(&Notification::SkillsChanged(Empty {}));
    }
    lookout.aim(&session.host.agents.tools().watcher, grounds)
}

impl ListedSkills {
    /// Returns true for the first one.
    fn note(&self, cwd: &Path, survey: &Arc<Survey>) -> bool {
        let mut listed = self.told.lock();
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
