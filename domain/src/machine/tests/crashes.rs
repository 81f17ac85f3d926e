//! A crash, and a fork, after every commit of random turns.
//!
//! The rig checks each decision: replay equals the live state, requests are valid and only grow, no tool starts twice.

use std::collections::HashSet;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use super::rig::*;

/// Something that happens to a thread.
#[derive(Debug, Clone)]
enum Move {
    /// One piece of the outstanding work reports.
    Work(Index, Report),
    Prompt,
    Stop(StopReason, Vec<Piece>),
    Crash,
    Continue,
    Configure(Approval, Reviewer),
    LongWait,
    Compact,
    Enqueue,
    SetGoal(Option<u64>),
    ClearGoal,
    GoOn,
    Inject {
        as_model: bool,
    },
}

/// What to report, for each kind of work.
#[derive(Debug, Clone)]
struct Report {
    pieces: Vec<Piece>,
    response: Response,
    patch_target: Option<&'static str>,
    answer: Answer,
}

#[derive(Debug, Clone, Copy)]
enum Response {
    Streaming,
    Finished,
    Retried,
    Failed,
}

#[derive(Debug, Clone, Copy)]
enum Piece {
    Message,
    Blank,
    Reasoning,
    Command,
    Escalated,
    Patch,
    Permissions,
    Verdict,
    Nonsense,
}

fn one_of<T: Clone + std::fmt::Debug + 'static>(choices: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop::sample::select(choices.to_vec())
}

fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    use self::Piece::*;
    vec(one_of(&[Message, Blank, Reasoning, Command, Command, Escalated, Patch, Permissions, Verdict, Nonsense]), 0..5)
}

fn moves() -> impl Strategy<Value = Move> {
    use Response::*;
    let response = one_of(&[Streaming, Streaming, Finished, Finished, Finished, Finished, Retried, Failed]);
    let target = one_of(&[Some("/project/a"), Some("/etc/a"), None]);
    let answer = one_of(&[Answer::Once, Answer::Once, Answer::Always, Answer::No, Answer::NoAndStop]);
    let report = (pieces(), response, target, answer).prop_map(|(pieces, response, patch_target, answer)| Report {
        pieces,
        response,
        patch_target,
        answer,
    });
    let reason = one_of(&[StopReason::Interrupt, StopReason::Park]);
    let approval = one_of(&[Approval::OnRequest, Approval::Untrusted, Approval::Never]);
    let reviewer = one_of(&[Reviewer::User, Reviewer::Automatic]);
    prop_oneof![
        24 => (any::<Index>(), report).prop_map(|(which, report)| Move::Work(which, report)),
        6 => Just(Move::Prompt),
        3 => (reason, pieces()).prop_map(|(reason, partial)| Move::Stop(reason, partial)),
        1 => Just(Move::Crash),
        3 => Just(Move::Continue),
        2 => (approval, reviewer).prop_map(|(approval, reviewer)| Move::Configure(approval, reviewer)),
        1 => Just(Move::LongWait),
        2 => Just(Move::Compact),
        3 => Just(Move::Enqueue),
        2 => one_of(&[None, Some(200)]).prop_map(Move::SetGoal),
        1 => Just(Move::ClearGoal),
        5 => Just(Move::GoOn),
        2 => any::<bool>().prop_map(|as_model| Move::Inject { as_model }),
    ]
}

fn outputs(pieces: &[Piece]) -> Vec<Streamed> {
    let output = |piece: &Piece| match piece {
        Piece::Message => say("words"),
        Piece::Blank => say(""),
        Piece::Reasoning => think(),
        Piece::Command => sh("make"),
        Piece::Escalated => escalated("make"),
        Piece::Patch => patch(),
        Piece::Permissions => call(REQUEST_PERMISSIONS, json!({"permissions": {"network": {"enabled": true}}})),
        Piece::Verdict => call(UPDATE_GOAL, json!({"status": "complete"})),
        Piece::Nonsense => call("nonsense", "{"),
    };
    pieces.iter().map(output).collect()
}

