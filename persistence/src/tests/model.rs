//! Random operations, on the store and on a model in which every thread has its own list of records.

use std::collections::BTreeSet;

use proptest::{collection::vec, option, prelude::*, sample::Index, test_runner::RngSeed};
use rookery_domain::{machine::Input, *};
use rookery_protocol::{
    ItemsCursor, ItemsView, Page, SortDirection, ThreadItem, ThreadItemsListParams, Turn, TurnsPageOptions,
};

use super::kit::{Rig, every_thread};
use crate::{Direction, Error, History, ListQuery, Log, Order, keys::Table, timeline};

const CWDS: [&str; 2] = ["/one", "/two"];
const CLIENT_IDS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone)]
enum Operation {
    Start {
        exec: bool,
        cwd: usize,
    },
    /// Takes a turn this many steps on, or to its end. It starts one, or steers the one that is running.
    Turn {
        steps: usize,
        large: bool,
        client_id: Option<usize>,
        cwd: usize,
    },
    Fork {
        through: Option<Index>,
        ephemeral: bool,
    },
    Revert {
        before: Index,
    },
    Name {
        large: bool,
    },
    Archive(bool),
    Delete,
    Reopen,
    Gc,
    Cool,
}

fn operation() -> impl Strategy<Value = Operation> {
    let rarely = || prop::bool::weighted(0.2);
    prop_oneof![
        2 => (any::<bool>(), 0..2usize).prop_map(|(exec, cwd)| Operation::Start { exec, cwd }),
        12 => (0..7usize, rarely(), option::of(0..3usize), 0..2usize)
            .prop_map(|(steps, large, client_id, cwd)| Operation::Turn { steps, large, client_id, cwd }),
        6 => (any::<Option<Index>>(), rarely()).prop_map(|(through, ephemeral)| Operation::Fork { through, ephemeral }),
        4 => any::<Index>().prop_map(|before| Operation::Revert { before }),
        1 => rarely().prop_map(|large| Operation::Name { large }),
        2 => any::<bool>().prop_map(Operation::Archive),
        3 => Just(Operation::Delete),
        1 => Just(Operation::Reopen),
        1 => Just(Operation::Gc),
        2 => Just(Operation::Cool),
    ]
}

struct Thread {
    id: ThreadId,
    ephemeral: Option<Log>,
    /// Each with the thread that wrote it.
    records: Vec<(ThreadId, Record)>,
}

impl Thread {
    fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.iter().map(|(_, record)| record)
    }

    fn log(&self, rig: &Rig) -> Log {
        self.ephemeral.clone().unwrap_or_else(|| rig.log(self.id))
    }

    fn state(&self) -> ThreadState {
        self.fold(ThreadState::fold)
    }

    fn summary(&self) -> Summary {
        self.fold(Summary::fold)
    }

    fn fold<T>(&self, fold: fn(&mut Option<T>, &Record)) -> T {
        let mut folded = None;
        self.records().for_each(|record| fold(&mut folded, record));
        folded.unwrap()
    }

    fn turn_starts(&self) -> Vec<&Record> {
        self.records().filter(|record| matches!(record.event, Event::TurnStarted { .. })).collect()
    }

    fn turns(&self) -> Vec<Turn> {
        let referent = |record: &Record| self.records().find(|it| Some(it.seq) == record.event.referent());
        let turn = |start: &Record| {
            let own = || self.records().filter(|record| record.turn == start.turn);
            let items = own().filter_map(|record| wire::completed_item(record, referent(record))).collect();
            Turn { items, items_view: ItemsView::Full, ..own().rev().find_map(wire::turn).unwrap() }
        };
        self.turn_starts().into_iter().map(turn).collect()
    }

    fn extend(&mut self, records: Vec<Record>) {
        self.records.extend(records.into_iter().map(|record| (self.id, record)));
    }

    fn send(&mut self, rig: &Rig, input: Input) {
        let decision = rig.decide(&self.state(), input);
        rig.append(&self.log(rig), &decision).unwrap();
        self.extend(decision.records);
    }

    fn branch(&self, rig: &Rig, id: ThreadId, ephemeral: Option<Log>, last: Seq) -> Self {
        let records = self.records.iter().filter(|(_, record)| record.seq <= last).cloned().collect();
        let mut branch = Self { id, ephemeral, records };
        branch.extend(rig.branch(&branch.log(rig), &self.log(rig), last).records);
        branch
    }
}

