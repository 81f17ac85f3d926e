//! Plays the actor's part, and checks after every decision what must always hold.

use std::{cell::Cell, collections::HashSet};
pub use std::{sync::Arc, time::Duration};

use rookery_protocol::Notification;
pub use rookery_protocol::{ItemBody, ToolStatus, TurnStatus};
pub use serde_json::json;

pub use crate::{machine::*, policy::Answer, *};

pub const CONTINUE_WITHIN_MS: Millis = 60_000;
pub const USAGE: Usage = Usage { input: 100, cached: 40, written: 0, output: 10, reasoning: 2, cost: 0 };

#[derive(Debug, Clone)]
pub struct Rig {
    pub state: ThreadState,
    pub log: Vec<Record>,
    /// Those of the last decision.
    pub effects: Vec<Effect>,
    /// What the model was last sent.
    pub request: Vec<Entry>,
    pub now: Millis,
    pub can_sandbox: bool,
    pub keeps_checkpoints: bool,
    started_tools: HashSet<ItemId>,
}

impl Rig {
    pub fn new(settings: Settings) -> Self {
        Self::opened(Vec::new(), start(summary(settings), Prompts::default(), &facts(0, true)))
    }

    /// A thread whose first turn waits for the model.
    pub fn prompted(settings: Settings) -> Self {
        let mut rig = Self::new(settings);
        rig.prompt("go");
        rig
    }

    /// A new thread on top of the log up to `seq`.
    pub fn branch(&self, seq: Seq, cause: Opening) -> Self {
        let prefix: Vec<Record> = self.log.iter().take_while(|record| record.seq <= seq).cloned().collect();
        let (summary, facts) = (summary(self.settings()), facts(self.now, true));
        let decision = branch(replay(&prefix), self.state.seq, cause, summary, Prompts::default(), &facts);
        Self::opened(prefix, decision)
    }

    fn opened(log: Vec<Record>, decision: Decision) -> Self {
        let (state, now) = (decision.state.clone(), decision.state.at);
        let (effects, request, started_tools) = <_>::default();
        let mut rig =
            Self { state, log, effects, request, now, can_sandbox: true, keeps_checkpoints: false, started_tools };
        rig.commit(decision);
        rig
    }