#[derive(Clone)]
struct Run {
    rig: Rig,
    /// Effects that have not reported. Nothing is taken out on a stop or a crash, so stale results arrive too.
    work: Vec<Effect>,
    said: Vec<String>,
    queued: Vec<Arc<UserMessage>>,
}

impl Run {
    fn play(&mut self, step: &Move) {
        self.rig.effects.clear();
        match step {
            Move::Work(..) if self.work.is_empty() => {}
            Move::Work(which, report) => self.report(which.index(self.work.len()), report),
            Move::Prompt => {
                self.said.push(format!("message {}", self.said.len()));
                self.rig.prompt(&self.said[self.said.len() - 1]);
            }
            Move::Stop(reason, partial) => {
                let is_streaming = self.rig.state.turn.as_ref().is_some_and(|turn| turn.calls.is_empty());
                let partial = if is_streaming { outputs(partial) } else { Vec::new() };
                self.rig.send(Input::Stop { reason: *reason, partial });
            }
            Move::Crash => self.rig.crash(),
            Move::Continue => self.rig.send(Input::Continue),
            Move::Configure(approval, reviewer) => {
                let settings = Settings { approval: *approval, reviewer: *reviewer, ..usual() };
                self.rig.send(Input::Configure { settings, prompts: Prompts::default() });
            }
            Move::Compact => drop(self.rig.try_send(Input::Compact { turn: TurnId::generate() })),
            Move::Enqueue => {
                let text = format!("queued {}", self.queued.len());
                let message =
                    Arc::new(UserMessage { client_id: Some(text.clone()), ..Arc::unwrap_or_clone(message(&text)) });
                self.queued.push(message.clone());
                self.rig.send(Input::Agenda(AgendaInput::Enqueue(Submission { message, notes: None })));
            }
            Move::SetGoal(budget) => {
                let (objective, status) = (Some("win".into()), Some(GoalStatus::Active));
                self.rig.set_goal(GoalChange { objective, status, token_budget: Some(*budget) });
            }
            Move::ClearGoal => self.rig.send(Input::Agenda(AgendaInput::ClearGoal)),
            Move::GoOn => self.rig.go_on(),
            Move::Inject { as_model } => {
                let said = AgentMessage { id: ItemId::generate(), text: "injected".into(), phase: None };
                let injection = if *as_model { Injection::Agent(said) } else { Injection::Note(said.text) };
                self.rig.send(Input::Inject([injection].into()));
            }
            Move::LongWait => self.rig.now += CONTINUE_WITHIN_MS,
        }
        self.collect_work();
    }

    fn collect_work(&mut self) {
        self.work.extend(self.rig.effects.drain(..).filter(|effect| *effect != Effect::StopWork));
    }

    fn report(&mut self, which: usize, report: &Report) {
        let (effect, outputs) = (self.work.remove(which), outputs(&report.pieces));
        self.rig.send(match effect {
            Effect::CallModel { attempt, .. } => match report.response {
                Response::Streaming => {
                    self.work.push(effect);
                    Input::ModelOutput { attempt, outputs, progress: Progress::Streaming }
                }
                Response::Finished => response(attempt, outputs),
                Response::Retried => failure(attempt, outputs, Some(Duration::ZERO)),
                Response::Failed => failure(attempt, outputs, None),
            },
            Effect::PlanPatch { attempt, item, .. } => {
                let plan = report.patch_target.map_or(Err("it does not apply".into()), |target| plan(&[target]));
                Input::Planned { attempt, item, plan: plan.map(Action::Patch) }
            }
            Effect::LookUp { attempt, call } => Input::Planned { attempt, item: call.id, plan: Err("no such".into()) },
            Effect::Checkpoint { attempt } => {
                let files = report.patch_target.map(|id| Checkpoint { root: "/project".into(), id: id.into() });
                Input::FilesBefore { attempt, files: files.ok_or_else(|| "it is too large".into()) }
            }
            Effect::Compact { attempt, compacting, .. } => match report.response {
                Response::Retried => failure(attempt, Vec::new(), Some(Duration::ZERO)),
                Response::Failed => failure(attempt, Vec::new(), None),
                _ => compacted(attempt, compacting),
            },
            Effect::Ask { item, .. } => Input::Answered { item, answer: report.answer.clone() },
            Effect::RunTool { item, .. } => Input::ToolDone { item, outcome: exited("output") },
            Effect::PlanPermissions { attempt, item, request } => {
                Input::Planned { attempt, item, plan: Ok(Action::Permissions(request)) }
            }
            Effect::Assess { attempt, item, .. } => {
                let allow = report.answer == Answer::Once;
                let answer = json!({"rationale": "", "risk": "low", "authorization": "low", "allow": allow});
                let assessment = Assessment::parse(&answer.to_string());
                Input::Assessed { attempt, item, assessment, usage: Some(USAGE), estimate: 0 }
            }
            Effect::StopWork | Effect::RememberPrefix { .. } => unreachable!("it never reports"),
        });
    }

