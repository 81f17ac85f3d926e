//! Describing a thread to a client and subscribing it, in one step, so that it misses nothing and sees nothing twice.

use std::sync::{Arc, Weak};

use rookery_domain::{
    Opening, Phase, Seq, Settings, SettingsChange, ThreadState,
    machine::{self, Input, Prompts},
    wire,
};
use rookery_persistence::{History, Log, Result, timeline};
use rookery_protocol::{GoalNotification, Notification, ThreadOpenResponse, ThreadStartedNotification, rpc};

use super::{Thread, guidance, requests::Served};
use crate::{Caller, Open, Peer, agenda, branching, views};

impl Thread {
    pub(super) async fn open(&mut self, open: Open, Caller { peer, reply }: &Caller) -> Served {
        let Open {
            is_new,
            change,
            prompts,
            include_turns,
            initial_page,
            after_seq,
            budget,
            notes,
            config,
            continue_with,
        } = open;
        after_seq.map_or(Ok(()), |after| check_cursor(&self.state, after))?;
        let wished = self.settings_for(&change)?;
        let prompts = self.without_repeats(prompts).await?;
        // Opening a thread in a second window must not change the rights under which the first one works.
        let continues = continue_with.is_some() && matches!(self.state.phase(), Some(Phase::Parked { .. }));
        let defers = !continues && self.me.loaded.feed.lock().has_others_than(peer);
        self.forget_wish(peer);
        if defers && wished != *self.state.settings {
            self.me.loaded.wishes.lock().push((Arc::downgrade(peer), change));
        }
        let settings = if defers { Settings::clone(&self.state.settings) } else { wished.clone() };
        let budgeting = Input::Budget { budget, meter: self.state.meter };
        let decision = self.decide(Input::Configure { settings, prompts });
        let decision = decision.and_then(|it| self.with_facts(|facts| machine::decide_further(it, budgeting, facts)));
        let committed = self.commit(decision.map_err(rpc::Error::invalid)?).await?;

        // Nothing is committed while this reads, since the actor waits for it.
        let (log, status, opened) = (self.me.loaded.log.clone(), self.status(), self.state.opened.0);
        let (reader, encoder) = (peer.clone(), reply.clone());
        let (services, place) = (self.me.services.clone(), config.map(|config| guidance::place(&config, &wished)));
        let with_goal = self.state.agenda.goal.is_some().then(|| self.state.clone());
        let read = move || {
            let survey = place.map(|place| services.tools.guides.survey(&place));
            let (history, summary) = (log.history()?, log.summary()?);
            let mut thread = views::thread(&log, summary, status);
            let started = is_new.then(|| Box::new(ThreadStartedNotification { thread: thread.clone() }));
            views::add_history(&mut thread, &history, include_turns)?;
            let response = ThreadOpenResponse {
                initial_turns_page: initial_page.map(|page| timeline::turns_page(&history, None, &page)).transpose()?,
                cursors: timeline::backwards_cursors(history.last()),
                instruction_sources: survey.iter().flat_map(|survey| &survey.sources).map(Into::into).collect(),
                ..views::opened(thread, &wished)
            };
            let missed = after_seq.map(|after| missed(&log, &history, after, opened, &reader)).transpose()?;
            let goal = with_goal.and_then(|state| agenda::shown_goal(&history, &state).ok().flatten());
            Ok((encoder.encode(&response), started, missed, goal))
        };
        let (response, started, missed, goal) = self.me.services.read(read).await?;

        reply.send_encoded(response);
        started.into_iter().for_each(|started| peer.notify(&Notification::ThreadStarted(started)));
        missed.into_iter().for_each(|lines| peer.outbox.push_answer(lines));
        if let Some(goal) = goal {
            let thread_id = goal.thread_id;
            peer.notify(&Notification::GoalUpdated(GoalNotification { thread_id, turn_id: None, goal, seq: None }));
        }
        self.me.loaded.feed.lock().resume(peer, after_seq.is_some());
        notes.into_iter().for_each(|note| self.me.loaded.feed.lock().warn(note));
        if let Some(config) = continue_with {
            self.continue_work(peer, config).await;
        }
        Ok(Some(committed))
    }

    /// The settings that this client asked for as it opened the thread, if they have not taken effect.
    pub(super) fn wish_of(&self, peer: &Arc<Peer>) -> SettingsChange {
        let wishes = self.me.loaded.wishes.lock();
        let wish = wishes.iter().find(|(wisher, _)| wisher.as_ptr() == Arc::as_ptr(peer));
        wish.map(|(_, change)| change.clone()).unwrap_or_default()
    }

    /// Only once nothing can be refused any more, or the client's next try would run with another's rights.
    pub(super) fn forget_wish(&self, peer: &Arc<Peer>) {
        let is_of_another = |wisher: &Weak<Peer>| wisher.strong_count() > 0 && wisher.as_ptr() != Arc::as_ptr(peer);
        self.me.loaded.wishes.lock().retain(|(wisher, _)| is_of_another(wisher));
    }

    /// Apps send their instructions again with each resume. Logging them again would cost the prompt cache.
    async fn without_repeats(&mut self, prompts: Prompts) -> Result<Prompts> {
        if prompts == Prompts::default() {
            return Ok(prompts);
        }
        let (log, state) = (self.me.loaded.log.clone(), self.state.clone());
        self.me.services.read(move || branching::news(&log.history()?, &state, prompts)).await
    }
}

fn check_cursor(state: &ThreadState, after: Seq) -> Result<(), rpc::Error> {
    let problem = match state.opened {
        _ if after > state.seq => "lies past the end of the thread",
        (opened, Opening::Reverted) if after < opened && after != Seq(0) => "is from before a revert",
        _ => return Ok(()),
    };
    Err(rpc::Error::invalid(format!("afterSeq {after} {problem}: read the thread again")))
}

/// The lines of the durable notifications after `after`.
fn missed(log: &Log, history: &History, after: Seq, opened: Seq, peer: &Peer) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for record in history.between(after, history.last()) {
        let record = record?;
        // Of what came before a fork or a revert, only turns belong to this thread as it is now.
        if record.turn.is_some() || record.seq >= opened {
            let notification = wire::notification(log.thread(), &record, history.referent(&record)?.as_deref());
            lines.extend(notification.filter(|it| peer.wants(it)).iter().flat_map(rpc::line));
        }
    }
    Ok(lines)
}
