//! Describing a thread to a client and subscribing it, in one step, so that it misses nothing and sees nothing twice.

use rookery_domain::{
    Opening, Seq, ThreadState,
    machine::{Input, Prompts},
    wire,
};
use rookery_persistence::{History, Log, Result, timeline};
use rookery_protocol::{Notification, ThreadOpenResponse, ThreadStartedNotification, rpc};

use super::{Thread, requests::Served};
use crate::{Open, Peer, Request, branching, views};

impl Thread {
    pub(super) async fn open(&mut self, open: Open, Request { peer, reply, .. }: &Request) -> Served {
        let Open { is_new, change, prompts, include_turns, initial_page, after_seq, continue_with } = open;
        after_seq.map_or(Ok(()), |after| check_cursor(&self.state, after))?;
        let settings = views::checked(self.state.settings.changed(&change))?;
        let prompts = self.without_repeats(prompts).await?;
        let committed = self.accept(Input::Configure { settings, prompts }).await?;

        // Nothing is committed while this reads, since the actor waits for it.
        let (log, status, opened) = (self.me.loaded.log.clone(), self.status(), self.state.opened.0);
        let (reader, encoder) = (peer.clone(), reply.clone());
        let read = move || {
            let (history, summary) = (log.history()?, log.summary()?);
            let settings = summary.settings.clone();
            let mut thread = views::thread(&log, summary, status);
            let started = is_new.then(|| Box::new(ThreadStartedNotification { thread: thread.clone() }));
            views::add_history(&mut thread, &history, include_turns)?;
            let response = ThreadOpenResponse {
                initial_turns_page: initial_page.map(|page| timeline::turns_page(&history, None, &page)).transpose()?,
                cursors: timeline::backwards_cursors(history.last()),
                ..views::opened(thread, &settings)
            };
            let missed = after_seq.map(|after| missed(&log, &history, after, opened, &reader)).transpose()?;
            Ok((encoder.encode(&response), started, missed))
        };
        let (response, started, missed) = self.me.services.read(read).await?;

        reply.send_encoded(response);
        started.into_iter().for_each(|started| peer.notify(&Notification::ThreadStarted(started)));
        missed.into_iter().for_each(|lines| peer.outbox.push(lines));
        self.me.loaded.feed.lock().subscribe(peer);
        if let Some(config) = continue_with {
            self.continue_turn(peer, &config);
        }
        Ok(Some(committed))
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
