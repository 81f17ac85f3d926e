//! Finding, offering and using skills.

use std::{fs, os::unix::fs::symlink};

use crate::kit::*;

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Does {name}.\n---\nBody of {name}.\n")
}

/// Returns the skill's path.
fn add(world: &World, root: &str, name: &str) -> std::path::PathBuf {
    world.write(&format!("{root}/{name}/SKILL.md"), skill(name));
    world.work.join(root).join(name).join("SKILL.md").canonicalize().unwrap()
}

async fn project() -> World {
    let world = World::new().await;
    world.commit_project();
    world
}

async fn list(app: &App) -> Value {
    app.ok("skills/list", json!({})).await["data"][0].take()
}

#[tokio::test]
async fn they_are_found_in_the_usual_folders_nearest_first() {
    let world = project().await;
    let roots = ["sub/.agents/skills", ".agents/skills/group", ".codex/skills", "../home/skills", "../.agents/skills"];
    let paths: Vec<_> = roots.iter().enumerate().map(|(at, root)| add(&world, root, &format!("s{at}"))).collect();
    add(&world, "other/.agents/skills", "stray");
    add(&world, "../home/skills/.system", "hidden");
    let extras = "interface:\n  display_name: Zero\n  icon_small: ./i.png\n  icon_large: ../../i.png\n\
                  dependencies:\n  tools:\n    - {type: mcp, value: docs}\n";
    world.write("sub/.agents/skills/s0/agents/openai.yaml", extras);
    let app = world.app().await;
    let listed = app.ok("skills/list", json!({"cwds": ["sub", "missing"]})).await["data"].take();
    assert_eq!(json!(column(&listed[0]["skills"], "/path")), json!(paths));
    assert_eq!(column(&listed[0]["skills"], "/scope"), ["repo", "repo", "repo", "user", "user"]);
    let interface = json!({"displayName": "Zero", "iconSmall": paths[0].with_file_name("i.png"), "iconLarge": null});
    let first =
        json!({"name": "s0", "enabled": true, "interface": interface, "dependencies": {"tools": [{"value": "docs"}]}});
    assert_like(&listed[0]["skills"][0], first);
    assert_like(&listed[1], json!({"cwd": world.work.join("missing"), "errors": []}));
}

#[tokio::test]
async fn a_bad_one_is_reported_and_hides_no_other() {
    let world = project().await;
    let root = world.work.join(".agents/skills");
    world.write(".agents/skills/a/SKILL.md", "No front matter.");
    world.write(
        ".agents/skills/b/SKILL.md",
        "\u{feff}---\r\nname: b\r\ndescription: Use when: asked\r\n---\r\nBody.\r\n",
    );
    for name in ["c", "d"] {
        fs::create_dir(root.join(name)).unwrap();
    }
    make_fifo(&root.join("c/SKILL.md"));
    symlink(world.home.join("config.toml"), root.join("d/SKILL.md")).unwrap();
    symlink(add(&world, "../outside", "e").parent().unwrap(), root.join("e")).unwrap();
    symlink(&root, root.join("circle")).unwrap();
    let mut app = world.app().await;
    let listed = list(&app).await;
    assert_eq!(column(&listed["skills"], "/description"), ["Use when: asked", "Does e."]);
    assert_eq!(
        json!(column(&listed["errors"], "/path")),
        json!(["a", "c", "d"].map(|it| root.join(it).join("SKILL.md")))
    );
    let thread = app.thread().await;
    app.play_with(json!({"threadId": thread, "input": text("$e")})).await.answer();
    assert_has(world.sent_text(), "Body of e.");
    assert_has(app.all("warning"), "must start with front matter");
}

