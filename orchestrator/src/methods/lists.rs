//! Reading threads. None of these loads one.

use std::{collections::HashSet, iter};

use rookery_actors::Agents;
use rookery_domain::{Source, Summary, wire};
use rookery_persistence::{Direction, ListQuery, Order, timeline};
use rookery_protocol::{
    CwdFilter, ThreadItemsListParams, ThreadListParams, ThreadLoadedListParams, ThreadLoadedListResponse,
    ThreadReadParams, ThreadResponse, ThreadSortKey, ThreadTurnsListParams, rpc,
};

use super::{Call, Handled, importing};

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
        let found = agents.store().list(&query, filter(params, agents))?;
        Ok(timeline::page(found.into_iter().map(entry).collect(), limit))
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

/// What the store's indexes do not cover.
pub(super) fn filter(params: ThreadListParams, agents: &Agents) -> impl Fn(&Summary) -> bool {
    let term = params.search_term.map(|term| term.trim().to_lowercase());
    let [providers, originators] = [params.model_providers, params.originators].map(Option::unwrap_or_default);
    let included = params.included_thread_ids.map(HashSet::<_>::from_iter);
    let excluded = HashSet::<_>::from_iter(params.excluded_thread_ids.unwrap_or_default());
    move |summary| {
        let mut titles = summary.name.iter().chain(&summary.preview);
        let parent_of = |summary: &Summary| summary.origin.spawned_by.map(|parent| parent.thread);
        let ancestors = iter::successors(parent_of(summary), |thread| parent_of(&agents.log(*thread).summary().ok()?));
        params.parent_thread_id.is_none_or(|parent| parent_of(summary) == Some(parent))
            && params.ancestor_thread_id.is_none_or(|wanted| ancestors.take(u8::MAX.into()).any(|it| it == wanted))
            && (providers.is_empty() || providers.contains(&summary.settings.provider))
            && (originators.is_empty() || originators.contains(&summary.origin.client))
            && included.as_ref().is_none_or(|included| included.contains(&summary.id))
            && !excluded.contains(&summary.id)
            && term.as_ref().is_none_or(|term| titles.any(|title| title.to_lowercase().contains(term)))
    }
}
