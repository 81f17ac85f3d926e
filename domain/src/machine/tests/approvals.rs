//! Policies, decisions and grants.

use rookery_protocol::ApprovalDecision;

use self::Fate::*;
use super::rig::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    RunsInside,
    RunsOutside,
    AsksInside,
    AsksOutside,
    AssessedInside,
    AssessedOutside,
    Refused,
}

/// What the last decision did with the one open call.
fn fate(rig: &Rig) -> Fate {
    match rig.effects[..] {
        [Effect::Assess { confined: true, .. }] => AssessedInside,
        [Effect::Assess { confined: false, .. }] => AssessedOutside,
        [.., Effect::RunTool { confined: true, .. }] => RunsInside,
        [.., Effect::RunTool { confined: false, .. }] => RunsOutside,
        [Effect::Ask { confined: true, .. }] => AsksInside,
        [Effect::Ask { confined: false, .. }] => AsksOutside,
        [Effect::CallModel { .. }] if matches!(rig.outcomes().last(), Some(Outcome::Declined(_))) => Refused,
        _ => panic!("{:?}", rig.effects),
    }
}

fn fate_of_command(rig: &Rig, command: Streamed) -> Fate {
    let mut rig = rig.clone();
    rig.respond([command]);
    fate(&rig)
}

fn fate_of_patch(rig: &Rig, paths: &[&str]) -> Fate {
    let mut rig = rig.clone();
    rig.respond([patch()]);
    rig.plan_patch(plan(paths));
    fate(&rig)
}

/// A thread whose user gave this answer to this command, which has since ended.
fn after(settings: Settings, command: Streamed, answer: Answer) -> Rig {
    let mut rig = Rig::prompted(settings);
    rig.respond([command]);
    rig.answer(0, answer);
    rig.finish_tool(0);
    rig
}

fn granular(sandbox_approval: bool) -> Approval {
    Approval::Granular(ApprovalKinds { sandbox_approval, ..<_>::default() })
}

#[test]
fn one_policy_decides_for_commands_and_patches() {
    let confining = [usual().sandbox, Sandbox::ReadOnly { network: false }];
    let open = [Sandbox::FullAccess, Sandbox::External { network: false }];
    for (sandboxes, approval, reviewer, staying, leaving) in [
        (&confining, Approval::OnRequest, Reviewer::User, RunsInside, AsksOutside),
        (&confining, Approval::Untrusted, Reviewer::User, AsksInside, AsksOutside),
        (&confining, Approval::Never, Reviewer::User, RunsInside, Refused),
        (&confining, granular(true), Reviewer::User, RunsInside, AsksOutside),
        (&confining, granular(false), Reviewer::User, RunsInside, Refused),
        (&confining, Approval::OnRequest, Reviewer::Automatic, RunsInside, AssessedOutside),
        (&confining, Approval::Untrusted, Reviewer::Automatic, AssessedInside, AssessedOutside),
        (&open, Approval::OnRequest, Reviewer::User, RunsOutside, RunsOutside),
        (&open, Approval::Never, Reviewer::Automatic, RunsOutside, RunsOutside),
        (&open, Approval::Untrusted, Reviewer::User, AsksOutside, AsksOutside),
    ] {
        for sandbox in sandboxes.clone() {
            let rig = Rig::prompted(Settings { sandbox, approval, reviewer, ..usual() });
            let commands = (fate_of_command(&rig, sh("make")), fate_of_command(&rig, escalated("ls")));
            let patches = (fate_of_patch(&rig, &["/project/a"]), fate_of_patch(&rig, &["/project/a", "/etc/b"]));
            assert_eq!([commands, patches], [(staying, leaving); 2], "{:?}", rig.settings());
        }
    }
}

#[test]
fn with_no_sandbox_on_the_machine_every_command_needs_approval() {
    for (approval, expected) in [(Approval::OnRequest, AsksOutside), (Approval::Never, Refused)] {
        let mut rig = Rig::prompted(Settings { approval, ..usual() });
        rig.can_sandbox = false;
        assert_eq!(fate_of_command(&rig, sh("ls")), expected);
    }
}