struct World {
    rig: Rig,
    threads: Vec<Thread>,
    deleted: Vec<ThreadId>,
    /// Also those that were reverted or deleted.
    turns: BTreeSet<TurnId>,
}

impl World {
    fn apply(&mut self, target: Index, operation: Operation) {
        let rig = &self.rig;
        if self.threads.is_empty() && !matches!(operation, Operation::Start { .. }) {
            self.apply(target, Operation::Start { exec: false, cwd: 0 });
            return self.apply(target, operation);
        }
        let at = target.index(self.threads.len().max(1));
        let text = |large| rig.noise(if large { 7000 } else { 8 });
        match (operation, self.threads.get_mut(at)) {
            (Operation::Start { exec, cwd }, _) => {
                let mut summary = rig.summary();
                summary.origin.source = if exec { Source::Exec } else { Source::App };
                summary.origin.idempotency_key = Some(summary.id.to_string());
                summary.settings = Settings { cwd: CWDS[cwd].into(), ..Settings::clone(&summary.settings) }.into();
                let mut thread = Thread { id: summary.id, ephemeral: None, records: Vec::new() };
                let decision = rig.starting(summary);
                rig.open(&thread.log(rig), None, &decision).unwrap();
                thread.extend(decision.records);
                self.threads.push(thread);
            }
            (Operation::Turn { steps, large, client_id, cwd }, Some(thread)) if !thread.state().archived => {
                let mut prompt = rig.prompt(&thread.state(), &text(false), client_id.map(|id| CLIENT_IDS[id].into()));
                if let Input::Prompt { settings, .. } = &mut prompt
                    && !thread.state().is_busy()
                {
                    settings.cwd = CWDS[cwd].into();
                }
                thread.send(rig, prompt);
                for step in 0..steps {
                    let state = thread.state();
                    let Some(turn) = &state.turn else { break };
                    let input = match turn.calls.first() {
                        Some(open) => Input::ToolDone { item: open.call.id, outcome: Outcome::Failed(text(large)) },
                        None if step == 0 && steps < 4 => rig.command(&state),
                        None => rig.answer(&state, &text(large)),
                    };
                    thread.send(rig, input);
                }
                self.turns.extend(thread.records().filter_map(|record| record.turn));
            }
            (Operation::Fork { through, ephemeral }, Some(parent)) => {
                let starts = parent.turn_starts();
                let turn = through.filter(|_| !starts.is_empty()).and_then(|through| through.get(&starts).turn);
                let last = parent.records().rfind(|record| turn.is_none() || record.turn == turn).unwrap().seq;
                let id = rig.id(ThreadId::from_bytes);
                let ephemeral = (ephemeral || parent.ephemeral.is_some()).then(|| Log::ephemeral(id));
                let fork = parent.branch(rig, id, ephemeral, last);
                self.threads.push(fork);
            }
            (Operation::Revert { before }, Some(thread)) if !thread.turn_starts().is_empty() => {
                let last = before.get(&thread.turn_starts()).seq.previous();
                *thread = thread.branch(rig, thread.id, thread.ephemeral.clone(), last);
            }
            (Operation::Name { large }, Some(thread)) => thread.send(rig, Input::Name(text(large))),
            (Operation::Archive(archived), Some(thread)) => thread.send(rig, Input::Archive { archived }),
            (Operation::Delete, _) => self.delete(at),
            (Operation::Reopen, _) => self.rig.reopen(),
            // The writer has the sealed generation cooled while the next operations run.
            (Operation::Cool, _) => rig.store.seal().unwrap(),
            (Operation::Gc, _) => drop(rig.store.gc().unwrap()),
            _ => {}
        }
    }