    fn facts(&self) -> Facts<'static> {
        let (keeps_checkpoints, delegating) = (self.keeps_checkpoints, Some((self.state.root, 2)));
        Facts { keeps_checkpoints, delegating, ..facts(self.now, self.can_sandbox) }
    }

    pub fn try_send(&mut self, input: Input) -> Result<(), Refusal> {
        self.now += 1;
        decide(&self.state, input, &self.facts()).map(|decision| self.commit(decision))
    }

    pub fn send(&mut self, input: Input) {
        self.try_send(input).unwrap();
    }

    #[track_caller]
    pub fn assert_ignores(&self, input: Input) {
        let decision = decide(&self.state, input, &self.facts()).unwrap();
        assert_eq!((decision.records, decision.effects), (Vec::new(), Vec::new()));
    }

    fn commit(&mut self, Decision { records, state, effects }: Decision) {
        for effect in &effects {
            if let Effect::RunTool { item, action, .. } = effect {
                let is_repeatable = matches!(**action, Action::Delegation(_));
                assert!(self.started_tools.insert(*item) || is_repeatable, "a tool starts twice");
                assert!(records.iter().any(|record| record.event == Event::ToolStarted { item: *item }));
            }
        }
        self.log.extend(records);
        (self.state, self.effects) = (state, effects);
        assert!(self.log.is_sorted_by(|earlier, later| earlier.seq < later.seq));
        assert_eq!(replay(&self.log), self.state);
        if self.calls_model() {
            let request = self.history();
            assert_valid(&request);
            assert!(request.starts_with(&self.request), "{request:#?} does not extend {:#?}", self.request);
            self.request = request;
        }
    }

    /// Loses all but the stored bytes of the log, and recovers from those.
    pub fn crash(&mut self) {
        self.log = serde_json::from_str(&serde_json::to_string(&self.log).unwrap()).unwrap();
        assert_eq!(replay(&self.log), self.state);
        self.send(Input::Recover { since: self.now, partial: Vec::new() });
    }

    pub fn prompt(&mut self, text: &str) {
        self.send(prompt(text, self.settings()));
    }

    pub fn set_goal(&mut self, change: GoalChange) {
        self.send(Input::Agenda(AgendaInput::SetGoal(change)));
    }

    /// Starts what is due, if anything.
    pub fn go_on(&mut self) {
        let due = self.log.iter().find(|record| self.state.due() == Some(Due::Message(record.seq)));
        let message =
            due.and_then(|it| if let Event::Enqueued(it) = &it.event { Some(it.message.clone()) } else { None });
        let (turn, (guidance, budget)) = (TurnId::from_bytes(fresh_id()), <_>::default());
        self.send(Input::Agenda(AgendaInput::GoOn { turn, message, guidance, budget }));
    }

    pub fn steer(&mut self, text: &str) {
        self.send(Input::Steer {
            expected: self.turn().id.to_string(),
            message: message(text),
            guidance: <_>::default(),
        });
    }

    /// Finishes the model's response with these outputs.
    pub fn respond(&mut self, outputs: impl IntoIterator<Item = Streamed>) {
        self.send(response(self.turn().attempt, outputs));
    }

    pub fn stream(&mut self, outputs: impl IntoIterator<Item = Streamed>) {
        let (attempt, outputs) = (self.turn().attempt, outputs.into_iter().collect());
        self.send(Input::ModelOutput { attempt, outputs, progress: Progress::Streaming });
    }

    pub fn stop(&mut self, reason: StopReason) {
        self.send(Input::Stop { reason, partial: Vec::new() });
    }

    /// Ends the open call at this position.
    pub fn finish_tool(&mut self, position: usize) {
        self.send(Input::ToolDone { item: self.item(position), outcome: exited("output") });
    }

    pub fn answer(&mut self, position: usize, answer: impl Into<Answer>) {
        self.send(Input::Answered { item: self.item(position), answer: answer.into() });
    }

    /// Answers the request to plan a patch.
    pub fn plan_patch(&mut self, plan: Result<PatchPlan, String>) {
        let [Effect::PlanPatch { attempt, item, .. }] = self.effects[..] else { panic!("{:?}", self.effects) };
        self.send(Input::Planned { attempt, item, plan: plan.map(Action::Patch) });
    }

    pub fn settings(&self) -> Settings {
        Settings::clone(&self.state.settings)
    }

    pub fn turn(&self) -> &ActiveTurn {
        self.state.turn.as_ref().expect("a turn is open")
    }

    pub fn item(&self, position: usize) -> ItemId {
        self.turn().calls[position].call.id
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.turn().calls.iter().map(|open| open.stage).collect()
    }

    pub fn calls_model(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::CallModel { .. }))
    }

    pub fn outcomes(&self) -> Vec<&Outcome> {
        let outcomes = self.log.iter().map(|record| match &record.event {
            Event::ToolFinished { outcome, .. } => Some(outcome),
            _ => None,
        });
        outcomes.flatten().collect()
    }

    pub fn history(&self) -> Vec<Entry> {
        let (mut conversation, mut entries) = (Conversation::default(), Vec::new());
        self.log.iter().for_each(|record| conversation.push(record, &mut |entry| entries.push(entry)));
        entries
    }

    /// The last request, from its first user message on, a few words an entry.
    pub fn dialogue(&self) -> Vec<String> {
        let entries = self.request.iter().skip_while(|entry| !matches!(entry, Entry::User(_)));
        let describe = |entry: &Entry| match entry {
            Entry::User(content) => match &content[..] {
                [UserContent::Text(text)] => format!("user: {text}"),
                other => format!("user: {other:?}"),
            },
            Entry::Output(Output::Message(message)) => format!("agent: {}", message.text),
            Entry::Output(Output::Reasoning(_)) => "reasoning".into(),
            Entry::Output(Output::Call(_)) => "call".into(),
            Entry::Output(Output::Search(_)) => "search".into(),
            Entry::Result { .. } => "result".into(),
            Entry::Note(note) if &**note == prompt::INTERRUPTED => "interrupted".into(),
            Entry::Note(_) | Entry::Instructions(_) | Entry::Tools(_) => "note".into(),
        };
        entries.map(describe).collect()
    }

    /// What the last request says of each call.
    pub fn results(&self) -> Vec<&str> {
        let results = self.request.iter().map(|entry| match entry {
            Entry::Result { output, .. } => Some(&**output),
            _ => None,
        });
        results.flatten().collect()
    }

    pub fn notifications(&self) -> Vec<Notification> {
        let referent = |record: &Record| self.log.iter().find(|other| Some(other.seq) == record.event.referent());
        self.log.iter().filter_map(|record| wire::notification(self.state.root, record, referent(record))).collect()
    }

    /// The items that a client was told are complete.
    pub fn items(&self) -> Vec<rookery_protocol::ThreadItem> {
        let items = self.notifications().into_iter().map(|notification| match notification {
            Notification::ItemCompleted(completed) => Some(completed.item),
            _ => None,
        });
        items.flatten().collect()
    }

    pub fn endings(&self) -> Vec<TurnStatus> {
        let statuses = self.log.iter().filter_map(wire::turn).map(|turn| turn.status);
        statuses.filter(|status| *status != TurnStatus::InProgress).collect()
    }
}

fn replay(log: &[Record]) -> ThreadState {
    let mut state = None;
    log.iter().for_each(|record| ThreadState::fold(&mut state, record));
    state.unwrap()
}

/// The rules of the strictest providers.
fn assert_valid(request: &[Entry]) {
    let mut unanswered = HashSet::new();
    for (position, entry) in request.iter().enumerate() {
        let is_valid = match entry {
            Entry::Instructions(_) | Entry::Tools(_) | Entry::Output(Output::Search(_)) => true,
            Entry::Note(text) => unanswered.is_empty() && !text.trim().is_empty(),
            Entry::User(content) => unanswered.is_empty() && !content.is_empty(),
            Entry::Output(Output::Message(message)) => !message.text.trim().is_empty(),
            Entry::Output(Output::Reasoning(_)) => matches!(request.get(position + 1), Some(Entry::Output(_))),
            Entry::Output(Output::Call(call)) => unanswered.insert(&call.call_id),
            Entry::Result { call_id, output, .. } => unanswered.remove(call_id) && !output.is_empty(),
        };
        assert!(is_valid, "entry {position} is not valid in {request:#?}");
    }
    assert!(unanswered.is_empty(), "{unanswered:?} have no result in {request:#?}");
}

