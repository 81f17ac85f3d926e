//! Reads all that any thread refers to, and compares the indexes with what the log gives.

use std::mem;

use rookery_domain::{Record, Seq, Summary, ThreadId, ThreadState};
use rookery_protocol::{StoreProblem, StoreVerifyResponse};

use super::{
    Turn, or_damage,
    replay::{self, Replay},
    sweep::{self, LINKS, STRAYS, problem},
    walk::{Piece, Route, Walk},
};
use crate::{
    Error, Result, Store, codec,
    database::Database,
    index::{self, Batch},
    keys::{Link, Table},
};

const MAX_PROBLEMS: usize = 1000;
const REPAIR_BYTES_PER_COMMIT: usize = 32 << 10;

impl Store {
    /// Checks checksums, links and indexes, and with `rebuild` repairs the indexes. It blocks.
    pub fn verify(&self, rebuild: bool) -> Result<StoreVerifyResponse> {
        let _turn = Turn::take(self)?;
        let mut findings = Findings { rebuild, report: StoreVerifyResponse::default() };
        let swept = sweep::sweep(self, &LINKS, rebuild, |problem| findings.index_fault(problem));
        findings.bear_damaged_page(swept)?;
        let mut verifier = Verifier { store: self, walk: Walk::new(self, None)?, findings, repairs: Batch::default() };
        while let Some((thread, route)) = verifier.walk.next_thread()? {
            verifier.check_thread(thread, route)?;
        }
        let mut findings = verifier.findings;
        let swept = sweep::sweep(self, &STRAYS, rebuild, |problem| findings.index_fault(problem));
        findings.bear_damaged_page(swept)?;
        Ok(findings.report)
    }
}

struct Verifier<'a> {
    store: &'a Store,
    walk: Walk,
    findings: Findings,
    /// To entries that belong to one record. Those never change, so they need no second look on the writer.
    repairs: Batch,
}

impl Verifier<'_> {
    fn check_thread(&mut self, thread_id: ThreadId, route: Result<Route, String>) -> Result<()> {
        self.findings.report.threads += 1;
        let damage = match route {
            Ok(route) => self.check_route(&route)?,
            Err(damage) => Some(damage),
        };
        if let Some(message) = damage {
            self.findings.report.damaged += 1;
            self.findings.list(StoreProblem { thread_id, message });
        }
        Ok(())
    }

    /// Returns the first damage on it.
    fn check_route(&mut self, route: &Route) -> Result<Option<String>> {
        let mut known = None;
        for piece in &route.pieces {
            known = self.check_piece(piece)?.into_summary();
        }
        let (thread, damage) = (route.head.segment.owner, self.walk.damage(route.head).map(str::to_owned));
        let check = move |database: &Database, batch: &mut Batch| {
            Ok(Vec::from_iter(wrong_summary(database, thread, known.as_ref(), batch)?))
        };
        let problems = sweep::confirm(self.store, self.findings.rebuild, check);
        self.findings.bear_damaged_page(problems)?.into_iter().for_each(|problem| self.findings.index_fault(problem));
        Ok(damage)
    }

    fn check_piece(&mut self, piece: &Piece) -> Result<Replay> {
        let mut replay = Replay::before(self.store, piece.segment, piece.base, piece.from)?;
        for seq in (piece.from.0..=piece.last.0).map(Seq) {
            self.findings.report.records += 1;
            match self.walk.read(piece, seq)? {
                Ok(record) => {
                    replay.apply(&record);
                    let checked = self.check_entries(piece.segment.owner, &record, &replay);
                    self.findings.bear_damaged_page(checked)?;
                }
                Err(_) => replay.skip(),
            }
            // The next piece starts from this one's snapshots.
            if seq == piece.last || self.repairs.bytes() >= REPAIR_BYTES_PER_COMMIT {
                self.commit_repairs()?;
            }
        }
        Ok(replay)
    }

    fn check_entries(&mut self, owner: ThreadId, record: &Record, replay: &Replay) -> Result<()> {
        let (database, seq) = (self.store.shared.database()?, record.seq);
        if let Some(key) = index::lookup_key(owner, record)
            && !database.has(&key)?
        {
            self.repairs.put_raw(&key, &[]);
            self.findings
                .index_fault(StoreProblem { thread_id: owner, message: format!("record {seq} is not in the index") });
        }

        let key = Table::Snapshots.of(owner).seq(seq);
        if let Some(value) = database.raw(&key)? {
            let stored = codec::decode::<ThreadState>(key.as_ref(), &value);
            if stored.is_ok_and(|stored| replay.state().is_none_or(|state| *state == stored)) {
                return Ok(());
            }
            self.repairs.remove(key);
            self.findings
                .index_fault(StoreProblem { thread_id: owner, message: format!("the snapshot at {seq} is wrong") });
        }
        // A missing snapshot is no fault: it only makes loading slower.
        replay.snapshot_after(record).map_or(Ok(()), |state| self.repairs.put_snapshot(owner, state))
    }

    fn commit_repairs(&mut self) -> Result<()> {
        let repairs = mem::take(&mut self.repairs);
        if !self.findings.rebuild || repairs.is_empty() {
            return Ok(());
        }
        self.findings.bear_damaged_page(self.store.on_writer(move |_, batch| {
            *batch = repairs.clone();
            Ok(())
        }))
    }
}

struct Findings {
    rebuild: bool,
    report: StoreVerifyResponse,
}

impl Findings {
    fn index_fault(&mut self, problem: StoreProblem) {
        self.report.index_faults += 1;
        if !self.rebuild {
            self.list(problem);
        }
    }

    /// Notes it and goes on, since the user needs to know which threads can still be saved.
    fn bear_damaged_page<T: Default>(&mut self, result: Result<T>) -> Result<T> {
        if let Err(Error::DamagedPage) = result {
            self.report.damaged_pages = true;
            return Ok(T::default());
        }
        result
    }

    fn list(&mut self, problem: StoreProblem) {
        if self.report.problems.len() < MAX_PROBLEMS {
            self.report.problems.push(problem);
        }
    }
}

fn wrong_summary(
    database: &Database,
    thread: ThreadId,
    known: Option<&(Link, Summary)>,
    batch: &mut Batch,
) -> Result<Option<StoreProblem>> {
    let Ok(Some(head)) = or_damage(database.head(thread))? else { return Ok(None) };
    let Ok(Some(due)) = or_damage(replay::summary_at(database, head, known))? else { return Ok(None) };
    let mut is_right = or_damage(database.summary(thread))?.is_ok_and(|stored| stored.as_ref() == Some(&due));
    for key in index::summary_keys(&due) {
        is_right &= database.has(key)?;
    }
    if is_right {
        return Ok(None);
    }
    // The sweep that follows removes the keys of the wrong summary.
    batch.replace_summary(database, thread, None, Some(&due))?;
    Ok(problem(thread, "its summary, or its place in the lists, is wrong"))
}
