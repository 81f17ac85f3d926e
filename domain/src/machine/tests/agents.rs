//! A parent's view of its sub-agents.

use super::rig::*;

fn order(rig: &Rig) -> Order {
    let [Effect::RunTool { action, .. }] = &rig.effects[..] else { panic!("{:?}", rig.effects) };
    let Action::Delegation(delegation) = &**action else { panic!("{action:?}") };
    delegation.order.clone()
}

fn report(rig: &mut Rig, agent: ThreadId, status: AgentStatus, through: Option<TurnId>) {
    let outcome = Outcome::Delegated(vec![AgentReport { agent, status, message: None, through }]);
    rig.send(Input::ToolDone { item: rig.item(0), outcome });
}

fn spawn(rig: &mut Rig) -> ThreadId {
    rig.respond([call(SPAWN_AGENT, json!({"message": "task"}))]);
    let agent = order(rig).agents()[0];
    report(rig, agent, AgentStatus::Running, None);
    agent
}

#[test]
fn a_call_that_a_crash_or_parking_cuts_off_is_made_again_for_the_same_agent() {
    let mut rig = Rig::prompted(usual());
    spawn(&mut rig);
    rig.respond([call(SPAWN_AGENT, json!({"message": "the last that fits"}))]);
    let first = order(&rig);
    rig.crash();
    rig.send(Input::Continue);
    assert_eq!(order(&rig), first);
    rig.stop(StopReason::Park);
    rig.send(Input::Continue);
    assert_eq!((order(&rig), rig.state.agents.len()), (first, 2));
}

#[test]
fn open_agents_are_bounded_and_only_they_can_be_named() {
    let mut rig = Rig::prompted(usual());
    let [first, second] = [(); 2].map(|()| spawn(&mut rig));
    rig.respond([call(SPAWN_AGENT, json!({"message": "one too many"}))]);
    assert!(rig.results()[2].contains("the limit"));
    rig.respond([call(CLOSE_AGENT, json!({"id": first}))]);
    report(&mut rig, first, AgentStatus::Closed, None);
    rig.respond([call(SEND_INPUT, json!({"id": first, "message": "hello"})), call(MERGE_AGENT, json!({"id": second}))]);
    assert!(rig.results()[4].contains(&format!("The open ones are: [{second}]")));
    assert!(rig.results()[5].contains("nothing to merge"));
    spawn(&mut rig);
    assert_eq!(rig.branch(rig.state.seq, Opening::Forked).state.agents, []);
}

#[test]
fn a_wait_knows_what_was_reported_and_an_interrupt_puts_agents_to_rest() {
    let mut rig = Rig::prompted(usual());
    let (agent, turn) = (spawn(&mut rig), Some(TurnId::from_bytes([7; 16])));
    rig.respond([call(WAIT_AGENT, "{}"), call(WAIT_AGENT, "{}")]);
    report(&mut rig, agent, AgentStatus::Completed, turn);
    let Order::Wait { agents, .. } = order(&rig) else { panic!() };
    assert_eq!((agents[0].reported, agents[0].active), (turn, true));
    rig.stop(StopReason::Interrupt);
    assert_eq!((rig.endings(), rig.state.agents[0].active), (vec![TurnStatus::Interrupted], false));
}