#[test]
fn each_decision_has_its_effect_now_and_the_next_time() {
    let network =
        |action| json!({"applyNetworkPolicyAmendment": {"network_policy_amendment": {"host": "h", "action": action}}});
    let prefix = |words: &[&str]| json!({"acceptWithExecpolicyAmendment": {"execpolicy_amendment": words}});
    for (decision, now, next_time) in [
        (json!("accept"), RunsOutside, AsksOutside),
        (json!("acceptForSession"), RunsOutside, RunsOutside),
        (prefix(&["git"]), RunsOutside, RunsOutside),
        (prefix(&[]), RunsOutside, AsksOutside),
        (network("allow"), RunsOutside, AsksOutside),
        (network("deny"), Refused, AsksOutside),
        (json!("decline"), Refused, AsksOutside),
    ] {
        let mut rig = Rig::prompted(usual());
        rig.respond([escalated("git push")]);
        rig.answer(0, serde_json::from_value::<ApprovalDecision>(decision.clone()).unwrap());
        assert_eq!(fate(&rig), now, "{decision}");
        if now == RunsOutside {
            rig.finish_tool(0);
        }
        assert_eq!(fate_of_command(&rig, escalated("git push")), next_time, "{decision}");
    }
}

#[test]
fn cancel_declines_and_interrupts() {
    let mut rig = Rig::prompted(usual());
    rig.respond([escalated("a"), escalated("b")]);
    rig.answer(0, ApprovalDecision::Cancel);
    assert!(matches!(rig.outcomes()[..], [Outcome::Declined(_), Outcome::NotRun]));
    assert_eq!((rig.endings(), &rig.effects[..]), (vec![TurnStatus::Interrupted], &[Effect::StopWork][..]));
    for item in &rig.items()[1..] {
        assert!(matches!(&item.body, ItemBody::CommandExecution(command) if command.status == ToolStatus::Declined));
    }
}

#[test]
fn a_question_holds_up_only_its_own_call_and_is_answered_once() {
    let mut rig = Rig::prompted(usual());
    rig.respond([escalated("a"), sh("b")]);
    assert_eq!(rig.stages(), [Stage::AwaitingApproval { confined: false }, Stage::Running]);
    rig.answer(0, Answer::Once);
    rig.assert_ignores(Input::Answered { item: rig.item(0), answer: Answer::NoAndStop });
}

#[test]
fn a_lasting_yes_covers_that_command_in_that_folder() {
    let rig = after(usual(), escalated("make"), Answer::Always);
    let elsewhere = json!({"cmd": "make", "workdir": "/other", "sandbox_permissions": "require_escalated"});
    assert_eq!(fate_of_command(&rig, call(EXEC_COMMAND, elsewhere)), AsksOutside);
    assert_eq!(fate_of_command(&rig, escalated("make install")), AsksOutside);
    assert_eq!(fate_of_command(&rig, sh("make")), RunsInside);
}

#[test]
fn nothing_rides_on_a_prefix() {
    let rig = after(usual(), escalated("git push"), Answer::Prefix(vec!["git".into(), "push".into()]));
    assert_eq!(fate_of_command(&rig, escalated("git push origin 'my branch'")), RunsOutside);
    let riders = ["; id", " && id", " | sh", "\nid", " $(id)", " `id`", " > file", " *", "y", " 'open"];
    for rider in riders {
        assert_eq!(fate_of_command(&rig, escalated(&format!("git push{rider}"))), AsksOutside, "{rider}");
    }
}

