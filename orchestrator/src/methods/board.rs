//! The overview of all threads. None of these loads one.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rookery_actors::{Agents, BoardWatch, Peer};
use rookery_domain::ThreadId;
use rookery_persistence::timeline;
use rookery_protocol::{
    BoardChangedNotification, BoardListParams, BoardWatchParams, Empty, Notification, PlanGetParams, PlanGetResponse,
    WarningNotification, rpc,
};

use super::{Call, Handled, lists};

/// Changes that come faster are told together.
const PAUSE: Duration = Duration::from_millis(200);
const THREADS_AT_ONCE: usize = 256;

pub(super) async fn list(call: Call, BoardListParams { query: params }: BoardListParams) -> Handled {
    let (query, limit) = (lists::query(&call, &params)?, timeline::page_size(params.limit));
    call.answer_from_store(move |agents| {
        let found = lists::find(agents.store(), &query, params)?;
        let page = timeline::page(found.into_iter().map(|it| (query.order.cursor(&it), it)).collect(), limit);
        let data: Vec<_> = page.data.into_iter().filter_map(|summary| agents.board_entry_of(summary)).collect();
        Ok(rookery_protocol::Page { data, next_cursor: page.next_cursor, backwards_cursor: page.backwards_cursor })
    })
    .await
}

pub(super) async fn watch(call: Call, _: BoardWatchParams) -> Handled {
    if !call.peer.knows_rookery {
        return Err(rpc::Error::invalid("`board/watch` needs the capability `rookery`"));
    }
    let is_new = !call.session.watches_board.swap(true, Ordering::Relaxed);
    let watch = is_new.then(|| call.agents().watch_board());
    call.answer(&Empty {})?;
    let Call { session, peer, .. } = call;
    if let Some(watch) = watch {
        tokio::spawn(async move {
            tokio::select! {
                () = tell_changes(&session.host.agents, watch, &peer) => {}
                () = session.closed() => {}
            }
        });
    }
    Ok(())
}

pub(super) async fn plan(call: Call, params: PlanGetParams) -> Handled {
    call.answer_from_store(move |agents| Ok(PlanGetResponse { plan: agents.latest_plan(params.thread_id)? })).await
}

async fn tell_changes(agents: &Agents, watch: Arc<BoardWatch>, peer: &Peer) {
    loop {
        for threads in watch.changes().await.chunks(THREADS_AT_ONCE) {
            peer.outbox.room().await;
            let (reader, threads) = (agents.clone(), threads.to_vec());
            match agents.read(move || Ok(describe(&reader, threads))).await {
                Ok(news) => news.iter().for_each(|notification| peer.notify(notification)),
                Err(error) => tracing::warn!(%error, "cannot tell a client how threads have changed"),
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn describe(agents: &Agents, threads: Vec<ThreadId>) -> Vec<Notification> {
    let (mut changes, mut news) = (BoardChangedNotification::default(), Vec::new());
    for thread in threads {
        match agents.board_entry(thread) {
            Ok(Some(entry)) => changes.entries.push(entry),
            Ok(None) => changes.removed.push(thread),
            Err(error) => {
                let message = format!("The board cannot show how the thread has changed: {error}");
                news.push(Notification::Warning(WarningNotification { thread_id: Some(thread), message }));
            }
        }
    }
    news.push(Notification::BoardChanged(changes));
    news
}
