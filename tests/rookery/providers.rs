//! The three APIs, presets, switching and discovery.

use tokio::{net::TcpListener, process::Command};

use crate::kit::*;

/// The presets of the three APIs, all at the scripted model.
fn with_keys(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.command(arguments);
    command.env("ANTHROPIC_BASE_URL", world.model.base_url()).env("ANTHROPIC_API_KEY", "anthropic-key");
    command.env("GEMINI_BASE_URL", world.model.base_url()).env("GEMINI_API_KEY", "gemini-key");
    command
}

fn without_openai(mut command: Command) -> Command {
    command.env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL");
    command
}

fn with_ollama(world: &World, arguments: &[&str]) -> Command {
    world.model.publish("/v1/models", json!({"data": [{"id": "idle:8b"}, {"id": "loaded:4b"}]}));
    world.model.publish("/api/ps", json!({"models": [{"name": "loaded:4b", "context_length": 32768}]}));
    let mut command = without_openai(world.command(arguments));
    command.env("OLLAMA_HOST", world.model.base_url().trim_start_matches("http://").trim_end_matches("/v1"));
    command
}

#[tokio::test]
async fn a_thread_moves_between_the_apis_and_its_history_stays_valid() {
    let world = World::new().await;
    world.configure("model_reasoning_effort = 'xhigh'\n");
    let mut app = App::start(&mut with_keys(&world, &["app-server"])).await;
    let thread = app.thread().await;
    for (turn, (provider, model, key)) in [
        ("openai", "gpt-5.5", API_KEY),
        ("anthropic", "claude-sonnet-5-6", "anthropic-key"),
        ("gemini", "gemini-flash-latest", "gemini-key"),
        ("anthropic", "claude-sonnet-5-6", "anthropic-key"),
        ("openai", "gpt-5.5", API_KEY),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("{turn}.txt");
        let calls = Step::say("Working.").and(add_file(&file)).and(Step::call("no.such tool", "{\"cut"));
        let steps = [calls.thinking(format!("thought of {provider}")), Step::sh(format!("cat {file}"))];
        let input = json!([{"type": "image", "url": PNG_URL}, text(&script(&steps))[0]]);
        let played = app.play_with(json!({"threadId": thread, "modelProvider": provider, "input": input})).await;
        assert_eq!(played.answer(), "done");
        assert_like(&played.items_of("commandExecution"), json!([{"aggregatedOutput": "text\n"}]));

        let request = world.model.requests().pop().unwrap();
        let sent_key = request.api_key.or(request.authorization).unwrap();
        assert_eq!((&request.body["model"], sent_key.trim_start_matches("Bearer ")), (&json!(model), key));
        assert_eq!(request.body.to_string().contains("xhigh"), provider == "openai");
    }
    let history = world.last_request()["input"].clone();
    let thoughts: Vec<_> = column(&history, "/summary/0/text").into_iter().filter(Value::is_string).collect();
    assert_eq!(thoughts, ["thought of openai"; 2]);
}

#[tokio::test]
async fn a_provider_named_alone_brings_its_own_model() {
    let world = World::new().await;
    world.commit_project();
    world.configure("model = 'gpt-6-sol'\nmodel_reasoning_effort = 'high'\n");
    let mut app = App::start(&mut with_keys(&world, &["app-server"])).await;
    let thread = app.thread_with(json!({"model": "gpt-6-luna"})).await;
    app.play(&thread, &[]).await;
    let claude = json!({"model": "claude-sonnet-5-6", "modelProvider": "anthropic", "reasoningEffort": null});
    let kept = app.ok("thread/resume", json!({"threadId": thread, "modelProvider": "openai"})).await;
    assert_like(&kept, json!({"model": "gpt-6-luna", "reasoningEffort": "high"}));

    let variant = json!({"label": "a", "input": text("hi"), "modelProvider": "gemini"});
    app.ok("comparison/start", json!({"threadId": thread, "variants": [variant]})).await;
    world.model.wait_for_requests(2).await;
    assert_eq!(world.last_request()["model"], "gemini-flash-latest");

    for method in ["thread/start", "thread/fork", "thread/resume"] {
        assert_like(&app.ok(method, json!({"threadId": thread, "modelProvider": "anthropic"})).await, claude.clone());
    }
    let by_map = app.ok("thread/start", json!({"config": {"model_provider": "anthropic"}})).await;
    assert_eq!(by_map["model"], claude["model"]);
}

