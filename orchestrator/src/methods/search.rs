//! Searching the messages of all threads, or of one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rookery_domain::{Summary, wire};
use rookery_persistence::{
    search::{self, Needle, Search},
    timeline,
};
use rookery_protocol::{
    Empty, Notification, SearchCancelParams, SearchOccurrencesParams, SearchParams, SearchPartialNotification,
    SearchResult, SearchStreamCancelParams, SearchStreamParams, ThreadListParams,
    rpc::{self, RequestId},
};
use tokio::sync::oneshot;

use super::{Call, Handled, lists};

const MAX_TERM_BYTES: usize = 64 << 10;
/// How long a search keeps one of the host's few readers before others get their turn.
const STEP: Duration = Duration::from_millis(20);

/// One connection's searches.
#[derive(Default)]
pub struct Searches {
    /// Dropping one cancels its search.
    running: Mutex<HashMap<(Kind, RequestId), oneshot::Sender<()>>>,
    /// However many there are, they take one reader.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Plain,
    Streaming,
}

pub(super) fn threads(call: Call, params: SearchParams) -> impl Future<Output = Handled> {
    start(call, params, Kind::Plain)
}

pub(super) fn stream(call: Call, params: SearchStreamParams) -> impl Future<Output = Handled> {
    start(call, params.0, Kind::Streaming)
}

pub(super) async fn cancel(call: Call, params: SearchCancelParams) -> Handled {
    call.cancel_search(Kind::Plain, params.request_id)
}

pub(super) async fn cancel_stream(call: Call, params: SearchStreamCancelParams) -> Handled {
    call.cancel_search(Kind::Streaming, params.0.request_id)
}

pub(super) async fn occurrences(call: Call, params: SearchOccurrencesParams) -> Handled {
    let (needle, limit) = (needle(&params.search_term)?, timeline::page_size(params.limit));
    call.answer_from_store(move |agents| {
        search::occurrences(&agents.log(params.thread_id).history()?, &needle, params.cursor.as_deref(), limit)
    })
    .await
}

/// The search is known before this returns, so that a cancellation right behind it finds it.
fn start(call: Call, params: SearchParams, kind: Kind) -> impl Future<Output = Handled> {
    let (brake, cancelled) = oneshot::channel();
    if let Some(id) = call.reply.id() {
        call.session.searches.running.lock().insert((kind, id.clone()), brake);
    }
    async move {
        let handled = tokio::select! {
            handled = run(&call, params, kind) => handled,
            _ = cancelled => Err(rpc::Error::invalid("the search was cancelled")),
            () = call.reply.unwanted() => Ok(()),
        };
        call.session.searches.running.lock().retain(|_, brake| !brake.is_closed());
        handled
    }
}

async fn run(call: &Call, params: SearchParams, kind: Kind) -> Handled {
    let SearchParams { search_term, cursor, limit, sort_key, sort_direction, archived, source_kinds } = params;
    let listing =
        ThreadListParams { cursor, limit, sort_key, sort_direction, archived, source_kinds, ..<_>::default() };
    let (query, limit) = (lists::query(call, &listing)?, timeline::page_size(limit));
    let (order, mut found) = (query.order, Vec::new());
    let search = Arc::new(Mutex::new(Search::new(needle(&search_term)?, query)));
    call.session.wait_for_room(&call.reply).await;
    while !search.lock().is_finished() {
        let _turn = call.session.searches.turn.lock().await;
        let (search, store) = (search.clone(), call.agents().store().clone());
        let news = call.agents().read(move || search.lock().advance(&store, STEP)).await?;
        let entry = |(summary, snippet): (Summary, String)| {
            let status = call.agents().status(summary.id);
            (order.cursor(&summary), SearchResult { thread: wire::thread(summary, status), snippet })
        };
        let known = found.len();
        found.extend(news.into_iter().map(entry));
        if let Some(id) = call.reply.id().filter(|_| kind == Kind::Streaming && known < found.len().min(limit)) {
            let data = found.iter().take(limit).skip(known).map(|(_, result)| result.clone()).collect();
            call.peer.notify(&Notification::SearchPartial(SearchPartialNotification { request_id: id.clone(), data }));
        }
    }
    call.answer(&timeline::page(found, limit))
}

fn needle(term: &str) -> Result<Needle, rpc::Error> {
    match term.trim() {
        "" => Err(rpc::Error::invalid("`searchTerm` must not be empty")),
        term if term.len() > MAX_TERM_BYTES => {
            Err(rpc::Error::invalid(format!("`searchTerm` may take {} KiB at most", MAX_TERM_BYTES >> 10)))
        }
        term => Ok(Needle::new(term)),
    }
}

impl Call {
    fn cancel_search(&self, kind: Kind, id: RequestId) -> Handled {
        self.session.searches.running.lock().remove(&(kind, id));
        self.answer(&Empty {})
    }
}
