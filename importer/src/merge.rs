//! Where the turns that are new go: into a new thread, onto the earlier import, or, if that has gone its own way,
//! into a fork of it.

use std::{path::Path, sync::Arc, time::Duration};

use rookery_domain::{
    Event, Opening, Origin, Seq, Settings, Summary, ThreadId,
    machine::{self, Decision, Facts, Prompts},
};
use rookery_persistence::{History, Log, Store};
use rookery_protocol::{CodexImport, ImportOutcome};

use crate::{
    Error, Ledger, Result, Shelf,
    ledger::{Entry, Seen},
    outline::{self, Mark, Outline},
    rollout::Rollout,
    scribe::{Place, Scribe},
    turns::{self, Found},
};

/// Only one may be at work at a time, and on a thread of tokio's blocking pool.
pub struct Importer<'a> {
    pub store: &'a Store,
    pub ledger: &'a Ledger,
    /// The settings of a new thread in a folder, for those that Codex did not store.
    pub defaults: &'a dyn Fn(&Path) -> Settings,
    /// How many sub-agents a thread at this depth may have.
    pub max_agents: &'a dyn Fn(u32) -> Option<usize>,
    /// A loaded thread's log is its actor's to write.
    pub is_loaded: &'a dyn Fn(ThreadId) -> bool,
    /// Also takes a thread that was deleted here, or whose sandbox hides files.
    pub force: bool,
}

/// A thread of Rookery's, beside Codex's.
struct Ours {
    history: History,
    summary: Summary,
    turns: Vec<(Mark, Seq)>,
    /// How many turns the two start with alike.
    shared: usize,
}

impl Importer<'_> {
    pub fn import(&self, shelf: &Shelf, thread: ThreadId) -> Result<CodexImport> {
        let entry = self.ledger.get(thread);
        let mut target = entry.as_ref().map_or(thread, |entry| entry.target);
        let (seen, exists) = (entry.and_then(|entry| entry.seen), self.log(target).exists()?);
        if !exists && seen.is_some() && !self.force {
            return Err(Error::Deleted(thread));
        }
        if !exists && self.log(target).is_taken()? {
            target = ThreadId::generate();
        }
        let seen = seen.filter(|_| exists);
        let rollout = Rollout::open(shelf, thread)?;
        let (name, archived) = (shelf.name(thread), shelf.newest_file(thread).is_some_and(|file| file.archived));
        let report = |outcome, target, notes| CodexImport {
            thread_id: thread,
            outcome,
            continued_as: Some(target).filter(|target| *target != thread),
            notes,
        };
        if seen.as_ref().is_some_and(|it| (it.extent, &it.name, it.archived) == (rollout.extent(), &name, archived)) {
            return Ok(report(ImportOutcome::Unchanged, target, Vec::new()));
        }

        let mut theirs = Outline::read(&rollout, self.defaults, self.force)?;
        theirs.summary = Summary { id: target, name: name.clone(), archived, ..theirs.summary };
        let last = theirs.turns.last().ok_or(Error::Empty)?.0;
        let settings = theirs.summary.settings.clone();
        let now_seen = Seen { extent: rollout.extent(), last, name, archived, settings };
        let note = |target, seen| {
            self.ledger.put(thread, &Entry { home: shelf.home.clone(), target, seen }).map_err(Error::Ledger)
        };

        let (outcome, (mut scribe, first_new)) = if exists {
            let ours = self.ours(target, &theirs)?;
            let is_nothing_new = ours.shared == theirs.turns.len() || seen.as_ref().is_some_and(|it| it.last == last);
            if is_nothing_new || ours.can_follow(&theirs, seen.as_ref()) {
                let changes = changes(&ours.summary, &theirs.summary, seen.as_ref());
                if is_nothing_new && changes.is_empty() {
                    note(target, Some(now_seen))?;
                    return Ok(report(ImportOutcome::Unchanged, target, Vec::new()));
                }
                if (self.is_loaded)(target) {
                    return Err(Error::InUse);
                }
                let (mut scribe, first_new) = self.follow(ours, &theirs, is_nothing_new)?;
                for change in changes {
                    scribe.emit(change);
                    // Before the ledger forgets what they are changes from.
                    scribe.commit()?;
                }
                (ImportOutcome::Updated, (scribe, first_new))
            } else {
                let origin = Origin { forked_from: Some(target), ..theirs.summary.origin.clone() };
                target = ThreadId::generate();
                theirs.summary = Summary { id: target, origin, ..theirs.summary };
                (ImportOutcome::Forked, self.begin(Some(ours), &theirs)?)
            }
        } else {
            // A fork shares its parent's records, if those can be read.
            let parent = theirs.summary.origin.forked_from.and_then(|parent| self.ours(parent, &theirs).ok());
            (ImportOutcome::Imported, self.begin(parent, &theirs)?)
        };

        let (mut wanted, mut place) = (theirs.turns[first_new..].iter().map(|(_, place)| *place).peekable(), 0..);
        if wanted.peek().is_some() {
            note(target, None)?;
            turns::read(&rollout, |found| {
                let Found::Turn(turn) = found else { return Ok(()) };
                let is_wanted = place.next().and_then(|place| wanted.next_if_eq(&place)).is_some();
                if is_wanted { Ok(scribe.write(*turn)?) } else { Ok(()) }
            })?;
        }
        scribe.commit()?;
        note(target, Some(now_seen))?;
        Ok(report(outcome, target, theirs.notes))
    }

    fn log(&self, thread: ThreadId) -> Log {
        Log::stored(self.store, thread)
    }

    fn ours(&self, thread: ThreadId, theirs: &Outline) -> Result<Ours> {
        let (history, summary) = (self.log(thread).history()?, self.log(thread).summary()?);
        let turns = outline::of_history(&history)?;
        let shared = turns.iter().zip(&theirs.turns).take_while(|((our, _), (their, _))| our == their).count();
        Ok(Ours { history, summary, turns, shared })
    }

    /// Starts a thread, on the turns that it shares with `kin`. Says how many those are.
    fn begin(&self, kin: Option<Ours>, theirs: &Outline) -> Result<(Scribe, usize)> {
        let (summary, prompts, facts) = (theirs.summary.clone(), theirs.prompts.clone(), self.facts(&theirs.summary));
        let log = self.log(summary.id);
        let Some(kin) = kin.filter(|kin| kin.shared > 0) else {
            return Ok((Scribe::new(log, Place::Opening(None), machine::start(summary, prompts, &facts))?, 0));
        };
        let (last, summary) = (kin.last_shared()?, Summary { preview: kin.summary.preview, ..summary });
        let state = kin.history.state_at(last)?;
        let prompts = rookery_actors::new_prompts(&kin.history, &state, prompts)?;
        let opening = machine::branch(state, kin.history.last(), Opening::Forked, summary, prompts, &facts);
        Ok((Scribe::new(log, Place::Opening(Some((kin.history, last))), opening)?, kin.shared))
    }

    /// Takes up an earlier import, less the turn that Codex had not finished then. Says which turn comes next.
    fn follow(&self, ours: Ours, theirs: &Outline, is_nothing_new: bool) -> Result<(Scribe, usize)> {
        let (log, head) = (self.log(ours.summary.id), ours.history.last());
        let first_new = if is_nothing_new { theirs.turns.len() } else { ours.shared };
        let Some(&(_, last)) = ours.turns.get(ours.shared).filter(|_| !is_nothing_new) else {
            let nothing = Decision { records: Vec::new(), state: ours.history.state_at(head)?, effects: Vec::new() };
            return Ok((Scribe::new(log, Place::AtEnd, nothing)?, first_new));
        };
        let (state, facts) = (ours.history.state_at(last)?, self.facts(&ours.summary));
        let opening = machine::branch(state, head, Opening::Reverted, ours.summary, Prompts::default(), &facts);
        Ok((Scribe::new(log, Place::Opening(Some((ours.history, last))), opening)?, first_new))
    }

    /// An opening runs nothing, so only the time and the tools on offer matter.
    fn facts(&self, summary: &Summary) -> Facts<'static> {
        let depth = summary.origin.spawned_by.map_or(0, |parent| parent.depth);
        Facts {
            now: summary.updated_at,
            delegating: (self.max_agents)(depth).map(|max| (summary.id, max)),
            shell: Path::new(""),
            can_sandbox: false,
            rules: &[],
            continue_within: Duration::ZERO,
            keeps_checkpoints: false,
            caps: <_>::default(),
            context_window: None,
            compact_at: None,
        }
    }
}

