//! Recording the files around a turn's changes.

use super::rig::*;

fn tracking(settings: Settings) -> Rig {
    let mut rig = Rig::prompted(settings);
    rig.keeps_checkpoints = true;
    rig
}

fn files(id: &str) -> Checkpoint {
    Checkpoint { root: "/project".into(), id: id.into() }
}

fn record(rig: &mut Rig, files: Recorded) {
    let [Effect::Checkpoint { attempt }] = rig.effects[..] else { panic!("{:?}", rig.effects) };
    rig.send(Input::FilesBefore { attempt, files });
}

#[test]
fn one_checkpoint_precedes_all_of_a_turns_tools_even_if_it_fails() {
    for recorded in [Ok(files("a")), Err("too large".into())] {
        let mut rig = tracking(usual());
        rig.respond([sh("a"), sh("b")]);
        assert_eq!(rig.stages(), [Stage::Cleared { confined: true }; 2]);
        record(&mut rig, recorded);
        assert_eq!(rig.stages(), [Stage::Running; 2]);
        rig.finish_tool(0);
        rig.finish_tool(0);
        rig.respond([sh("c")]);
        assert_eq!(rig.stages(), [Stage::Running]);
    }
}

#[test]
fn a_command_that_cannot_write_needs_none() {
    let mut rig = tracking(Settings { sandbox: Sandbox::ReadOnly { network: false }, ..usual() });
    rig.respond([sh("ls"), escalated("make")]);
    rig.answer(1, Answer::Once);
    assert_eq!(rig.stages(), [Stage::Running, Stage::Cleared { confined: false }]);
}

#[test]
fn a_crash_during_the_checkpoint_loses_no_call_and_each_continuation_has_its_own_span() {
    let mut rig = tracking(usual());
    rig.respond([sh("a")]);
    let stale = rig.turn().attempt;
    rig.crash();
    rig.send(Input::Continue);
    rig.assert_ignores(Input::FilesBefore { attempt: stale, files: Ok(files("stale")) });
    record(&mut rig, Ok(files("a")));
    rig.finish_tool(0);
    rig.send(Input::FilesAfter(Ok(files("b"))));
    rig.stop(StopReason::Park);

    rig.send(Input::Continue);
    rig.respond([sh("b")]);
    record(&mut rig, Ok(files("c")));
    assert_eq!(rig.turn().spans, [FileSpan { before: files("a"), after: files("b") }]);
    assert_eq!(rig.state.tracked_since(), Some(&files("c")));
    assert!(matches!(rig.outcomes()[..], [Outcome::Exited(_)]));
}
