//! Forks and reverts.

use super::rig::*;

#[test]
fn a_fork_closes_the_unfinished_turn_with_no_effect() {
    let mut parent = Rig::prompted(usual());
    parent.respond([sh("runs"), escalated("asks"), patch()]);
    parent.steer("queued");
    let mut fork = parent.branch(parent.state.seq, Opening::Forked);
    assert_eq!((fork.effects.len(), fork.endings()), (0, vec![TurnStatus::Interrupted]));
    assert_eq!(fork.outcomes(), [&Outcome::Unknown, &Outcome::NotRun, &Outcome::NotRun]);
    fork.assert_ignores(Input::ToolDone { item: parent.item(0), outcome: exited("") });
    fork.assert_ignores(Input::Continue);
    fork.prompt("instead");
    assert_eq!(fork.dialogue()[7..], ["user: queued", "interrupted", "user: instead"]);
}

#[test]
fn a_fork_shares_its_parents_prompt_cache() {
    let mut parent = Rig::prompted(usual());
    parent.respond([think(), say("one")]);
    let mut fork = parent.branch(parent.state.seq, Opening::Forked);
    parent.prompt("next");
    fork.prompt("next");
    assert_eq!((fork.request, fork.state.root), (parent.request, parent.state.root));
}

#[test]
fn a_revert_forgets_later_turns_and_never_reuses_a_seq() {
    let mut rig = Rig::prompted(usual());
    rig.respond([say("one")]);
    let kept = rig.state.seq;
    rig.prompt("forgotten");
    rig.respond([say("two")]);

    let mut reverted = rig.branch(kept, Opening::Reverted);
    assert_eq!((reverted.state.opened, reverted.state.usage), ((rig.state.seq.next(), Opening::Reverted), USAGE));
    assert_eq!(reverted.notifications().last().unwrap().method(), "thread/reverted");
    reverted.prompt("instead");
    assert_eq!(reverted.dialogue(), ["user: go", "agent: one", "user: instead"]);
}
