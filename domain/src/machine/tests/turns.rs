//! Turns, steering, interrupts and retries.

use rookery_protocol::Notification;

use super::rig::*;

#[test]
fn a_turn_ends_with_its_last_message_and_usage_adds_up() {
    let mut rig = Rig::prompted(usual());
    assert!(matches!(rig.request[..], [Entry::Instructions(_), Entry::Tools(_), Entry::Note(_), Entry::User(_)]));
    rig.respond([think(), say("looking"), sh("ls")]);
    rig.finish_tool(0);
    assert_eq!(rig.dialogue(), ["user: go", "reasoning", "agent: looking", "call", "result"]);
    rig.respond([say("found it")]);

    assert_eq!((&rig.state.turn, rig.state.usage), (&None, USAGE + USAGE));
    let Some(Notification::TurnCompleted(ended)) = rig.notifications().pop() else { panic!("the turn ends last") };
    assert_eq!(ended.turn.status, TurnStatus::Completed);
    assert_eq!(ended.turn.items, [rig.items().pop().unwrap()]);
}

#[test]
fn blank_messages_and_reasoning_that_leads_nowhere_are_kept_from_the_model() {
    let mut rig = Rig::prompted(usual());
    rig.respond([think(), say(" \n")]);
    rig.prompt(" ");
    rig.respond([]);
    rig.prompt("again");
    assert_eq!(rig.dialogue(), ["user: go", "user: again"]);
}

#[test]
fn steering_waits_for_the_end_of_the_step() {
    let mut rig = Rig::prompted(usual());
    rig.steer("first");
    rig.respond([sh("ls")]);
    rig.prompt("second");
    assert_eq!((rig.effects.len(), rig.items().len()), (0, 1));
    rig.finish_tool(0);
    assert_eq!(rig.dialogue(), ["user: go", "call", "result", "user: first", "user: second"]);
    assert_eq!(rig.endings(), []);
}

#[test]
fn steering_during_the_final_answer_gets_an_answer_too() {
    let mut rig = Rig::prompted(usual());
    rig.steer("also this");
    rig.respond([say("done")]);
    assert_eq!(rig.dialogue(), ["user: go", "agent: done", "user: also this"]);
    rig.respond([say("that too")]);
    assert_eq!(rig.endings(), [TurnStatus::Completed]);
}

#[test]
fn steering_needs_the_running_turn_and_room_in_its_queue() {
    let steer =
        |expected: &str| Input::Steer { expected: expected.into(), message: message("more"), guidance: <_>::default() };
    let mut rig = Rig::new(usual());
    assert_eq!(rig.try_send(steer("x")), Err(Refusal::NoActiveTurn("steer")));
    rig.prompt("go");
    let turn = rig.turn().id.to_string();
    assert_eq!(
        rig.try_send(steer("x")).unwrap_err().to_string(),
        format!("expected active turn id x but found {turn}")
    );
    let refusal = (0..1000).find_map(|_| rig.try_send(steer(&turn)).err());
    assert_eq!(refusal, Some(Refusal::TooMuchInput(rig.turn().queued_input.len())));
}

#[test]
fn an_interrupt_keeps_the_text_that_the_user_read_and_drops_unfinished_calls() {
    let mut rig = Rig::prompted(usual());
    rig.stream([think(), sh("never")]);
    rig.steer("wait");
    rig.send(Input::Stop { reason: StopReason::Interrupt, partial: vec![say("half a sen")] });
    assert_eq!((&rig.effects[..], &rig.endings()[..]), (&[Effect::StopWork][..], &[TurnStatus::Interrupted][..]));
    rig.assert_ignores(Input::Stop { reason: StopReason::Interrupt, partial: Vec::new() });
    rig.prompt("next");
    assert_eq!(rig.dialogue(), ["user: go", "agent: half a sen", "user: wait", "interrupted", "user: next"]);
}

#[test]
fn an_interrupt_waits_for_running_tools_and_starts_no_other() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("slow"), escalated("asks"), patch()]);
    rig.stop(StopReason::Interrupt);
    assert_eq!(rig.state.phase(), Some(Phase::Stopping(StopReason::Interrupt)));
    rig.assert_ignores(Input::Answered { item: rig.item(1), answer: Answer::Once });
    rig.assert_ignores(Input::Stop { reason: StopReason::Park, partial: Vec::new() });
    rig.finish_tool(0);
    assert_eq!(rig.outcomes(), [&exited("output"), &Outcome::NotRun, &Outcome::NotRun]);
    assert_eq!((rig.effects.len(), rig.endings()), (0, vec![TurnStatus::Interrupted]));
}