    fn delete(&mut self, at: usize) {
        let thread = self.threads.remove(at);
        self.rig.runtime.block_on(thread.log(&self.rig).delete()).unwrap();
        self.deleted.push(thread.id);
    }

    fn stored(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| thread.ephemeral.is_none())
    }

    fn check(&self, rig: &Rig) {
        for thread in &self.threads {
            let (log, summary) = (thread.log(rig), thread.summary());
            let history = log.history().unwrap();
            self.check_history(thread, &history);
            check_pages(thread, &history);
            assert_eq!(log.summary().unwrap(), summary);
            if let Some(key) = &summary.origin.idempotency_key {
                assert_eq!(rig.store.made_by(key).unwrap(), Some(thread.id));
            }
        }
        for &thread in &self.deleted {
            assert!(matches!(rig.records(thread), Err(Error::NoThread(_))));
            assert_eq!(rig.store.made_by(&thread.to_string()).unwrap(), None);
        }
        self.check_lists(rig);
        rig.assert_sound();
    }

    /// Another store becomes the same, from one export of all and from an export of each thread.
    fn check_transfer(&self) {
        let (all, _) = self.rig.export(None);
        let each = Vec::from_iter(self.stored().map(|thread| self.rig.export(Some(thread.id)).0));
        for file in [all.clone(), each.into_iter().rev().collect()].iter().filter(|file| !file.is_empty()) {
            let mut other = Rig::another();
            assert_eq!(other.import(file).imported, self.stored().count() as u64);
            other.reopen();
            self.check(&other);
            self.check_records(&other);
            assert!(other.export(None).0 == all);
        }
    }

    fn check_history(&self, thread: &Thread, history: &History) {
        let scan = |start, direction| history.scan(start, direction).map(|record| Record::clone(&record.unwrap()));
        assert_eq!(Vec::from_iter(scan(Seq(0), Direction::Forward)), Vec::from_iter(thread.records().cloned()));
        assert!(scan(Seq(u64::MAX), Direction::Backward).eq(thread.records().rev().cloned()));
        assert_eq!(history.state_at(history.last()).unwrap(), thread.state());
        for &turn in &self.turns {
            let mut seqs = thread.records().filter(|record| record.turn == Some(turn)).map(|record| record.seq);
            let start = history.turn_start(turn).ok();
            assert_eq!(start, seqs.next());
            if let Some(start) = start.filter(|_| thread.state().turn.is_none_or(|running| running.id != turn)) {
                assert_eq!(history.turn_end(start).ok(), seqs.next_back());
            }
        }
        for id in CLIENT_IDS {
            let has_id =
                |record: &Record| record.event.user_message().is_some_and(|it| it.client_id == Some(id.into()));
            let sent = thread.records.iter().find(|(owner, record)| *owner == thread.id && has_id(record));
            assert_eq!(history.turn_of_message(id).unwrap(), sent.and_then(|(_, record)| record.turn));
        }
    }

    fn check_lists(&self, rig: &Rig) {
        let filters = [
            (false, vec![Source::App, Source::Exec], None),
            (true, vec![Source::App, Source::Exec], Some(CWDS.map(Into::into).to_vec())),
            (false, vec![Source::App], Some(vec![CWDS[1].into()])),
        ];
        let orders = [Order::Created, Order::Updated];
        let ways = orders.map(|order| [(order, Direction::Forward), (order, Direction::Backward)]).concat();
        for ((archived, sources, cwds), &(order, direction)) in
            filters.iter().flat_map(|filter| ways.iter().map(|way| (filter.clone(), way)))
        {
            let mut expected = Vec::from_iter(self.stored().map(Thread::summary).filter(Summary::is_listed));
            expected.retain(|it| it.archived == archived && sources.contains(&it.origin.source));
            expected.retain(|it| cwds.as_ref().is_none_or(|cwds| cwds.contains(&it.settings.cwd)));
            expected.sort_by_key(|summary| order.cursor(summary));
            if direction == Direction::Backward {
                expected.reverse();
            }
            let query = ListQuery { archived, sources, cwds, order, direction, limit: 3, ..every_thread() };
            let listed = read_pages(|cursor| {
                let (sources, cwds) = (query.sources.clone(), query.cwds.clone());
                let query = ListQuery { start: cursor.map(|it| it.parse().unwrap()), sources, cwds, ..query };
                let found = rig.store.list(&query, |_| true).unwrap();
                timeline::page(found.into_iter().map(|summary| (order.cursor(&summary), summary)).collect(), 2)
            });
            assert_eq!(listed, expected);
        }
    }

    /// Shared history is there once, and nothing else is.
    fn check_records(&self, rig: &Rig) {
        let records = self.stored().flat_map(|thread| &thread.records);
        let key = |(owner, record): &(_, Record)| Table::Records.of(*owner).seq(record.seq).as_ref().into();
        let stored = rig.keys().into_iter().filter(|key| key[0] == Table::Records as u8);
        assert_eq!(BTreeSet::from_iter(stored), BTreeSet::from_iter(records.map(key)));
    }
}

