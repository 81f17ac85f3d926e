//! The ways in which a goal comes to a stop.

use super::rig::*;

fn pursuing(token_budget: Option<u64>) -> Rig {
    let mut rig = Rig::new(usual());
    rig.set_goal(GoalChange { objective: Some("win".into()), status: None, token_budget: Some(token_budget) });
    rig.go_on();
    rig
}

fn goal(rig: &Rig) -> &Goal {
    rig.state.agenda.goal.as_ref().unwrap()
}

/// Plays each turn alike, and returns how many there were.
fn turns(rig: &mut Rig, play: impl Fn(&mut Rig)) -> usize {
    while rig.state.turn.is_some() {
        play(rig);
        rig.respond([say("so far")]);
        rig.go_on();
    }
    rig.endings().len()
}

#[test]
fn no_goal_goes_on_for_ever() {
    for idle in [None, Some(GET_GOAL), Some("nonsense")] {
        let mut rig = pursuing(None);
        assert_eq!(turns(&mut rig, |rig| idle.into_iter().for_each(|name| rig.respond([call(name, "{}")]))), 3);
        assert_eq!(goal(&rig).status, GoalStatus::Blocked);
    }
    let mut rig = pursuing(None);
    let work = |rig: &mut Rig| {
        rig.respond([sh("make")]);
        rig.finish_tool(0);
    };
    assert_eq!((turns(&mut rig, work), goal(&rig).status), (100, GoalStatus::BudgetLimited));
}

#[test]
fn a_spent_budget_stops_the_turn_before_its_next_call() {
    let mut rig = pursuing(Some(100));
    rig.respond([call(GET_GOAL, "{}")]);
    rig.respond([call(GET_GOAL, "{}")]);
    assert_eq!((rig.endings(), goal(&rig).tokens), (vec![TurnStatus::Failed], 140));
    rig.set_goal(GoalChange { status: Some(GoalStatus::Active), ..<_>::default() });
    assert_eq!((goal(&rig).status, rig.state.due()), (GoalStatus::BudgetLimited, None));
    rig.prompt("the user's own turn is not limited");
    assert!(rig.calls_model());
}

#[test]
fn a_verdict_on_an_objective_that_has_changed_does_not_count() {
    let mut rig = pursuing(None);
    rig.set_goal(GoalChange { objective: Some("win twice".into()), ..<_>::default() });
    let verdict = || call(UPDATE_GOAL, json!({"status": "complete"}));
    rig.respond([verdict()]);
    assert!(rig.results()[0].ends_with("win twice") && goal(&rig).status == GoalStatus::Active);
    rig.respond([verdict()]);
    assert_eq!(goal(&rig).status, GoalStatus::Complete);
}

#[test]
fn time_counts_only_while_a_turn_runs_and_old_work_is_held() {
    let mut rig = pursuing(None);
    rig.stop(StopReason::Park);
    rig.now += CONTINUE_WITHIN_MS / 2;
    rig.send(Input::Continue);
    rig.respond([say("one")]);
    assert_eq!((goal(&rig).ms, rig.state.due()), (2, Some(Due::Goal)));
    rig.now += CONTINUE_WITHIN_MS;
    rig.send(Input::Agenda(AgendaInput::Expire));
    assert_eq!((goal(&rig).status, rig.state.due()), (GoalStatus::Paused, None));
}
