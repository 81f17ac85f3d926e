//! Loading a thread. A first load, a restart after a panic and recovery after a crash are this one replay.

use std::{collections::VecDeque, sync::Arc};

use rookery_domain::{Closure, ErrorKind, Millis, Opening, Phase, Record, ThreadState, TurnError, machine::Input};
use rookery_persistence::{Error, Result};
use rookery_protocol::ThreadHealth;

use super::{Fault, Thread};
use crate::{request::Task, services::now, work::Parent};

struct Replay {
    state: ThreadState,
    /// What an earlier actor committed and did not live to tell of, each with its referent.
    untold: Vec<(Arc<Record>, Option<Arc<Record>>)>,
    /// When the host that ran the turn died, if there is a turn.
    orphaned_at: Millis,
}

impl Thread {
    pub(super) async fn load(me: Parent) -> Result<Option<Self>, Fault> {
        let runner = me.loaded.runner.lock().clone();
        if let Some(runner) = &runner {
            drop(runner.diff.lock().await);
        }
        let is_first = me.loaded.feed.lock().published.is_none();
        let Replay { state, untold, orphaned_at } = match replay(&me).await {
            Ok(replay) => replay,
            Err(error) if is_first => {
                me.services.abandon(&me.loaded, &error.into());
                me.actor.stop(None);
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        let mut thread = Self {
            me,
            state,
            backlog: VecDeque::new(),
            stall: None,
            children: Vec::new(),
            terminals: Vec::new(),
            wakes_wards: None,
            sponsor: None,
            alarm: None,
            told_problems: 0,
            borrowed_for: None,
            marked_for: None,
            is_finished: false,
        };
        // Nobody follows a thread on its first load, so the status of a turn that is about to be parked goes unheard.
        thread.publish(untold.iter().map(|(record, referent)| (&**record, referent.as_deref())), None);

        let loaded = thread.me.loaded.clone();
        let quarantine = loaded.quarantine();
        if let Some((turn, reason)) = thread.state.turn.as_ref().zip(quarantine.clone())
            && turn.phase == Phase::Running
        {
            let error = TurnError { kind: ErrorKind::Other, message: reason.message };
            thread.note(Input::ModelFailed { attempt: turn.attempt, partial: Vec::new(), error, retry_in: None });
        } else if thread.state.is_busy() {
            thread.note(Input::Recover { since: if is_first { orphaned_at } else { now() }, partial: Vec::new() });
        }
        thread.backlog.extend(thread.closing_all_terminals(Closure::Lost).map(|closing| (closing, None)));
        if quarantine.is_some() {
            thread.tell_agents(|| Task::Halt);
        } else {
            loaded.life.lock().health = ThreadHealth::Running;
            thread.finish_rewind().await;
            if runner.is_some_and(|runner| runner.access.is_ok() || thread.state.is_busy())
                && !loaded.feed.lock().is_abandoned()
            {
                thread.note(Input::Continue);
            }
        }
        Ok(Some(thread))
    }
}

async fn replay(me: &Parent) -> Result<Replay> {
    let (services, log, published) = (me.services.clone(), me.loaded.log.clone(), me.loaded.feed.lock().published);
    let replay = me.services.read(move || {
        let history = log.history()?;
        let state = history.state_at(history.last())?;
        if state.opened.1 == Opening::Compared {
            return Err(Error::NoThread(log.thread()));
        }
        let with_referent = |record: Result<Arc<Record>>| {
            let record = record?;
            Ok((record.clone(), history.referent(&record)?))
        };
        let untold = history.between(published.unwrap_or(state.seq), state.seq).map(with_referent);
        let orphaned_at = if state.is_busy() { services.heartbeat.last_alive(state.at) } else { state.at };
        Ok(Replay { untold: untold.collect::<Result<_>>()?, state, orphaned_at })
    });
    let replay = replay.await?;
    // An actor that died may have left a commit on its way to the disk.
    if published.is_some() {
        me.services.store.settled().await?;
    }
    Ok(replay)
}
