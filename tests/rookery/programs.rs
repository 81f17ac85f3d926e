//! `command/exec`.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{kit::*, sandbox::in_each_mode};

const DELTA: &str = "command/exec/outputDelta";

fn sh(script: &str, mut params: Value) -> Value {
    params["command"] = json!(["sh", "-c", script]);
    params
}

/// Its process id is also the request's.
async fn begin(app: &App, name: &str, script: &str, mut params: Value) {
    (params["processId"], params["disableTimeout"]) = (name.into(), true.into());
    app.send(json!({"id": name, "method": "command/exec", "params": sh(script, params)})).await;
}

async fn write(app: &App, name: &str, bytes: &[u8], closes: bool) {
    let params = json!({"processId": name, "deltaBase64": BASE64_STANDARD.encode(bytes), "closeStdin": closes});
    app.ok("command/exec/write", params).await;
}

fn streamed(app: &App, name: &str, stream: &str) -> Vec<u8> {
    let deltas = column(&app.all(DELTA), "").into_iter().filter(|it| it["processId"] == name && it["stream"] == stream);
    deltas.flat_map(|delta| BASE64_STANDARD.decode(delta["deltaBase64"].as_str().unwrap()).unwrap()).collect()
}

#[tokio::test]
async fn a_program_gets_its_folder_variables_sandbox_and_limits() {
    in_each_mode(async |world, app| {
        let run = async |script: &str, params: Value| app.ok("command/exec", sh(script, params)).await;
        let params = json!({"cwd": world.outside, "env": {"GIVEN": "a b", "HOME": null}});
        let ran = run(r#"cat; pwd; echo "$GIVEN,$HOME,$OPENAI_API_KEY" >&2; exit 4"#, params).await;
        assert_eq!(
            ran,
            json!({"exitCode": 4, "stdout": format!("{}\n", world.outside.display()), "stderr": "a b,,\n"})
        );
        assert_eq!(run("touch made", json!({"sandboxPolicy": {"type": "readOnly"}})).await["exitCode"], 1);
        assert_eq!(run("touch made", json!({"permissionProfile": ":workspace"})).await["exitCode"], 0);
        assert_eq!(run("touch ../outside/made", json!({"permissionProfile": ":workspace"})).await["exitCode"], 1);
        assert_eq!(run("sleep 600", json!({"timeoutMs": 10})).await["exitCode"], 124);
        assert_eq!(run("yes | head -c 99999", json!({"outputBytesCap": 3})).await["stdout"], "y\ny");
    })
    .await;
}

#[tokio::test]
async fn bytes_stream_both_ways_and_a_cap_is_announced() {
    let world = World::new().await;
    let mut app = world.app().await;
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    begin(&app, "cat", "cat; printf end >&2", json!({"streamStdin": true, "streamStdoutStderr": true})).await;
    assert_has(app.refused("command/exec", sh(":", json!({"processId": "cat"}))).await, "running already");
    write(&app, "cat", &bytes, true).await;
    app.until_like(json!({"id": "cat", "result": {"exitCode": 0, "stdout": "", "stderr": ""}})).await;
    assert!(streamed(&app, "cat", "stdout") == bytes && streamed(&app, "cat", "stderr") == b"end");

    begin(&app, "capped", "yes | head -c 99999", json!({"streamStdoutStderr": true, "outputBytesCap": 4})).await;
    app.until_like(json!({"id": "capped", "result": {"exitCode": 0}})).await;
    app.until(DELTA, json!({"processId": "capped", "capReached": true})).await;
    assert_eq!(streamed(&app, "capped", "stdout"), b"y\ny\n");
}

#[tokio::test]
async fn a_pty_has_its_size_and_can_be_resized_and_closed() {
    in_each_mode(async |_, app| {
        begin(app, "pty", "stty size; cat; stty size", json!({"tty": true, "size": {"rows": 11, "cols": 22}})).await;
        app.until(DELTA, json!({})).await;
        app.ok("command/exec/resize", json!({"processId": "pty", "size": {"rows": 33, "cols": 44}})).await;
        write(app, "pty", b"", true).await;
        app.until_like(json!({"id": "pty", "result": {"exitCode": 0}})).await;
        assert_eq!(streamed(app, "pty", "stdout"), b"11 22\r\n33 44\r\n");
    })
    .await;
}

#[tokio::test]
async fn a_program_dies_when_told_despite_a_stuck_write_and_with_its_connection() {
    let world = World::new().await;
    let (mut app, other) = (world.app().await, world.app().await);
    for name in ["told", "left"] {
        begin(&app, name, &world.endless_script(), json!({"streamStdin": true, "streamStdoutStderr": true})).await;
        app.until(DELTA, json!({"processId": name})).await;
    }
    let stuck = json!({"processId": "told", "deltaBase64": BASE64_STANDARD.encode(vec![0; 1 << 20])});
    app.send(json!({"id": "stuck", "method": "command/exec/write", "params": stuck})).await;
    assert_has(other.refused("command/exec/terminate", json!({"processId": "told"})).await, "no command");
    app.ok("command/exec/terminate", json!({"processId": "told"})).await;
    app.until_like(json!({"id": "told", "result": {"exitCode": 137}})).await;
    app.until_like(json!({"id": "stuck", "error": {"code": -32600}})).await;
    assert!(app.close().await.success() && !world.is_endless_command_running());
}

#[tokio::test]
async fn bad_parameters_are_refused_by_name() {
    let world = World::new().await;
    let app = world.app().await;
    for (params, cause) in [
        (json!({"command": []}), "must not be empty"),
        (json!({"command": ["no-such-program"]}), "no-such-program"),
        (sh(":", json!({"tty": true})), "`processId`"),
        (sh(":", json!({"tty": true, "processId": "p", "size": {"rows": 0, "cols": 1}})), "`size`"),
        (sh(":", json!({"timeoutMs": 1, "disableTimeout": true})), "not both"),
        (sh(":", json!({"env": {"A=B": "c"}})), "`env`"),
        (sh(":", json!({"cwd": "absent"})), "absent"),
        (sh("yes", json!({"disableOutputCap": true, "disableTimeout": true})), "more than 16 MiB"),
    ] {
        assert_has(app.refused("command/exec", params).await, cause);
    }
    begin(&app, "p", "sleep 600", json!({})).await;
    assert_has(app.refused("command/exec/write", json!({"processId": "p", "deltaBase64": "?"})).await, "base64");
    assert_has(
        app.refused("command/exec/write", json!({"processId": "p", "deltaBase64": "eA=="})).await,
        "streamStdin",
    );
    assert_has(
        app.refused("command/exec/resize", json!({"processId": "p", "size": {"rows": 1, "cols": 1}})).await,
        "`tty`",
    );
}