#[test]
fn a_retry_shows_the_cut_text_to_the_client_and_not_to_the_model() {
    let mut rig = Rig::prompted(usual());
    let (first, wait) = (rig.turn().attempt, Duration::from_secs(3));
    rig.stream([sh("from the failed response")]);
    rig.send(failure(first, vec![say("cut o")], Some(wait)));
    assert_eq!(rig.effects, [Effect::CallModel { attempt: rig.turn().attempt, after: wait }]);
    assert_eq!((rig.dialogue(), rig.turn().failures), (vec!["user: go".to_owned()], 1));
    assert!(matches!(&rig.items()[1].body, ItemBody::AgentMessage(message) if &*message.text == "cut o"));
    assert!(matches!(rig.notifications().last(), Some(Notification::Error(error)) if error.will_retry));

    rig.respond([sh("ls")]);
    assert_eq!((rig.stages(), rig.turn().failures), (vec![Stage::Running], 0));
}

#[test]
fn a_final_failure_ends_the_turn_and_the_thread_goes_on() {
    let mut rig = Rig::prompted(usual());
    rig.send(failure(rig.turn().attempt, vec![say("cut o"), sh("never")], None));
    assert_eq!(wire::turn(rig.log.last().unwrap()).unwrap().error.unwrap().message, "cut");
    assert_eq!(rig.endings(), [TurnStatus::Failed]);
    rig.prompt("again");
    assert_eq!(rig.dialogue(), ["user: go", "agent: cut o", "user: again"]);
}

#[test]
fn results_of_a_superseded_attempt_are_dropped() {
    let supersede: [fn(&mut Rig); 4] = [
        |rig| rig.send(failure(rig.turn().attempt, Vec::new(), Some(Duration::ZERO))),
        |rig| rig.respond([patch()]),
        |rig| {
            rig.stop(StopReason::Interrupt);
            rig.prompt("next");
        },
        |rig| {
            rig.stop(StopReason::Park);
            rig.send(Input::Continue);
        },
    ];
    for supersede in supersede {
        let mut rig = Rig::prompted(usual());
        let stale = rig.turn().attempt;
        supersede(&mut rig);
        rig.assert_ignores(response(stale, [say("late")]));
        rig.assert_ignores(failure(stale, Vec::new(), None));
    }
}

#[test]
fn the_model_hears_of_new_surroundings_once_and_never_between_a_call_and_its_result() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("a"), sh("b")]);
    let prompts = Prompts { briefing: Some("Be brief.".into()), ..<_>::default() };
    rig.send(Input::Configure { settings: Settings { approval: Approval::Never, ..usual() }, prompts });
    rig.finish_tool(1);
    rig.finish_tool(0);
    rig.respond([]);
    rig.send(prompt("next", Settings { model: "other".into(), ..rig.settings() }));
    assert_eq!(rig.dialogue(), ["user: go", "call", "call", "result", "result", "note", "note", "user: next"]);
}

#[test]
fn the_provider_changes_only_between_turns() {
    let other = Settings { provider: "other".into(), ..usual() };
    let mut rig = Rig::prompted(usual());
    assert_eq!(rig.try_send(prompt("more", other.clone())), Err(Refusal::InUse("provider")));
    rig.respond([]);
    rig.send(prompt("more", other.clone()));
    assert_eq!(rig.settings(), other);
    rig.assert_ignores(Input::Configure { settings: other, prompts: Prompts::default() });
}

#[test]
fn an_archived_thread_takes_no_turn() {
    let mut rig = Rig::new(usual());
    rig.send(Input::Archive { archived: true });
    rig.assert_ignores(Input::Archive { archived: true });
    assert_eq!(rig.try_send(prompt("go", usual())), Err(Refusal::Archived));
    rig.send(Input::Archive { archived: false });
    rig.prompt("go");
    assert!(rig.calls_model());
}

#[test]
fn between_turns_the_snapshot_is_the_whole_state() {
    let mut rig = Rig::prompted(usual());
    rig.respond([escalated("make")]);
    rig.answer(0, Answer::Always);
    rig.finish_tool(0);
    rig.respond([]);
    assert_eq!(serde_json::from_value::<ThreadState>(json!(rig.state)).unwrap(), rig.state);
}