    /// Lets all work succeed, and checks that the turn then ends and that nothing was lost.
    fn settle(mut self) {
        let (pieces, patch_target) = (vec![Piece::Message], Some("/project/a"));
        let success = Report { pieces, response: Response::Finished, patch_target, answer: Answer::Once };
        self.play(&Move::Continue);
        for rounds in 0.. {
            assert!(rounds < 100, "it goes on for ever");
            while !self.work.is_empty() {
                self.report(0, &success);
                self.collect_work();
            }
            match self.rig.state.due() {
                Some(_) => self.play(&Move::GoOn),
                // A message of the user's releases a queue that is held.
                None if !self.rig.state.agenda.queue.is_empty() => self.play(&Move::Prompt),
                None => break,
            }
        }
        assert_eq!(self.rig.state.agenda.active_goal(), None);
        assert_eq!(self.rig.state.turn, None, "the turn is stuck");

        let items = self.rig.items();
        let completed: HashSet<ItemId> = items.iter().map(|item| item.id).collect();
        assert_eq!(completed.len(), items.len(), "an item completes twice");
        assert!(self.rig.log.iter().filter_map(wire::started_item).all(|item| completed.contains(&item.id)));
        let shown = items.iter().filter(|item| matches!(item.body, ItemBody::UserMessage { .. }));
        assert_eq!(shown.count(), self.said.len() + self.queued.len());

        self.play(&Move::Prompt);
        let dialogue = self.rig.dialogue();
        let sent = |kind: &str| -> Vec<&str> {
            dialogue.iter().filter_map(|entry| entry.strip_prefix("user: ")).filter(|it| it.starts_with(kind)).collect()
        };
        assert_eq!(sent("message"), self.said);
        assert_eq!(sent("queued"), self.queued.iter().flat_map(|it| it.client_id.as_deref()).collect::<Vec<_>>());
    }
}

/// Gives `check` the thread after each move that logged something.
fn after_each_commit(moves: &[Move], check: impl Fn(Run)) {
    let mut run = Run { rig: Rig::new(usual()), work: Vec::new(), said: Vec::new(), queued: Vec::new() };
    run.rig.keeps_checkpoints = moves.len().is_multiple_of(2);
    for step in [&Move::Prompt].into_iter().chain(moves) {
        let before = run.rig.state.seq;
        run.play(step);
        if run.rig.state.seq > before {
            check(run.clone());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_crash_after_any_commit_loses_nothing_and_repeats_no_tool(moves in vec(moves(), 0..40)) {
        after_each_commit(&moves, |mut run| {
            run.work.clear();
            run.play(&Move::Crash);
            assert_eq!(run.work, [], "recovery alone starts nothing");
            run.settle();
        });
    }

    #[test]
    fn a_fork_after_any_commit_starts_nothing_and_extends_its_parents_request(moves in vec(moves(), 0..40)) {
        after_each_commit(&moves, |parent| {
            let mut rig = parent.rig.branch(parent.rig.state.seq, Opening::Forked);
            assert_eq!((&rig.effects[..], &rig.state.turn), (&[][..], &None));
            rig.request = parent.rig.request.clone();
            assert_eq!(rig.state.due(), None);
            let taken = parent.queued[..parent.queued.len() - parent.rig.state.agenda.queue.len()].to_vec();
            Run { rig, queued: taken, ..parent }.settle();
        });
    }
}