fn check_pages(thread: &Thread, history: &History) {
    let turns = thread.turns();
    assert_eq!(timeline::all_turns(history).unwrap(), turns);
    check_both_ways(&turns, |cursor, sort_direction| {
        let options = TurnsPageOptions { limit: Some(2), sort_direction, items_view: Some(ItemsView::Full) };
        timeline::turns_page(history, cursor.as_deref(), &options).unwrap()
    });
    for turn_id in [None, turns.get(turns.len() / 2).map(|turn| turn.id)] {
        let wanted = turns.iter().filter(|turn| turn_id.is_none_or(|id| id == turn.id));
        let items: Vec<ThreadItem> = wanted.flat_map(|turn| turn.items.clone()).collect();
        check_both_ways(&items, |cursor, sort_direction| {
            let (thread_id, cursor) = (thread.id, cursor.map(ItemsCursor::Opaque));
            let params = ThreadItemsListParams { thread_id, turn_id, cursor, limit: Some(4), sort_direction };
            let Page { data, next_cursor, backwards_cursor } = timeline::items_page(history, &params).unwrap();
            Page { data: data.into_iter().map(|entry| entry.item).collect(), next_cursor, backwards_cursor }
        });
    }
}

fn check_both_ways<T: Clone + PartialEq + std::fmt::Debug>(
    all: &[T],
    page: impl Fn(Option<String>, Option<SortDirection>) -> Page<T>,
) {
    let (up, down) = (Some(SortDirection::Asc), Some(SortDirection::Desc));
    assert_eq!(read_pages(|cursor| page(cursor, up)), all);
    assert!(read_pages(|cursor| page(cursor, down)).iter().eq(all.iter().rev()));
    let first = page(None, up);
    if let Some(next) = first.next_cursor {
        let turned = page(page(Some(next), up).backwards_cursor, down).data;
        assert!(turned.iter().eq(all[..=first.data.len()].iter().rev().take(first.data.len())));
    }
}

fn read_pages<T>(page: impl Fn(Option<String>) -> Page<T>) -> Vec<T> {
    let Page { mut data, mut next_cursor, .. } = page(None);
    while next_cursor.is_some() {
        let next = page(next_cursor);
        data.extend(next.data);
        next_cursor = next.next_cursor;
    }
    data
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(10, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Default::default()
    })]

    #[test]
    fn the_store_agrees_with_the_model(operations in vec((any::<Index>(), operation()), 10..50)) {
        let mut world = World { rig: Rig::new(), threads: Vec::new(), deleted: Vec::new(), turns: BTreeSet::new() };
        for (done, (target, operation)) in operations.into_iter().enumerate() {
            world.apply(target, operation);
            if done % 16 == 15 {
                world.check(&world.rig);
            }
        }
        world.rig.reopen();
        world.check(&world.rig);
        world.check_records(&world.rig);
        world.check_transfer();

        while !world.threads.is_empty() {
            world.delete(world.threads.len() / 2);
        }
        world.rig.assert_empty();
    }
}
