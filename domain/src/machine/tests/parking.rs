//! Turns that outlive their client or their host.

use super::rig::*;

#[test]
fn an_unfinished_model_call_is_sent_again_under_the_same_turn() {
    let mut rig = Rig::prompted(usual());
    let (turn, request) = (rig.turn().id, rig.request.clone());
    rig.stream([say("whole"), sh("never")]);
    rig.send(Input::Stop { reason: StopReason::Park, partial: vec![say("cut o")] });
    assert_eq!(rig.effects, [Effect::StopWork]);
    assert!(!rig.state.is_busy());

    rig.send(Input::Continue);
    assert!(rig.calls_model());
    assert_eq!((rig.turn().id, &rig.request), (turn, &request));
    assert_eq!(rig.notifications().last().unwrap().method(), "turn/started");
    rig.assert_ignores(Input::Continue);
    rig.respond([]);
    assert_eq!((rig.endings(), rig.outcomes()), (vec![TurnStatus::Completed], vec![]));
}

#[test]
fn parking_waits_for_running_tools_and_keeps_their_results() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("slow"), patch()]);
    rig.stop(StopReason::Park);
    assert!(rig.state.is_busy());
    rig.finish_tool(0);
    assert_eq!((rig.state.phase(), rig.effects.len()), (Some(Phase::Parked { since: rig.now }), 0));
    rig.send(Input::Continue);
    rig.plan_patch(plan(&["/project/a"]));
    assert_eq!((rig.outcomes(), rig.stages()), (vec![&exited("output")], vec![Stage::Running]));
}

#[test]
fn after_a_crash_a_started_tool_is_unknown_and_a_question_is_asked_again() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("finished"), sh("cut off"), escalated("asks")]);
    rig.finish_tool(0);
    let asked = rig.item(1);
    rig.crash();
    assert_eq!(rig.effects, []);
    rig.assert_ignores(Input::Answered { item: asked, answer: Answer::Once });
    rig.assert_ignores(Input::Recover { since: rig.now, partial: Vec::new() });

    rig.send(Input::Continue);
    assert!(matches!(rig.effects[..], [Effect::Ask { item, .. }] if item == asked));
    rig.answer(0, Answer::No);
    assert!(rig.results()[0].contains("output") && rig.results()[1].contains("unknown"), "{:?}", rig.results());
}

#[test]
fn what_has_not_run_is_judged_again_by_the_settings_of_now() {
    let mut rig = Rig::prompted(usual());
    rig.respond([escalated("asks")]);
    rig.crash();
    rig.send(prompt("go on", Settings { approval: Approval::Never, ..usual() }));
    assert!(matches!(rig.outcomes()[..], [Outcome::Declined(_)]));
    assert_eq!(rig.dialogue(), ["user: go", "call", "result", "note", "user: go on"]);
}

#[test]
fn a_plan_from_before_the_parking_is_dropped() {
    let mut rig = Rig::prompted(usual());
    rig.respond([patch()]);
    let stale = Input::Planned {
        attempt: rig.turn().attempt,
        item: rig.item(0),
        plan: plan(&["/project/a"]).map(Action::Patch),
    };
    rig.stop(StopReason::Park);
    rig.assert_ignores(stale.clone());
    rig.send(Input::Continue);
    rig.assert_ignores(stale);
}

#[test]
fn a_turn_that_was_parked_too_long_is_interrupted() {
    for (parked_for, endings) in [(CONTINUE_WITHIN_MS - 1, vec![]), (CONTINUE_WITHIN_MS, vec![TurnStatus::Interrupted])]
    {
        let mut rig = Rig::prompted(usual());
        let since = rig.now;
        // The time counts from the crash, not from its discovery.
        rig.now += parked_for - 2;
        rig.send(Input::Recover { since, partial: Vec::new() });
        rig.send(Input::Continue);
        assert_eq!((rig.calls_model(), rig.endings()), (endings.is_empty(), endings));
    }
}

#[test]
fn a_prompt_after_the_expiry_starts_a_new_turn() {
    let mut rig = Rig::prompted(usual());
    let old = rig.turn().id;
    rig.respond([escalated("asks")]);
    rig.steer("kept");
    rig.crash();
    rig.now += CONTINUE_WITHIN_MS;
    rig.prompt("new");
    assert_ne!(rig.turn().id, old);
    assert_eq!(rig.dialogue(), ["user: go", "call", "result", "user: kept", "interrupted", "user: new"]);
}

#[test]
fn an_interrupt_wins_over_parking_and_over_a_crash() {
    let orders: [fn(&mut Rig); 3] = [
        |rig| {
            rig.stop(StopReason::Park);
            rig.stop(StopReason::Interrupt);
            rig.finish_tool(0);
        },
        |rig| {
            rig.crash();
            rig.stop(StopReason::Interrupt);
        },
        |rig| {
            rig.stop(StopReason::Interrupt);
            rig.crash();
        },
    ];
    for order in orders {
        let mut rig = Rig::prompted(usual());
        rig.respond([sh("slow")]);
        order(&mut rig);
        assert_eq!(rig.endings(), [TurnStatus::Interrupted]);
        rig.assert_ignores(Input::Continue);
    }
}
