//! Where the flags of `rookery exec` may stand, and those that are about the configuration.

use std::fs;

use crate::kit::*;

fn write_in_home(world: &World, name: &str, text: &str) {
    world.write(&format!("../home/{name}"), text);
}

fn config(world: &World) -> String {
    world.read("../home/config.toml").unwrap()
}

async fn model_of(world: &World, flags: &[&str]) -> Value {
    world.succeed(&[&["exec"], flags, &["hi"]].concat()).await;
    world.last_request()["model"].take()
}

#[tokio::test]
async fn flags_may_stand_before_exec_and_the_later_one_holds() {
    let world = World::new().await;
    for (arguments, model) in [
        ("-m early exec hi", "early"),
        ("-m early --json e -m late hi", "late"),
        ("-m exec exec exec", "exec"),
        ("-c model=x --model=again exec resume --last hi", "again"),
        ("exec -m review hi", "review"),
    ] {
        world.succeed(&arguments.split(' ').collect::<Vec<_>>()).await;
        assert_eq!(world.last_request()["model"], model);
    }
    assert_has(world.run(&["-s", "wrong", "exec", "hi"]).await.stderr, "possible values");
    assert_has(world.succeed(&["threads", "search", "exec", "--json"]).await, "exec");
    assert_eq!(world.succeed(&["exec", "--version"]).await, world.succeed(&["--version"]).await);
}

#[tokio::test]
async fn several_images_follow_one_flag_and_a_prompt_may_follow_them() {
    let world = World::new().await;
    for name in ["a.png", "b c.png", "plain"] {
        world.write(name, PNG);
    }
    for (arguments, images, prompt) in [
        (&["exec", "-i", "a.png", "b c.png", "plain", "look at a.png"][..], 3, "look at a.png"),
        (&["exec", "first", "--image", "a.png", "plain"], 2, "first"),
        (&["-i", "a.png", "plain", "exec", "resume", "--last", "again"], 2, "again"),
        (&["exec", "-i", "a.png", "--", "a.png"], 1, "a.png"),
    ] {
        world.succeed(arguments).await;
        let message = column(&world.user_messages(), "").pop().unwrap();
        assert_eq!((message.to_string().matches(PNG_URL).count(), &message[0]["text"]), (images, &json!(prompt)));
    }
    assert_has(world.fail(&["exec", "-i", "a.png", "mistyped.PNG", "look"]).await, "mistyped.PNG");
}

#[tokio::test]
async fn what_rookery_lacks_is_refused_with_the_reason() {
    let world = World::new().await;
    for (flag, reason) in [
        ("--cloud", "hosted service"),
        ("--env=x", "hosted service"),
        ("--cyber-access-program=standard", "cannot ask OpenAI"),
        ("--dangerously-bypass-hook-trust", "runs no hooks"),
    ] {
        assert_has(world.fail(&["exec", flag, "hi"]).await, reason);
    }
    assert!(world.hosts().is_empty());
}

#[tokio::test]
async fn trust_is_saved_for_the_checkout_and_counts_at_once() {
    let world = World::new().await;
    world.commit_project();
    world.configure("# mine\nmodel = 'own'\n");
    world.write(".codex/config.toml", "model = 'project'");
    world.write("below/file", "");
    assert_eq!(model_of(&world, &[]).await, "own");
    assert_eq!(model_of(&world, &["--trust", "--ephemeral", "-C", "below"]).await, "project");
    assert_eq!(model_of(&world, &[]).await, "project");
    let saved = config(&world);
    assert!(saved.starts_with("# mine\n") && !saved.contains("below"), "{saved}");
    assert_eq!(model_of(&world, &["--trust", "--ignore-user-config"]).await, "project");
    assert_has(world.fail(&["exec", "--trust", "-C", "absent", "hi"]).await, "absent");
    assert_eq!(config(&world), saved);
}

#[tokio::test]
async fn trust_takes_any_folder_name() {
    let world = World::new().await;
    for name in ["a.b=c d", "it's \"é\"\\"] {
        let folder = format!("../outside/{name}");
        world.write(&format!("{folder}/.git/HEAD"), "");
        world.write(&format!("{folder}/.codex/config.toml"), "model = 'project'");
        assert_eq!(model_of(&world, &["-C", &folder, "--trust", "--ignore-user-config"]).await, "project");
        assert_eq!(model_of(&world, &["-C", &folder]).await, "project");
    }
}

#[tokio::test]
async fn trust_leaves_an_untrusted_project_so() {
    let world = World::new().await;
    world.commit_project();
    world.write("below/.codex/config.toml", "model = 'project'");
    for marked in [world.work.clone(), world.work.join("below")] {
        let before = format!("[projects.{marked:?}]\ntrust_level = 'untrusted'\n");
        world.configure(&before);
        for flag in ["--json", "--ignore-user-config"] {
            assert_has(world.run(&["exec", "--trust", flag, "-C", "below", "hi"]).await.stderr, "marked untrusted");
            assert_ne!(world.last_request()["model"], "project");
            assert_eq!(config(&world), before);
        }
    }
}