#[test]
fn only_a_prefix_that_covers_the_whole_command_and_is_not_open_ended_is_offered() {
    for (script, proposed, offered) in [
        ("cargo test -p a", "cargo test", Some("cargo test")),
        ("cd a && cargo test a; cargo test b", "cargo test", Some("cargo test")),
        ("git push origin", "git", Some("git push origin")),
        ("python3.12 -u run.py", "python3.12 -u", Some("python3.12 -u run.py")),
        ("sudo /bin/sh -c id", "sudo /bin/sh", Some("sudo /bin/sh -c id")),
        ("make all", "rm", Some("make all")),
        ("make; id", "make", None),
        ("make | tail", "make", None),
        ("bash", "bash", None),
    ] {
        let words: Vec<_> = proposed.split(' ').collect();
        let input = json!({"cmd": script, "sandbox_permissions": "require_escalated", "prefix_rule": words});
        let mut rig = Rig::prompted(usual());
        rig.respond([call(EXEC_COMMAND, input)]);
        let [Effect::Ask { action, .. }] = &rig.effects[..] else { panic!() };
        let Action::Command(command) = &**action else { panic!() };
        assert_eq!(policy::prefix_to_offer(command).map(|words| words.join(" ")).as_deref(), offered, "{script}");
    }
}

#[test]
fn a_folder_is_not_asked_for_while_planning_past_the_limit_or_where_that_is_switched_off() {
    let planning = Settings { mode: Mode { plans: true, ..Mode::default() }, ..usual() };
    for (settings, folder, expected) in [
        (usual(), "/data".to_owned(), AsksOutside),
        (usual(), "/data".repeat(500), Refused),
        (planning, "/data".into(), Refused),
        (Settings { approval: granular(true), ..usual() }, "/data".into(), Refused),
    ] {
        let mut rig = Rig::prompted(settings);
        rig.respond([call(REQUEST_PERMISSIONS, json!({"permissions": {"file_system": {"write": [folder]}}}))]);
        let [Effect::PlanPermissions { attempt, item, request }] = &rig.effects[..] else { panic!() };
        rig.send(Input::Planned { attempt: *attempt, item: *item, plan: Ok(Action::Permissions(request.clone())) });
        assert_eq!(fate(&rig), expected);
    }
}

#[test]
fn a_yes_inside_the_sandbox_is_no_yes_outside_it() {
    for answer in [Answer::Always, Answer::Prefix(vec!["make".into()])] {
        let rig = after(Settings { approval: Approval::Untrusted, ..usual() }, sh("make"), answer);
        assert_eq!(fate_of_command(&rig, sh("make")), RunsInside);
        assert_eq!(fate_of_command(&rig, escalated("make")), AsksOutside);
    }
}

#[test]
fn a_lasting_yes_to_a_patch_covers_its_files() {
    let mut rig = Rig::prompted(usual());
    rig.respond([patch()]);
    rig.plan_patch(plan(&["/etc/a", "/etc/b"]));
    rig.answer(0, Answer::Always);
    rig.finish_tool(0);
    assert_eq!(fate_of_patch(&rig, &["/etc/b"]), RunsOutside);
    assert_eq!(fate_of_patch(&rig, &["/etc/b", "/etc/c"]), AsksOutside);
}

#[test]
fn a_grant_outlives_its_turn_but_not_a_fork_or_the_policy_never() {
    let mut rig = after(usual(), escalated("make"), Answer::Always);
    rig.respond([]);
    let fork = rig.branch(rig.state.seq, Opening::Forked);
    for (mut rig, approval, expected) in [
        (rig.clone(), Approval::OnRequest, RunsOutside),
        (rig, Approval::Never, Refused),
        (fork, Approval::OnRequest, AsksOutside),
    ] {
        rig.send(prompt("again", Settings { approval, ..usual() }));
        assert_eq!(fate_of_command(&rig, escalated("make")), expected);
    }
}

#[test]
fn a_grant_ends_when_the_sandbox_or_the_policy_changes() {
    let mut granted = after(usual(), escalated("make"), Answer::Always);
    granted.respond([]);
    let read_only = Settings { sandbox: Sandbox::ReadOnly { network: false }, ..usual() };
    for settings in [read_only, Settings { approval: Approval::Untrusted, ..usual() }] {
        let mut rig = granted.clone();
        rig.send(prompt("again", settings));
        assert_eq!(fate_of_command(&rig, escalated("make")), AsksOutside);
    }
}
