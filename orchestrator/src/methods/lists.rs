//! Reading threads. None of these loads one.

use std::collections::{BTreeMap, HashSet};

use rookery_domain::{Source, Summary, ThreadId, wire};
use rookery_persistence::{Direction, ListQuery, Order, Result, Store, timeline};
use rookery_protocol::{
    CwdFilter, ThreadItemsListParams, ThreadListParams, ThreadLoadedListParams, ThreadLoadedListResponse,
    ThreadLookUpParams, ThreadLookUpResponse, ThreadReadParams, ThreadResponse, ThreadSortKey, ThreadTurnsListParams,
    rpc,
};

use super::{Call, Handled, importing};

const MAX_NEIGHBOURS: usize = 2000;

pub(super) async fn read(call: Call, params: ThreadReadParams) -> Handled {
    importing::on_the_spot(&call.session, params.thread_id).await?;
    let include_turns = params.include_turns.unwrap_or_default();
    call.answer_from_store(move |agents| {
        Ok(ThreadResponse { thread: agents.describe(params.thread_id, include_turns)? })
    })
    .await
}

pub(super) async fn turns(call: Call, params: ThreadTurnsListParams) -> Handled {
    let ThreadTurnsListParams { thread_id, cursor, options } = params;
    call.answer_from_store(move |agents| {
        timeline::turns_page(&agents.log(thread_id).history()?, cursor.as_deref(), &options)
    })
    .await
}

pub(super) async fn items(call: Call, params: ThreadItemsListParams) -> Handled {
    call.answer_from_store(move |agents| timeline::items_page(&agents.log(params.thread_id).history()?, &params)).await
}

/// A client believes that it has the server to itself, and skips resuming what is listed here.
pub(super) async fn loaded(call: Call, params: ThreadLoadedListParams) -> Handled {
    let limit = params.limit.map_or(usize::MAX, |limit| limit.max(1) as usize);
    let mut data = call.peer.followed(params.cursor, limit.saturating_add(1));
    let has_more = data.len() > limit;
    data.truncate(limit);
    call.answer(&ThreadLoadedListResponse { next_cursor: data.last().copied().filter(|_| has_more), data })
}

pub(super) async fn threads(call: Call, params: ThreadListParams) -> Handled {
    let (query, limit) = (query(&call, &params)?, timeline::page_size(params.limit));
    call.answer_from_store(move |agents| {
        let entry = |summary: Summary| {
            let status = agents.status(summary.id);
            (query.order.cursor(&summary), wire::thread(summary, status))
        };
        let found = find(agents.store(), &query, params)?;
        Ok(timeline::page(found.into_iter().map(entry).collect(), limit))
    })
    .await
}

pub(super) async fn look_up(call: Call, params: ThreadLookUpParams) -> Handled {
    let ThreadLookUpParams { name, around, count } = params;
    let count = count.unwrap_or(1) as usize;
    if around.len().saturating_mul(count) > MAX_NEIGHBOURS {
        return Err(rpc::Error::invalid(format!("the ids in `around` times `count` may be {MAX_NEIGHBOURS} at most")));
    }
    call.answer_from_store(move |agents| {
        let named = name.map(|name| agents.store().named(&name)).transpose()?.into_iter().flatten();
        let named = named.filter(|it| !it.archived).max_by_key(|it| Order::Updated.cursor(it));
        let mut neighbours = BTreeMap::new();
        for (id, direction) in around.iter().flat_map(|id| [(*id, Direction::Backward), (*id, Direction::Forward)]) {
            neighbours.extend(agents.store().by_id(id, direction, count)?.into_iter().map(|it| (it.id, it)));
        }
        let describe = |summary: Summary| {
            let status = agents.status(summary.id);
            wire::thread(summary, status)
        };
        let neighbours = neighbours.into_values().map(describe).collect();
        Ok(ThreadLookUpResponse { named: named.map(describe), neighbours })
    })
    .await
}

