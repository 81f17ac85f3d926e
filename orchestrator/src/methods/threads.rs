//! Making, opening and changing threads.

use rookery_actors::{Command, Cut, Fork, Made, Open, check_folder};
use rookery_domain::{Origin, Seq, Source, ThreadId};
use rookery_protocol::{
    ForkWorkspace, SessionSource, ThreadArchiveParams, ThreadDeleteParams, ThreadForkParams, ThreadResumeParams,
    ThreadRevertParams, ThreadSetNameParams, ThreadStartParams, ThreadUnarchiveParams, ThreadUndoRestoreParams,
    ThreadUnsubscribeParams, ThreadUnsubscribeResponse, rpc,
};

use super::{Call, Handled, choice, importing, overrides::Asked, short};
use crate::connection::ConfigMap;

pub(super) async fn start(call: Call, params: ThreadStartParams) -> Handled {
    let ephemeral = params.ephemeral.unwrap_or_default();
    let source = if params.source == Some(SessionSource::Exec) { Source::Exec } else { Source::App };
    let origin = Origin { source, ..call.origin(params.thread_source, params.idempotency_key, ephemeral)? };
    let budget = params.overrides.budget.map(Into::into);
    let Asked { config, map, change, prompts } = Asked::read(&call.session, params.overrides, None).await?;
    let cwd = change.cwd.clone().unwrap_or_else(|| call.session.resolve("".as_ref()));
    let settings = choice::for_new_thread(&call.session, &config, cwd, change).await?;
    check_folder(&settings.cwd)?;
    let made = call.agents().create(ThreadId::generate(), (origin, settings, prompts), &config, ephemeral).await?;
    call.open_new(made, map, Open { budget, config: Some(config), ..Open::default() })
}

pub(super) async fn fork(call: Call, params: ThreadForkParams) -> Handled {
    let (parent, ephemeral) = (params.thread_id, params.ephemeral.unwrap_or_default());
    let cut = match (params.last_turn_id, params.before_turn_id) {
        (None, None) => Cut::End,
        (Some(turn), None) => Cut::After(turn),
        (None, Some(turn)) => Cut::Before(turn),
        (Some(_), Some(_)) => return Err(rpc::Error::invalid("give `lastTurnId` or `beforeTurnId`, not both")),
    };
    importing::on_the_spot(&call.session, parent).await?;
    let origin =
        Origin { forked_from: Some(parent), ..call.origin(params.thread_source, params.idempotency_key, ephemeral)? };
    let budget = params.overrides.budget.map(Into::into);
    let Asked { config, map, change, prompts } = Asked::read(&call.session, params.overrides, Some(parent)).await?;
    let include_turns = !params.exclude_turns.unwrap_or_default();
    if include_turns {
        call.session.wait_for_room(&call.reply).await;
    }
    let isolate_with =
        (params.workspace == Some(ForkWorkspace::Isolated)).then(|| (config.clone(), call.reply.clone()));
    let keeps_goal = params.defer_goal_continuation.unwrap_or_default();
    let made =
        call.agents().fork(parent, Fork { cut, origin, change, prompts, ephemeral, keeps_goal, isolate_with }).await?;
    call.open_new(made, map, Open { include_turns, budget, config: Some(config), ..Open::default() })
}

pub(super) async fn resume(call: Call, params: ThreadResumeParams) -> Handled {
    importing::on_the_spot(&call.session, params.thread_id).await?;
    let budget = params.overrides.budget.map(Into::into);
    let Asked { config, map, change, prompts } =
        Asked::read(&call.session, params.overrides, Some(params.thread_id)).await?;
    call.session.set_thread_config(params.thread_id, map);
    call.session.wait_for_room(&call.reply).await;
    let open = Open {
        is_new: false,
        change,
        prompts,
        include_turns: !params.exclude_turns.unwrap_or_default(),
        initial_page: params.initial_turns_page,
        after_seq: params.after_seq.map(Seq),
        budget,
        notes: Vec::new(),
        config: Some(config.clone()),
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
    let restore_files = params.restore_files.unwrap_or_default();
    call.submit(params.thread_id, Command::Revert { before: params.before_turn_id, restore_files })
}

pub(super) async fn undo_restore(call: Call, params: ThreadUndoRestoreParams) -> Handled {
    call.submit(params.thread_id, Command::UndoRestore)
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
    pub(super) fn origin(
        &self,
        label: Option<String>,
        key: Option<String>,
        ephemeral: bool,
    ) -> Result<Origin, rpc::Error> {
        if ephemeral && key.is_some() {
            return Err(rpc::Error::invalid("an ephemeral thread is not stored, so it takes no `idempotencyKey`"));
        }
        Ok(Origin {
            label: short("threadSource", label)?,
            idempotency_key: short("idempotencyKey", key)?,
            ..Origin::new(Source::App, self.peer.name.clone())
        })
    }

    fn open_new(&self, made: Made, map: Option<ConfigMap>, open: Open) -> Handled {
        self.session.set_thread_config(made.log.thread(), map);
        self.agents().open_new(made, open, self.caller());
        Ok(())
    }
}
