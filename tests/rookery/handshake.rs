//! `initialize`, capabilities, and the framing that clients rely on.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::kit::*;

#[tokio::test]
async fn initialize_comes_first_and_once() {
    let world = World::new().await;
    let app = App::spawn(&mut world.command(&["app-server", "--listen", "stdio://"]));
    let early = app.refused("thread/list", json!({})).await;
    assert_eq!((early.code, &*early.message), (-32600, "Not initialized"));

    let version = env!("CARGO_PKG_VERSION");
    let server = app.initialize(Value::Null).await;
    assert_like(
        &server,
        json!({
            "userAgent": format!("kit/0.177.4 (rookery; {version})"),
            "codexHome": world.home,
            "platformFamily": "unix",
            "rookery": {"version": version},
        }),
    );
    assert!(server["rookery"]["sandbox"].is_string());

    let again = app.refused("initialize", json!({"clientInfo": {"name": "kit", "version": "1"}})).await;
    assert_eq!((again.code, &*again.message), (-32600, "Already initialized"));
    assert!(app.close().await.success());
}

#[tokio::test]
async fn a_client_is_spared_the_notifications_that_it_opts_out_of() {
    let world = World::new().await;
    let mut app = App::spawn(&mut world.command(&["app-server"]));
    let unwanted = ["thread/started", "item/agentMessage/delta", "thread/tokenUsage/updated"];
    app.initialize(json!({"optOutNotificationMethods": unwanted, "experimentalApi": true})).await;
    let thread = app.thread().await;
    assert_eq!(app.play(&thread, &[Step::say("hello").chunks(3)]).await.answer(), "hello");
    for method in unwanted {
        assert_eq!(app.all(method), json!([]), "{method}");
    }
}

#[tokio::test]
async fn ids_may_be_strings_and_params_absent_and_unknown_fields_are_ignored() {
    let world = World::new().await;
    let mut app = world.app().await;
    app.send(json!({"jsonrpc": "2.0", "id": "first", "method": "thread/list"})).await;
    app.send(json!({"id": -7, "method": "thread/start", "params": {"fromTheFuture": 1}, "trace": {}})).await;
    let listed = app.until_like(json!({"id": "first", "result": {"data": [], "nextCursor": null}})).await;
    assert_eq!(listed.get("jsonrpc"), None);
    assert_like(&app.until_like(json!({"id": -7})).await, json!({"result": {"thread": {"source": "vscode"}}}));
}

#[tokio::test]
async fn line_separators_are_escaped_on_the_wire() {
    let world = World::new().await;
    let mut child = world.command(&["app-server"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "kit", "version": "1"}}});
    let start = json!({"id": 2, "method": "thread/start", "params": {"model": "a\u{2028}b"}});
    child.stdin.as_mut().unwrap().write_all(format!("{hello}\n{start}\n").as_bytes()).await.unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    within_patience("the handshake", lines.next_line()).await.unwrap();
    assert_has(within_patience("the thread", lines.next_line()).await.unwrap().unwrap(), r#""a\u2028b""#);
}

#[tokio::test]
async fn model_list_has_the_configured_model_as_its_default() {
    let world = World::new().await;
    let app = App::start(&mut world.command(&["-c", "model=ours", "app-server"])).await;
    let models = app.ok("model/list", json!({})).await["data"].take();
    let defaults: Value =
        models.as_array().unwrap().iter().filter(|model| model["isDefault"] == true).cloned().collect();
    assert_like(&defaults, json!([{"id": "ours", "model": "ours"}]));

    let (mut paged, mut cursor) = (Vec::new(), Value::Null);
    for _ in models.as_array().unwrap() {
        let mut page = app.ok("model/list", json!({"limit": 1, "cursor": cursor})).await;
        paged.push(page["data"][0].take());
        cursor = page["nextCursor"].take();
    }
    assert_eq!((json!(paged), cursor), (models, Value::Null));
}