#[tokio::test]
async fn another_vendors_model_named_alone_moves_the_thread_unless_it_is_on_a_gateway() {
    let world = World::new().await;
    let app = App::start(&mut without_openai(with_keys(&world, &["app-server"]))).await;
    let thread = app.thread().await;
    for (model, provider) in [("gemini-pro-latest", "gemini"), ("unheard-of", "anthropic"), ("gpt-5.5", "anthropic")] {
        assert_eq!(app.ok("thread/fork", json!({"threadId": thread, "model": model})).await["modelProvider"], provider);
    }
    assert_has(Ran::of(&mut without_openai(with_keys(&world, &["login", "status"]))).await.stdout, "ANTHROPIC_API_KEY");
    let app = App::start(&mut with_keys(&world, &["app-server"])).await;
    let fork = json!({"threadId": app.thread().await, "model": "claude-sonnet-5-6"});
    assert_eq!(app.ok("thread/fork", fork).await["modelProvider"], "openai");
}

#[tokio::test]
async fn a_key_in_the_environment_is_all_the_set_up() {
    let world = World::new().await;
    for (arguments, model) in
        [(&["exec", "hi"][..], "claude-sonnet-5-6"), (&["exec", "-m", "gemini-pro-latest", "hi"], "gemini-pro-latest")]
    {
        let ran = Ran::of(&mut without_openai(with_keys(&world, arguments))).await;
        assert_eq!(ran.stdout, "ok\n", "{}", ran.stderr);
        assert_eq!(world.last_request()["model"], model);
    }
}

#[tokio::test]
async fn with_no_key_a_running_local_server_is_found() {
    let world = World::new().await;
    let ran = Ran::of(&mut with_ollama(&world, &["exec", "hi"])).await;
    assert_eq!(ran.stdout, "ok\n", "{}", ran.stderr);
    let ran = Ran::of(with_ollama(&world, &["exec", "--oss", "hi"]).env("OPENAI_API_KEY", API_KEY)).await;
    assert_eq!(ran.stdout, "ok\n", "{}", ran.stderr);
    for request in world.model.requests() {
        assert_eq!((&request.body["model"], request.authorization), (&json!("loaded:4b"), None));
    }
    let mut app = App::start(&mut with_ollama(&world, &["app-server"])).await;
    let thread = app.thread().await;
    let usage = app.play(&thread, &[]).await.all("thread/tokenUsage/updated");
    assert_like(&usage, json!([{"tokenUsage": {"modelContextWindow": 32768}}]));
    assert_eq!(app.ok("account/read", json!({})).await["requiresOpenaiAuth"], false);

    let listed = Ran::of(&mut with_ollama(&world, &["models"])).await;
    let expected = "PROVIDER  MODEL      CONTEXT\nollama    loaded:4b  32768    default\nollama    idle:8b\n";
    assert_eq!((&*listed.stdout, &*listed.stderr), (expected, ""));
}

#[tokio::test]
async fn with_nothing_to_call_the_error_says_what_to_do() {
    let world = World::new().await;
    for (arguments, advice) in [
        (&["exec", "hi"][..], "OPENAI_API_KEY"),
        (&["exec", "--provider", "anthropic", "hi"], "ANTHROPIC_API_KEY"),
        (&["exec", "--oss", "hi"], "found no local server"),
        (&["models"], "found no model"),
    ] {
        let ran = Ran::of(&mut without_openai(world.command(arguments))).await;
        assert_eq!(ran.code, Some(1));
        assert_has(ran.stderr, advice);
    }
}

#[tokio::test]
async fn a_silent_provider_holds_up_no_turn_and_a_failing_one_says_why() {
    let world = World::new().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    world.configure(format!(
        "[model_providers.slow]\nbase_url = 'http://ada:secret@{}'\n",
        silent.local_addr().unwrap()
    ));
    let mut app = world.app().await;
    app.send(json!({"id": "list", "method": "modelProvider/list", "params": {"discover": true}})).await;
    let question = silent.accept().await.unwrap();
    let thread = app.thread().await;
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
    drop((question, silent));

    let listed = app.ok("modelProvider/list", json!({"discover": true})).await;
    let provider = |id: &str| listed["data"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
    assert_eq!(listed["defaultProviderId"], "openai");
    assert_like(provider("slow"), json!({"hasCredentials": true, "discovery": {"error": {"kind": "unreachable"}}}));
    assert_like(provider("anthropic"), json!({"hasCredentials": false, "discovery": null}));
    assert_has(&provider("anthropic")["problem"], "ANTHROPIC_API_KEY");
    assert!(!listed.to_string().contains("secret"));
}

#[tokio::test]
async fn a_model_that_a_local_server_lists_stays_local_though_there_is_a_key() {
    let world = World::new().await;
    world.configure("model = 'idle:8b'\n");
    let mut command = with_ollama(&world, &["app-server"]);
    command.env("ANTHROPIC_BASE_URL", world.model.base_url()).env("ANTHROPIC_API_KEY", "anthropic-key");
    let app = App::start(&mut command).await;
    for (named, model, provider) in
        [(None, "idle:8b", "ollama"), (Some("loaded:4b"), "loaded:4b", "ollama"), (Some("other"), "other", "anthropic")]
    {
        let started = app.ok("thread/start", json!({ "model": named })).await;
        assert_like(&started, json!({"model": model, "modelProvider": provider}));
    }
}
