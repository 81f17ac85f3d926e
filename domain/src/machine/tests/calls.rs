//! The order in which calls run, and calls that make no sense.

use super::rig::{
    Stage::{Queued, Running},
    *,
};

#[test]
fn no_call_starts_before_its_response_has_finished() {
    let mut rig = Rig::prompted(usual());
    rig.stream([sh("ls")]);
    assert_eq!(rig.effects, []);
    rig.respond([]);
    assert_eq!(rig.stages(), [Running]);
}

#[test]
fn commands_run_side_by_side_up_to_a_limit() {
    let mut rig = Rig::prompted(usual());
    rig.respond((0..10).map(|_| sh("ls")));
    assert_eq!(rig.stages(), [[Running; 8].as_slice(), &[Queued; 2]].concat());
    rig.finish_tool(3);
    assert_eq!(rig.stages(), [[Running; 8].as_slice(), &[Queued]].concat());
    for _ in 0..9 {
        assert!(!rig.calls_model());
        rig.finish_tool(0);
    }
    assert_eq!(rig.results().len(), 10);
}

#[test]
fn a_patch_runs_alone_and_in_its_place() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("before"), patch(), sh("after")]);
    assert_eq!((rig.stages(), rig.effects.len()), (vec![Running, Queued, Queued], 1));
    rig.finish_tool(0);
    rig.plan_patch(plan(&["/project/a"]));
    assert_eq!(rig.stages(), [Running, Queued]);
    rig.send(Input::ToolDone { item: rig.item(0), outcome: Outcome::Patched });
    assert_eq!(rig.stages(), [Running]);
}

#[test]
fn a_patch_that_was_wrapped_in_json_is_unwrapped() {
    let mut rig = Rig::prompted(usual());
    rig.respond([call(APPLY_PATCH, json!({"input": "the\npatch"}))]);
    assert!(
        matches!(&rig.effects[..], [Effect::PlanPatch { edit: Edit::Patch(patch), .. }] if &**patch == "the\npatch")
    );
}

#[test]
fn nonsense_is_explained_to_the_model_and_not_shown_to_the_client() {
    let mut rig = Rig::prompted(usual());
    rig.respond([call("browse", "{}"), call(EXEC_COMMAND, "{\"cmd\":"), sh(" "), patch()]);
    rig.plan_patch(Err("the patch has no end".into()));
    let causes = ["no tool `browse`", "are not valid", "not empty", "has no end"];
    assert_eq!(rig.results().len(), causes.len());
    for (result, cause) in rig.results().into_iter().zip(causes) {
        assert!(result.contains(cause), "{result}");
    }
    assert_eq!(rig.items().len(), 1);
}

#[test]
fn only_a_running_tool_can_report_and_only_once() {
    let mut rig = Rig::prompted(usual());
    rig.respond([sh("runs"), escalated("asks")]);
    let (runs, asks) = (rig.item(0), rig.item(1));
    rig.assert_ignores(Input::Answered { item: runs, answer: Answer::Once });
    rig.assert_ignores(Input::ToolDone { item: asks, outcome: exited("") });
    rig.finish_tool(0);
    rig.assert_ignores(Input::ToolDone { item: runs, outcome: exited("") });
}

#[test]
fn the_model_gets_the_head_and_tail_of_long_output_and_the_client_all() {
    let output = format!("head{}tail", "é".repeat(5000));
    let mut rig = Rig::prompted(usual());
    rig.respond([call(EXEC_COMMAND, json!({"cmd": "cat", "max_output_tokens": 101, "workdir": "./sub"}))]);
    rig.send(Input::ToolDone { item: rig.item(0), outcome: exited(&output) });
    let told = rig.results()[0];
    assert!(told.len() < 600 && told.contains("head") && told.ends_with("tail"), "{told}");
    let ItemBody::CommandExecution(shown) = &rig.items()[1].body else { panic!("the command is the second item") };
    assert_eq!((shown.aggregated_output.as_deref(), shown.cwd.to_str()), (Some(&*output), Some("/project/sub")));
}