/// Asks for one thread more than the page takes, which is where the next one starts.
pub(super) fn query(call: &Call, params: &ThreadListParams) -> Result<ListQuery, rpc::Error> {
    let cwds = params.cwd.clone().map(|filter| match filter {
        CwdFilter::One(cwd) => vec![cwd],
        CwdFilter::Any(cwds) => cwds,
    });
    Ok(ListQuery {
        archived: params.archived.unwrap_or_default(),
        sources: sources(params),
        cwds: cwds.map(|cwds| cwds.iter().map(|cwd| call.session.resolve(cwd)).collect()),
        order: match params.sort_key {
            Some(ThreadSortKey::UpdatedAt | ThreadSortKey::RecencyAt) => Order::Updated,
            Some(ThreadSortKey::CreatedAt | ThreadSortKey::SectionPosition) | None => Order::Created,
        },
        direction: params.sort_direction.map_or(Direction::Backward, Direction::from),
        start: params.cursor.as_deref().map(str::parse).transpose()?,
        limit: timeline::page_size(params.limit) + 1,
    })
}

fn sources(params: &ThreadListParams) -> Vec<Source> {
    // No thread is attached to another, or has a project or a section.
    if params.attached_to_thread_id.is_some() || params.project_id.is_some() || params.section_id.is_some() {
        return Vec::new();
    }
    if params.parent_thread_id.or(params.ancestor_thread_id).is_some() {
        return vec![Source::SubAgent];
    }
    let Some(kinds) = params.source_kinds.as_ref().filter(|kinds| !kinds.is_empty()) else { return vec![Source::App] };
    let is_named = |names: &[&str]| kinds.iter().any(|kind| names.contains(&kind.as_str()));
    let sources = [
        (Source::App, is_named(&["vscode", "appServer"])),
        (Source::Exec, is_named(&["exec"])),
        (Source::SubAgent, is_named(&["subAgent", "subAgentThreadSpawn"])),
    ];
    sources.into_iter().filter_map(|(source, is_named)| is_named.then_some(source)).collect()
}

pub(super) fn find(store: &Store, query: &ListQuery, params: ThreadListParams) -> Result<Vec<Summary>> {
    let children = params.parent_thread_id.map(|parent| store.wards_of(parent, Source::SubAgent)).transpose()?;
    let descendants = params.ancestor_thread_id.map(|ancestor| descendants(store, ancestor)).transpose()?;
    let sets = [children, descendants, params.included_thread_ids.clone()].into_iter().flatten();
    match sets.map(HashSet::<_>::from_iter).reduce(|some, others| &some & &others) {
        Some(threads) => store.list_among(&Vec::from_iter(threads), query, filter(params)),
        None => store.list(query, filter(params)),
    }
}

fn descendants(store: &Store, ancestor: ThreadId) -> Result<Vec<ThreadId>> {
    let (mut found, mut parents) = (HashSet::new(), vec![ancestor]);
    while let Some(parent) = parents.pop() {
        parents.extend(store.wards_of(parent, Source::SubAgent)?.into_iter().filter(|child| found.insert(*child)));
    }
    Ok(found.into_iter().collect())
}

/// What the store's indexes do not cover.
fn filter(params: ThreadListParams) -> impl Fn(&Summary) -> bool {
    let term = params.search_term.map(|term| term.trim().to_lowercase());
    let [providers, originators] = [params.model_providers, params.originators].map(Option::unwrap_or_default);
    let excluded = HashSet::<_>::from_iter(params.excluded_thread_ids.unwrap_or_default());
    move |summary| {
        let mut titles = summary.name.iter().chain(&summary.preview);
        (providers.is_empty() || providers.contains(&summary.settings.provider))
            && (originators.is_empty() || originators.contains(&summary.origin.client))
            && !excluded.contains(&summary.id)
            && term.as_ref().is_none_or(|term| titles.any(|title| title.to_lowercase().contains(term)))
    }
}
