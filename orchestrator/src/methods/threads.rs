//! Making, opening and changing threads.

use rookery_actors::{Command, Cut, Fork, Open, check_folder};
use rookery_domain::{Origin, Seq, Source, ThreadId};
use rookery_persistence::{Creation, Log};
use rookery_protocol::{
    SessionSource, ThreadArchiveParams, ThreadDeleteParams, ThreadForkParams, ThreadResumeParams, ThreadRevertParams,
    ThreadSetNameParams, ThreadStartParams, ThreadUnarchiveParams, ThreadUnsubscribeParams, ThreadUnsubscribeResponse,
    rpc,
};

use super::{Call, Handled, overrides::Asked, short};
use crate::connection::ConfigMap;

pub(super) async fn start(call: Call, params: ThreadStartParams) -> Handled {
    let ephemeral = params.ephemeral.unwrap_or_default();
    let source = if params.source == Some(SessionSource::Exec) { Source::Exec } else { Source::App };
    let origin = Origin { source, ..call.origin(params.thread_source, params.idempotency_key, ephemeral)? };
    let Asked { config, map, change, prompts } = Asked::read(&call.session, params.overrides, None)?;
    let cwd = change.cwd.clone().unwrap_or_else(|| call.session.resolve("".as_ref()));
    let settings = config.settings(cwd).changed(&change);
    check_folder(&settings.cwd)?;
    config.has_provider(&settings.provider).map_err(rpc::Error::invalid)?;
    let made = call.agents().create(origin, settings, prompts, ephemeral).await?;
    call.open_new(made, map, false)
}

pub(super) async fn fork(call: Call, params: ThreadForkParams) -> Handled {
    let (parent, ephemeral) = (params.thread_id, params.ephemeral.unwrap_or_default());
    let cut = match (params.last_turn_id, params.before_turn_id) {
        (None, None) => Cut::End,
        (Some(turn), None) => Cut::After(turn),
        (None, Some(turn)) => Cut::Before(turn),
        (Some(_), Some(_)) => return Err(rpc::Error::invalid("give `lastTurnId` or `beforeTurnId`, not both")),
    };
    let origin =
        Origin { forked_from: Some(parent), ..call.origin(params.thread_source, params.idempotency_key, ephemeral)? };
    let Asked { map, change, prompts, .. } = Asked::read(&call.session, params.overrides, Some(parent))?;
    let include_turns = !params.exclude_turns.unwrap_or_default();
    if include_turns {
        call.session.wait_for_room(&call.reply).await;
    }
    // A repeat finds its fork even if the parent has gone since.
    let made = match call.made_by(origin.idempotency_key.clone()).await? {
        Some(earlier) => (call.agents().log(earlier), Creation::Repeat(earlier)),
        None => call.agents().fork(parent, Fork { cut, origin, change, prompts, ephemeral }).await?,
    };
    call.open_new(made, map, include_turns)
}

pub(super) async fn resume(call: Call, params: ThreadResumeParams) -> Handled {
    let Asked { config, map, change, prompts } = Asked::read(&call.session, params.overrides, Some(params.thread_id))?;
    call.session.set_thread_config(params.thread_id, map);
    call.session.wait_for_room(&call.reply).await;
    let open = Open {
        is_new: false,
        change,
        prompts,
        include_turns: !params.exclude_turns.unwrap_or_default(),
        initial_page: params.initial_turns_page,
        after_seq: params.after_seq.map(Seq),
        continue_with: params.continue_turn.unwrap_or(true).then_some(config),
    };
    call.submit(params.thread_id, Command::Open(Box::new(open)))
}

pub(super) async fn archive(call: Call, params: ThreadArchiveParams) -> Handled {
    call.submit(params.thread_id, Command::Archive)
}

pub(super) async fn unarchive(call: Call, params: ThreadUnarchiveParams) -> Handled {
    call.submit(params.thread_id, Command::Unarchive)
}

pub(super) async fn delete(call: Call, params: ThreadDeleteParams) -> Handled {
    call.submit(params.thread_id, Command::Delete)
}

pub(super) async fn revert(call: Call, params: ThreadRevertParams) -> Handled {
    if params.restore_files == Some(true) {
        return Err(rpc::Error::invalid("this release cannot restore files: leave `restoreFiles` out"));
    }
    call.submit(params.thread_id, Command::Revert { before: params.before_turn_id })
}

pub(super) async fn set_name(call: Call, params: ThreadSetNameParams) -> Handled {
    let name = short("name", Some(params.name.trim().to_owned()))?.unwrap_or_default();
    call.submit(params.thread_id, Command::Name(name))
}

pub(super) async fn unsubscribe(call: Call, params: ThreadUnsubscribeParams) -> Handled {
    let answer = |status| call.reply.send(&ThreadUnsubscribeResponse { status });
    call.agents().unsubscribe(params.thread_id, &call.peer, answer);
    Ok(())
}

impl Call {
    fn origin(&self, label: Option<String>, key: Option<String>, ephemeral: bool) -> Result<Origin, rpc::Error> {
        if ephemeral && key.is_some() {
            return Err(rpc::Error::invalid("an ephemeral thread is not stored, so it takes no `idempotencyKey`"));
        }
        Ok(Origin {
            source: Source::App,
            client: self.peer.name.clone(),
            label: short("threadSource", label)?,
            forked_from: None,
            idempotency_key: short("idempotencyKey", key)?,
        })
    }

    async fn made_by(&self, key: Option<String>) -> Result<Option<ThreadId>, rpc::Error> {
        let (Some(key), store) = (key, self.agents().store().clone()) else { return Ok(None) };
        Ok(self.agents().read(move || store.made_by(&key)).await?)
    }

    fn open_new(&self, made: (Log, Creation), map: Option<ConfigMap>, include_turns: bool) -> Handled {
        self.session.set_thread_config(made.0.thread(), map);
        self.agents().open_new(made, include_turns, self.peer.clone(), self.reply.clone());
        Ok(())
    }
}
