//! A store in a temporary folder, driven through the real state machine.

use std::{
    cell::{Cell, RefCell},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rookery_domain::{
    machine::{self, Decision, Facts, Input, Progress, Prompts, Streamed},
    *,
};
use rookery_protocol::{StoreImportResponse, StoreProblem};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    Creation, Direction, Export, History, ListQuery, Log, Order, Result, Store,
    keys::{Key, Table},
    tree::Bytes,
};

/// Small, so that pieces end anywhere in a line.
const PIECE_BYTES: usize = 997;

pub struct Rig {
    pub store: Store,
    pub runtime: Runtime,
    clock: Cell<Millis>,
    random: RefCell<fastrand::Rng>,
    home: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        Self {
            store: Store::open(&home.path().join("store")).unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().build().unwrap(),
            clock: Cell::new(1_700_000_000_000),
            random: RefCell::new(fastrand::Rng::with_seed(1)),
            home,
        }
    }

    /// For a second store, whose threads get other ids.
    pub fn another() -> Self {
        let rig = Self::new();
        rig.random.borrow_mut().seed(2);
        rig
    }

    pub fn folder(&self) -> PathBuf {
        self.home.path().join("store")
    }

    pub fn close(&self) {
        self.runtime.block_on(self.store.close());
    }

    /// Closing also finishes the reclaiming.
    pub fn reopen(&mut self) {
        self.close();
        self.store = Store::open(&self.folder()).unwrap();
    }

    pub fn log(&self, thread: ThreadId) -> Log {
        Log::stored(&self.store, thread)
    }

    pub fn history(&self, thread: ThreadId) -> History {
        self.log(thread).history().unwrap()
    }

    pub fn records(&self, thread: ThreadId) -> Result<Vec<Record>> {
        self.log(thread)
            .history()?
            .scan(Seq(0), Direction::Forward)
            .map(|record| Ok(Record::clone(&*record?)))
            .collect()
    }

    pub fn state(&self, thread: ThreadId) -> ThreadState {
        let history = self.history(thread);
        history.state_at(history.last()).unwrap()
    }

    pub fn listed(&self) -> Vec<ThreadId> {
        self.store.list(&every_thread(), |_| true).unwrap().iter().map(|summary| summary.id).collect()
    }

    pub fn facts(&self) -> Facts<'static> {
        self.clock.set(self.clock.get() + 400);
        let continue_within = Duration::from_secs(3600);
        Facts {
            now: self.clock.get(),
            shell: Path::new("/bin/sh"),
            rules: &[],
            can_sandbox: true,
            continue_within,
            keeps_checkpoints: false,
            delegating: None,
            caps: <_>::default(),
            context_window: None,
            compact_at: None,
        }
    }

    /// Ids come in no order, as they do after the clock was set back.
    pub fn id<T>(&self, from_bytes: fn([u8; 16]) -> T) -> T {
        from_bytes(self.random.borrow_mut().u128(..).to_be_bytes())
    }

    /// Text that compresses to about three quarters.
    pub fn noise(&self, bytes: usize) -> String {
        let mut random = self.random.borrow_mut();
        (0..bytes).map(|_| random.alphanumeric()).collect()
    }

    pub fn summary(&self) -> Summary {
        let origin = Origin {
            spawned_by: None,
            source: Source::App,
            client: "test".into(),
            label: None,
            forked_from: None,
            idempotency_key: None,
        };
        let settings = Settings {
            cwd: "/work".into(),
            provider: "local".into(),
            model: "small".into(),
            effort: None,
            summary: None,
            verbosity: None,
            service_tier: None,
            context_window: None,
            sandbox: Sandbox::FullAccess,
            approval: Approval::Never,
            reviewer: Reviewer::User,
            roots: Vec::new(),
            isolation: None,
            mode: Default::default(),
        };
        Summary::new(self.id(ThreadId::from_bytes), origin, settings, self.facts().now)
    }

    pub fn open(&self, log: &Log, base: Option<(History, Seq)>, decision: &Decision) -> Result<Creation> {
        self.runtime.block_on(log.open(base, decision.records.clone().into(), &decision.state))
    }

    pub fn append(&self, log: &Log, decision: &Decision) -> Result<()> {
        self.runtime.block_on(log.append(decision.records.clone().into(), &decision.state))
    }

    pub fn starting(&self, summary: Summary) -> Decision {
        machine::start(summary, Prompts { instructions: Some("Be brief.".into()), ..Prompts::default() }, &self.facts())
    }

    pub fn start(&self) -> ThreadId {
        let summary = self.summary();
        let thread = summary.id;
        self.open(&self.log(thread), None, &self.starting(summary)).unwrap();
        thread
    }

    /// A thread with one finished turn for each of these answers.
    pub fn thread_with(&self, answers: &[&str]) -> (ThreadId, Vec<TurnId>) {
        let thread = self.start();
        (thread, answers.iter().map(|answer| self.turn(thread, answer)).collect())
    }

    pub fn decide(&self, state: &ThreadState, input: Input) -> Decision {
        machine::decide(state, input, &self.facts()).unwrap()
    }

    pub fn send(&self, thread: ThreadId, input: Input) -> ThreadState {
        let decision = self.decide(&self.state(thread), input);
        self.append(&self.log(thread), &decision).unwrap();
        decision.state
    }

    pub fn turn(&self, thread: ThreadId, answer: &str) -> TurnId {
        let state = self.send(thread, self.prompt(&self.state(thread), "go on", None));
        self.send(thread, self.answer(&state, answer));
        state.turn.unwrap().id
    }

    pub fn prompt(&self, state: &ThreadState, text: &str, client_id: Option<String>) -> Input {
        let parts = vec![Part::Text { text: text.into(), spans: Vec::new() }];
        let message = Arc::new(UserMessage { id: self.id(ItemId::from_bytes), client_id, parts });
        let settings = Settings::clone(&state.settings);
        Input::Prompt {
            guidance: <_>::default(),
            turn: self.id(TurnId::from_bytes),
            message,
            output_schema: None,
            settings,
            budget: <_>::default(),
        }
    }

    pub fn answer(&self, state: &ThreadState, text: &str) -> Input {
        let message = AgentMessage { id: self.id(ItemId::from_bytes), text: text.into(), phase: None };
        model_output(state, Output::Message(message))
    }

    pub fn command(&self, state: &ThreadState) -> Input {
        let call = ToolCall {
            id: self.id(ItemId::from_bytes),
            call_id: self.noise(9),
            name: EXEC_COMMAND.into(),
            format: CallFormat::Json,
            input: r#"{"cmd":"ls"}"#.into(),
        };
        model_output(state, Output::Call(call))
    }

    /// Makes `log` continue `parent` after the record `last`: a revert if they are the same thread, else a fork.
    pub fn branch(&self, log: &Log, parent: &Log, last: Seq) -> Decision {
        let (history, mut summary) = (parent.history().unwrap(), parent.summary().unwrap());
        let cause = if log.thread() == parent.thread() { Opening::Reverted } else { Opening::Forked };
        if cause == Opening::Forked {
            let origin = Origin { forked_from: Some(summary.id), idempotency_key: None, ..summary.origin };
            summary = Summary { id: log.thread(), origin, created_at: self.facts().now, archived: false, ..summary };
        }
        let base = history.state_at(last).unwrap();
        let decision = machine::branch(base, history.last(), cause, summary, Prompts::default(), &self.facts());
        assert_eq!(self.open(log, Some((history, last)), &decision).unwrap(), Creation::New);
        decision
    }

    /// Forks the whole thread, or up to the end of a turn.
    pub fn fork(&self, parent: ThreadId, through: Option<TurnId>) -> ThreadId {
        let (fork, history) = (self.id(ThreadId::from_bytes), self.history(parent));
        let last = through.map_or(history.last(), |turn| history.turn_end(history.turn_start(turn).unwrap()).unwrap());
        self.branch(&self.log(fork), &self.log(parent), last);
        fork
    }

    pub fn revert(&self, thread: ThreadId, before: TurnId) {
        self.branch(&self.log(thread), &self.log(thread), self.history(thread).before_turn(before).unwrap());
    }

    pub fn delete(&self, thread: ThreadId) {
        self.runtime.block_on(self.log(thread).delete()).unwrap();
    }

    pub fn export(&self, only: Option<ThreadId>) -> (String, Vec<StoreProblem>) {
        finish(self.store.export(only).unwrap())
    }

    /// What all of the pieces reported, up to a bad line.
    pub fn import(&self, file: impl AsRef<[u8]>) -> StoreImportResponse {
        let (mut import, mut total) = (self.store.import().unwrap(), StoreImportResponse::default());
        for (piece, last) in file.as_ref().chunks(PIECE_BYTES).map(|piece| (piece, false)).chain([(&[][..], true)]) {
            let StoreImportResponse { imported, present, refused, bad_line } = import.write(piece, last).unwrap();
            (total.imported, total.present, total.bad_line) =
                (total.imported + imported, total.present + present, bad_line);
            total.refused.extend(refused);
            if total.bad_line.is_some() {
                break;
            }
        }
        total
    }

    pub fn assert_sound(&self) {
        assert_eq!(self.store.verify(false).unwrap().problems, []);
    }

    pub fn entries(&self) -> Vec<(Bytes, Bytes)> {
        self.store.shared.database().unwrap().tree.scan::<Key>(.., Direction::Forward).map(Result::unwrap).collect()
    }

    pub fn keys(&self) -> Vec<Bytes> {
        self.entries().into_iter().map(|(key, _)| key).collect()
    }

    pub fn keys_of(&self, table: Table) -> Vec<Bytes> {
        self.keys().into_iter().filter(|key| key[0] == table as u8).collect()
    }

    pub fn get(&self, key: &Key) -> Option<Bytes> {
        self.store.shared.database().unwrap().raw(key).unwrap()
    }

    /// Past the writer, as damage would.
    pub fn set(&self, key: impl AsRef<[u8]>, value: Option<Vec<u8>>) {
        self.store.shared.database().unwrap().tree.apply(&[(key.as_ref().into(), value.map(Bytes::from))]).unwrap();
    }

    pub fn flip_a_bit(&self, key: &Key) {
        let mut value = self.get(key).unwrap().to_vec();
        *value.last_mut().unwrap() ^= 1;
        self.set(key, Some(value));
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.folder().join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    pub fn assert_empty(&mut self) {
        self.reopen();
        assert_eq!(self.keys(), Vec::<sled::IVec>::new());
        assert_eq!([self.files("payloads"), self.files("pending")].concat(), Vec::<PathBuf>::new());
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.close();
    }
}

/// The rest of an export.
pub fn finish(mut export: Export) -> (String, Vec<StoreProblem>) {
    let (mut bytes, mut problems) = (Vec::new(), Vec::new());
    loop {
        let piece = export.read(PIECE_BYTES).unwrap();
        bytes.extend(piece.bytes);
        problems.extend(piece.problems);
        if piece.last {
            return (String::from_utf8(bytes).unwrap(), problems);
        }
    }
}

fn model_output(state: &ThreadState, output: Output) -> Input {
    let usage = Usage { input: 10, output: 2, ..Usage::default() };
    Input::ModelOutput {
        attempt: state.turn.as_ref().unwrap().attempt,
        outputs: vec![Streamed { output, started_at: state.at }],
        progress: Progress::Finished(Some(usage)),
    }
}

/// Those that are not archived, oldest first.
pub fn every_thread() -> ListQuery {
    ListQuery {
        archived: false,
        sources: vec![Source::App, Source::Exec],
        cwds: None,
        order: Order::Created,
        direction: Direction::Forward,
        start: None,
        limit: usize::MAX,
    }
}
