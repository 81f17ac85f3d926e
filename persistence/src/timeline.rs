//! A history as the turns and items that clients read. A cursor is a seq, and a page includes what it points at.

use std::{iter, ops::Range, sync::Arc};

use rookery_domain::{Event, ItemId, Record, Seq, TurnId, wire};
use rookery_os::cores;
use rookery_protocol::{
    BackwardsCursors, ItemBody, ItemEntry, ItemsCursor, ItemsPage, ItemsView, Page, SortDirection, ThreadItem,
    ThreadItemsListParams, Turn, TurnsPage, TurnsPageOptions,
};

use crate::{Direction, Error, History, Result};

const DEFAULT_PAGE: usize = 25;
const MAX_PAGE: usize = 1000;
/// Fewer are read in less time than a thread takes to start.
const RECORDS_PER_CORE: usize = 128;

pub fn page_size(limit: Option<u32>) -> usize {
    limit.map_or(DEFAULT_PAGE, |limit| (limit as usize).clamp(1, MAX_PAGE))
}

/// A page of `limit` entries, given up to one more than that, each with its cursor.
pub fn page<T>(mut entries: Vec<(impl ToString, T)>, limit: usize) -> Page<T> {
    let next_cursor = entries.drain(limit.min(entries.len())..).next().map(|(cursor, _)| cursor.to_string());
    let backwards_cursor = entries.first().map(|(cursor, _)| cursor.to_string());
    Page { data: entries.into_iter().map(|(_, entry)| entry).collect(), next_cursor, backwards_cursor }
}

pub fn backwards_cursors(last: Seq) -> BackwardsCursors {
    BackwardsCursors { turns_backwards_cursor: Some(last.to_string()), items_backwards_cursor: Some(last.to_string()) }
}

pub fn all_turns(history: &History) -> Result<Vec<Turn>> {
    let starting_in = |seqs: Range<usize>| {
        let turns = turns(history, Seq(seqs.start as u64), Direction::Forward, ItemsView::Full);
        let own = turns.take_while(|turn| !matches!(turn, Ok((start, _)) if start.0 >= seqs.end as u64));
        own.map(|turn| Ok(turn?.1)).collect()
    };
    cores::in_parallel(history.last().next().0 as usize, RECORDS_PER_CORE, starting_in).into_iter().collect()
}

pub fn turn(history: &History, id: TurnId, view: ItemsView) -> Result<Option<Turn>> {
    Ok(turns(history, history.turn_start(id)?, Direction::Forward, view).next().transpose()?.map(|(_, turn)| turn))
}

pub fn turns_page(history: &History, cursor: Option<&str>, options: &TurnsPageOptions) -> Result<TurnsPage> {
    let direction = options.sort_direction.map_or(Direction::Backward, Direction::from);
    let start = match (cursor.map(parse_cursor).transpose()?, direction) {
        (cursor, Direction::Forward) => cursor.unwrap_or_default(),
        (Some(cursor), Direction::Backward) => history.turn_end(cursor)?,
        (None, Direction::Backward) => history.last(),
    };
    let (limit, view) = (page_size(options.limit), options.items_view.unwrap_or(ItemsView::Summary));
    Ok(page(turns(history, start, direction, view).take(limit + 1).collect::<Result<_>>()?, limit))
}

pub fn items_page(history: &History, params: &ThreadItemsListParams) -> Result<ItemsPage> {
    let direction = params.sort_direction.map_or(Direction::Forward, Direction::from);
    let (first, last) = match params.turn_id.map(|turn| history.turn_start(turn)).transpose()? {
        Some(start) => (start, history.turn_end(start)?),
        None => (Seq(0), history.last()),
    };
    let start = match (&params.cursor, direction) {
        (None, Direction::Forward) => first,
        (None, Direction::Backward) => last,
        (Some(ItemsCursor::Opaque(cursor)), Direction::Forward) => parse_cursor(cursor)?.max(first),
        (Some(ItemsCursor::Opaque(cursor)), Direction::Backward) => parse_cursor(cursor)?.min(last),
        (Some(ItemsCursor::Anchor { item_id }), Direction::Forward) => {
            find_item(history, first, last, *item_id)?.next()
        }
        (Some(ItemsCursor::Anchor { item_id }), Direction::Backward) => {
            find_item(history, first, last, *item_id)?.previous()
        }
    };
    let limit = page_size(params.limit);
    let records = history.scan(start, direction);
    let within =
        records.take_while(|record| record.as_ref().map_or(true, |record| (first..=last).contains(&record.seq)));
    Ok(page(items(history, within).take(limit + 1).collect::<Result<_>>()?, limit))
}