#[tokio::test]
async fn a_strict_run_names_each_unknown_key_and_calls_no_model() {
    let world = World::new().await;
    world.commit_project();
    world.configure("modle = 'x'\n[profiles.p]\nnonsense = 1\n");
    world.write(".codex/config.toml", "of_project = 1");
    let refusal = world.fail(&["--strict-config", "exec", "--trust", "-c", "of_flag=1", "hi"]).await;
    for part in ["config.toml:1: `modle`", "did you mean `model`?", "profiles.p.nonsense", "of_project", "of_flag"] {
        assert_has(&refusal, part);
    }
    assert!(world.model.requests().is_empty());

    world.succeed(&["exec", "hi"]).await;
    world.succeed(&["exec", "--strict-config", "--ignore-user-config", "hi"]).await;
    world.configure("\u{feff}model = 'known'\r\nfile_opener = 'none'\r\n[tui]\r\nanimations = false\r\n");
    assert_eq!(model_of(&world, &["--strict-config"]).await, "known");
}

#[tokio::test]
async fn without_the_users_file_the_login_the_flags_and_the_requirements_hold() {
    let world = World::new().await;
    world.configure("model = 'own'");
    // Another client of the same host keeps the file.
    let mut app = world.app().await;
    assert_ne!(model_of(&world, &["--ignore-user-config"]).await, "own");
    let thread = app.thread().await;
    app.play(&thread, &[Step::say("hi")]).await;
    assert_eq!(world.last_request()["model"], "own");

    world.configure("[broken");
    write_in_home(&world, "auth.json", &json!({"OPENAI_API_KEY": API_KEY}).to_string());
    write_in_home(&world, "requirements.toml", "allowed_sandbox_modes = ['read-only']");
    let prompt = script(&[Step::sh("touch made")]);
    let mut command = world.command(&["exec", "--ignore-user-config", "-c", "model=flag", "--yolo", &prompt]);
    let ran = Ran::of(command.env_remove("OPENAI_API_KEY")).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_eq!((world.last_request()["model"].take(), world.read("made")), (json!("flag"), None));
    assert_has(format!("{:?}", world.model.requests().pop().unwrap()), API_KEY);
}

#[tokio::test]
async fn without_the_users_file_commands_still_see_no_key_that_it_names() {
    let world = World::new().await;
    world.configure(
        "model_providers.own = { env_key = 'FIRST', env_http_headers = { x-key = 'SECOND' } }\n\
         mcp_servers.own = { bearer_token_env_var = 'THIRD' }",
    );
    let prompt = script(&[Step::sh("echo \"<$FIRST$SECOND$THIRD$PLAIN>\"")]);
    let mut command = world.command(&["exec", "--ignore-user-config", &prompt]);
    let ran = Ran::of(command.envs([("FIRST", "a"), ("SECOND", "b"), ("THIRD", "c"), ("PLAIN", "d")])).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_has(&world.tool_results()[0], "<d>");
}

#[tokio::test]
async fn ignoring_the_rules_leaves_those_that_are_required() {
    let world = World::new().await;
    world.commit_project();
    let forbidding = |name| format!("prefix_rule(pattern = ['touch', '{name}'], decision = 'forbidden')");
    write_in_home(&world, "rules/own.rules", &(forbidding("own") + "\nprefix_rule(pattern = ['touch'])"));
    world.write(".codex/rules/project.rules", forbidding("project"));
    let required = "[[rules.prefix_rules]]\ndecision = 'forbidden'\njustification = 'By order'\n\
        pattern = [{token = 'touch'}, {any_of = ['other', 'required']}]";
    write_in_home(&world, "requirements.toml", required);
    let names = ["own", "project", "required"];
    let prompt = script(&names.map(|name| Step::sh(format!("touch {name}"))));
    for (flags, made) in [
        (&["--trust"][..], [false; 3]),
        (&["--ignore-rules"], [true, true, false]),
        (&["--ignore-rules", "--ignore-user-config", "--yolo"], [true, true, false]),
    ] {
        world.succeed(&[&["exec"], flags, &[&prompt]].concat()).await;
        assert_eq!(names.map(|name| fs::remove_file(world.work.join(name)).is_ok()), made, "{flags:?}");
        assert_has(&world.tool_results()[2], "By order");
    }
    for (right, wrong) in [("forbidden", "allow"), ("'other', 'required'", ""), ("prefix_rules", "prefix_rule")] {
        write_in_home(&world, "requirements.toml", &required.replace(right, wrong));
        assert_has(world.fail(&["exec", "--ignore-rules", "hi"]).await, "rules.prefix_rules");
    }
}