fn facts(now: Millis, can_sandbox: bool) -> Facts<'static> {
    Facts {
        now,
        shell: "/bin/sh".as_ref(),
        can_sandbox,
        rules: &[],
        continue_within: Duration::from_millis(CONTINUE_WITHIN_MS),
        keeps_checkpoints: false,
        delegating: None,
        caps: Caps::default(),
        context_window: None,
        compact_at: None,
    }
}

fn fresh_id() -> [u8; 16] {
    thread_local!(static LAST: Cell<u128> = const { Cell::new(0) });
    LAST.set(LAST.get() + 1);
    LAST.get().to_be_bytes()
}

fn summary(settings: Settings) -> Summary {
    let origin = Origin::new(Source::App, "rig".into());
    Summary::new(ThreadId::from_bytes(fresh_id()), origin, settings, 0)
}

/// `workspace-write` and `on-request`.
pub fn usual() -> Settings {
    Settings {
        cwd: "/project".into(),
        provider: "provider".into(),
        model: "model".into(),
        effort: None,
        summary: None,
        verbosity: None,
        service_tier: None,
        context_window: None,
        sandbox: Sandbox::WorkspaceWrite(Workspace::default()),
        approval: Approval::OnRequest,
        reviewer: Reviewer::User,
        roots: Vec::new(),
        isolation: None,
        mode: Default::default(),
    }
}

pub fn message(text: &str) -> Arc<UserMessage> {
    let parts = vec![Part::Text { text: text.into(), spans: Vec::new() }];
    Arc::new(UserMessage { id: ItemId::from_bytes(fresh_id()), client_id: None, parts })
}

pub fn prompt(text: &str, settings: Settings) -> Input {
    Input::Prompt {
        guidance: <_>::default(),
        turn: TurnId::from_bytes(fresh_id()),
        message: message(text),
        output_schema: None,
        settings,
        budget: Budget::default(),
    }
}

pub fn response(attempt: Attempt, outputs: impl IntoIterator<Item = Streamed>) -> Input {
    Input::ModelOutput { attempt, outputs: outputs.into_iter().collect(), progress: Progress::Finished(Some(USAGE)) }
}

pub fn failure(attempt: Attempt, partial: Vec<Streamed>, retry_in: Option<Duration>) -> Input {
    Input::ModelFailed {
        attempt,
        partial,
        error: TurnError { kind: ErrorKind::StreamCut, message: "cut".into() },
        retry_in,
    }
}

fn streamed(output: impl FnOnce(ItemId) -> Output) -> Streamed {
    Streamed { output: output(ItemId::from_bytes(fresh_id())), started_at: 0 }
}

pub fn say(text: &str) -> Streamed {
    streamed(|id| Output::Message(AgentMessage { id, text: text.into(), phase: None }))
}

pub fn think() -> Streamed {
    let sealed = Some(Sealed { origin: usual().origin(), data: "sealed".into() });
    streamed(|id| Output::Reasoning(Reasoning { id, summary: vec!["hm".into()], content: Vec::new(), sealed }))
}

pub fn call(name: &str, input: impl ToString) -> Streamed {
    let (name, input, format) = (name.into(), input.to_string().into(), CallFormat::Json);
    streamed(|id| Output::Call(ToolCall { id, call_id: format!("call-{id}"), name, format, input }))
}

pub fn sh(script: &str) -> Streamed {
    call(EXEC_COMMAND, json!({ "cmd": script }))
}

pub fn escalated(script: &str) -> Streamed {
    call(EXEC_COMMAND, json!({"cmd": script, "sandbox_permissions": "require_escalated"}))
}

pub fn patch() -> Streamed {
    call(APPLY_PATCH, "*** Begin Patch")
}

/// Paths under `/project` are within the sandbox.
pub fn plan(paths: &[&str]) -> Result<PatchPlan, String> {
    let add = |path: &&str| FileChange { path: path.into(), kind: ChangeKind::Add, diff: "text".into() };
    Ok(PatchPlan {
        changes: paths.iter().map(add).collect(),
        targets: paths.iter().map(Into::into).collect(),
        merges: None,
        within_sandbox: paths.iter().all(|path| path.starts_with("/project/")),
    })
}

pub fn exited(output: &str) -> Outcome {
    Outcome::Exited(Exit { code: 0, output: output.into(), duration_ms: 1, killed: None, undone: Vec::new() })
}

pub fn compacted(attempt: Attempt, compacting: Compacting) -> Input {
    let compaction = Box::new(Sieve::default().finish(compacting.through, "notes".into(), 0));
    Input::Compacted { attempt, compaction, usage: Some(USAGE), context: 1 }
}