impl Ours {
    /// Whether Codex's new turns can be added with nothing lost, and no rewind undone.
    fn can_follow(&self, theirs: &Outline, seen: Option<&Seen>) -> bool {
        let is_as_imported = seen.is_none_or(|seen| self.turns.last().is_some_and(|(last, _)| *last == seen.last));
        is_as_imported
            && match (&self.turns[self.shared..], &theirs.turns[self.shared..]) {
                ([], _) => true,
                ([(our, _)], [(their, _), ..]) => our.turn == their.turn && our.weight < their.weight,
                _ => false,
            }
    }

    fn last_shared(&self) -> Result<Seq> {
        let before = self.turns[..self.shared].last().map_or(Seq(0), |(_, before)| *before);
        let mut later = self.history.between(before, self.history.last());
        let end = later.find(|it| it.as_ref().map_or(true, |it| matches!(it.event, Event::TurnEnded { .. })));
        Ok(end.transpose()?.map_or(self.history.last(), |record| record.seq))
    }
}

/// What Codex has changed since the last import. Settings that were changed here too stay as they are here.
fn changes(ours: &Summary, theirs: &Summary, seen: Option<&Seen>) -> Vec<Event> {
    let Some(seen) = seen else { return Vec::new() };
    let name = theirs.name.clone().filter(|_| theirs.name != seen.name && theirs.name != ours.name);
    let is_moved = theirs.archived != seen.archived && theirs.archived != ours.archived;
    let settings =
        Some(Arc::clone(&theirs.settings)).filter(|it| ours.settings == seen.settings && *it != ours.settings);
    let changes = [
        name.map(Event::Named),
        is_moved.then_some(if theirs.archived { Event::Archived } else { Event::Unarchived }),
        settings.as_ref().map(|_| Event::GrantsRevoked),
        settings.map(Event::Configured),
    ];
    changes.into_iter().flatten().collect()
}
