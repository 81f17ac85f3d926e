//! The commands for those who write a client. `.ci/sdk` runs clients that are built on what they generate.

use crate::kit::*;

#[tokio::test]
async fn bindings_hold_the_extensions_and_need_no_host() {
    let world = World::new().await;
    world.succeed(&["app-server", "generate-ts", "--out", "new/ts", "--experimental"]).await;
    world.succeed(&["app-server", "generate-json-schema", "-o", "new"]).await;
    assert!(world.hosts().is_empty());

    assert_has(world.read("new/ts/index.ts").unwrap(), "\"comparison/start\": {\n    params: ComparisonStartParams;");
    let schema: Value = serde_json::from_str(&world.read("new/rookery.schema.json").unwrap()).unwrap();
    let methods = |map: &str| &schema["definitions"][map]["properties"];
    let approval = &methods("ServerRequestMap")["item/fileChange/requestApproval"];
    assert_eq!(approval["properties"]["result"]["$ref"], "#/definitions/ApprovalResponse");
    assert_eq!(methods("ServerNotificationMap")["comparison/updated"]["$ref"], "#/definitions/ComparisonResponse");

    assert_has(world.fail(&["app-server", "generate-ts", "--out", "new/ts/index.ts"]).await, "cannot write");
    assert_has(world.fail(&["app-server", "generate-ts", "-o", "new", "-p", "false"]).await, "did not format");
}

#[tokio::test]
async fn debug_prints_both_sides_of_a_whole_turn() {
    let world = World::new().await;
    let prompt = script(&[Step::escalated("touch a", "a test"), Step::say("Hello")]);
    let printed = world.succeed(&["debug", "app-server", "send-message-v2", &prompt]).await;
    let messages: Value = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let methods = column(&messages, "/method");
    assert_eq!((&methods[0], methods.last().unwrap()), (&json!("initialize"), &json!("turn/completed")));
    assert!(methods.contains(&json!("item/commandExecution/requestApproval")));
    assert!(column(&messages, "/params/item/text").contains(&json!("Hello")));
    assert_eq!(world.read("a"), None);

    let prompt = script(&[Step::say("never").failing([Fault::Status(400)])]);
    assert_has(world.fail(&["debug", "app-server", "send-message-v2", &prompt]).await, "400");
}