fn find_item(history: &History, first: Seq, last: Seq, id: ItemId) -> Result<Seq> {
    let mut entries = items(history, history.between(first, last));
    let found = entries.find(|entry| entry.as_ref().map_or(true, |(_, entry)| entry.item.id == id)).transpose()?;
    Ok(found.ok_or_else(|| Error::BadCursor(format!("at item {id}")))?.0)
}

fn items(
    history: &History,
    records: impl Iterator<Item = Result<Arc<Record>>>,
) -> impl Iterator<Item = Result<(Seq, ItemEntry)>> {
    let entry = |record: Result<Arc<Record>>| {
        let record = record?;
        let referent =
            if matches!(record.event, Event::TurnEnded { .. }) { None } else { history.referent(&record)? };
        Ok(record.turn.zip(wire::completed_item(&record, referent.as_deref())).map(|(turn_id, item)| {
            let (started_at_ms, completed_at_ms) = (item.started_at_ms, item.completed_at_ms);
            (record.seq, ItemEntry { turn_id, item, started_at_ms, completed_at_ms })
        }))
    };
    records.map(entry).filter_map(Result::transpose)
}

/// Each turn with the seq that starts it. Going backward, `start` must be a turn's end.
fn turns(
    history: &History,
    start: Seq,
    direction: Direction,
    view: ItemsView,
) -> impl Iterator<Item = Result<(Seq, Turn)>> {
    let mut scan = history.scan(start, direction);
    iter::from_fn(move || {
        let mut records = Vec::new();
        for record in scan.by_ref() {
            let record = match record {
                Ok(record) => record,
                Err(error) => return Some(Err(error)),
            };
            let (starts, ends) =
                (matches!(record.event, Event::TurnStarted { .. }), matches!(record.event, Event::TurnEnded { .. }));
            if direction == Direction::Backward || starts || !records.is_empty() {
                records.push(record);
            }
            if direction == Direction::Backward && starts {
                records.reverse();
                break;
            }
            if direction == Direction::Forward && ends && !records.is_empty() {
                break;
            }
        }
        assemble(&records, view).map(Ok)
    })
}

fn assemble(records: &[Arc<Record>], view: ItemsView) -> Option<(Seq, Turn)> {
    let start = records.first().filter(|record| matches!(record.event, Event::TurnStarted { .. }))?;
    let turn = records.iter().rev().find_map(|record| wire::turn(record))?;
    let referent =
        |record: &Record| Some(&*records[records.binary_search_by_key(&record.event.referent()?, |it| it.seq).ok()?]);
    let items = records.iter().filter_map(|record| wire::completed_item(record, referent(record)));
    let items = match view {
        ItemsView::NotLoaded => Vec::new(),
        ItemsView::Full => items.collect(),
        ItemsView::Summary => {
            let request = items.clone().find(|item: &ThreadItem| matches!(item.body, ItemBody::UserMessage { .. }));
            let answer = items.rev().find(|item| matches!(item.body, ItemBody::AgentMessage(_)));
            request.into_iter().chain(answer).collect()
        }
    };
    Some((start.seq, Turn { items, items_view: view, ..turn }))
}

fn parse_cursor(cursor: &str) -> Result<Seq> {
    cursor.parse().map(Seq).map_err(|_| Error::BadCursor(cursor.to_owned()))
}

impl From<SortDirection> for Direction {
    fn from(direction: SortDirection) -> Self {
        match direction {
            SortDirection::Asc => Self::Forward,
            SortDirection::Desc => Self::Backward,
        }
    }
}