#[tokio::test]
async fn the_model_gets_descriptions_and_a_body_only_on_use() {
    let world = project().await;
    let [tidy, _, _] = ["tidy", "lint", "ship"].map(|name| add(&world, ".agents/skills", name));
    world.write(".agents/skills/ship/agents/openai.yaml", "policy: {allow_implicit_invocation: false}");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = |input: Value| json!({"threadId": thread, "input": input});
    app.play_with(turn(text("tidy costs $5, says $HOME and $lint-all"))).await;
    let counts = |parts: [&str; 3]| parts.map(|part| world.sent_text().matches(part).count());
    assert_eq!(counts(["Does tidy.", "Does ship.", "Body of"]), [1, 0, 0]);

    let input =
        json!([{"type": "text", "text": "$tidy, then $ship."}, {"type": "skill", "name": "tidy", "path": tidy}]);
    let played = app.play_with(turn(input.clone())).await;
    assert_like(&played.items_of("userMessage")[0]["content"], input);
    assert_eq!(counts(["Body of tidy.", "Body of ship.", "Body of lint."]), [1, 1, 0]);

    fs::remove_file(&tidy).unwrap();
    world.kill_host();
    let mut app = world.app().await;
    app.play_with(turn(json!([{"type": "skill", "name": "tidy", "path": tidy}]))).await.answer();
    assert_eq!(counts(["Body of tidy.", "Does tidy.", "Does lint."]), [1, 1, 2]);
    assert_has(app.all("warning"), "is not a known skill");
}

#[tokio::test]
async fn a_switch_is_saved_and_one_by_path_comes_first() {
    let world = project().await;
    world.configure("# mine\n");
    let [one, _] = ["one", "two"].map(|name| add(&world, ".agents/skills", name));
    let mut app = world.app().await;
    for (switch, enabled) in [
        (json!({"name": "one", "enabled": false}), [false, true]),
        (json!({"path": one, "enabled": true}), [true, true]),
        (json!({"path": one, "enabled": false}), [false, true]),
    ] {
        assert_eq!(app.ok("skills/config/write", switch.clone()).await["effectiveEnabled"], switch["enabled"]);
        assert_eq!(column(&list(&app).await["skills"], "/enabled"), enabled);
    }
    let saved = fs::read_to_string(world.home.join("config.toml")).unwrap();
    assert!(saved.starts_with("# mine\n") && saved.matches("[[skills.config]]").count() == 2, "{saved}");
    assert_has(app.refused("skills/config/write", json!({"enabled": true})).await, "`name` or `path`");

    let thread = app.thread().await;
    app.play_with(json!({"threadId": thread, "input": text("$one")})).await;
    assert_lacks(world.sent_text(), " one.");
}

#[tokio::test]
async fn extra_roots_are_one_connections_and_changes_are_announced() {
    let world = project().await;
    add(&world, "../outside", "extra");
    let (mut app, other) = (world.app().await, world.app().await);
    let thread = app.thread().await;
    app.ok("skills/extraRoots/set", json!({"extraRoots": [world.outside]})).await;
    app.until("skills/changed", json!({})).await;
    assert_eq!(column(&list(&app).await["skills"], "/name"), ["extra"]);
    assert_eq!(list(&other).await["skills"], json!([]));
    app.play(&thread, &[]).await;
    assert_has(world.sent_text(), "Does extra.");

    add(&world, ".agents/skills", "new");
    app.until("skills/changed", json!({})).await;
    assert_eq!(column(&list(&app).await["skills"], "/name"), ["new", "extra"]);
}

#[tokio::test]
async fn a_change_of_a_skill_or_of_the_configuration_is_announced_again_and_again() {
    let world = project().await;
    let mut app = world.app().await;
    list(&app).await;
    let path = add(&world, ".agents/skills", "one");
    app.until("skills/changed", json!({})).await;
    fs::write(path, skill("renamed")).unwrap();
    app.until("skills/changed", json!({})).await;
    world.configure("[[skills.config]]\nname = 'renamed'\nenabled = false\n");
    app.until("skills/changed", json!({})).await;
    assert_like(&list(&app).await["skills"], json!([{"name": "renamed", "enabled": false}]));
}
