//! `rookery mcp`.

use super::*;

#[tokio::test]
async fn a_server_is_added_listed_tried_and_removed() {
    let world = World::new().await;
    let before = "\u{feff}# mine\r\nmodel = 'm'\r\n";
    world.configure(before);
    world.succeed(&["mcp", "add", "s", "--env", "KEY=a=secret", "--", "python3", SERVER, "$HOME \"x\""]).await;
    let listed: Value = world.succeed(&["mcp", "list", "--json"]).await.parse().unwrap();
    assert_eq!(
        listed,
        json!({"s": {"command": "python3", "args": [SERVER, "$HOME \"x\""], "env": {"KEY": "[redacted]"}}})
    );
    assert_has(world.succeed(&["mcp", "list"]).await, "python3");
    assert_eq!(heard(&world, "initialize"), 0);
    assert_has(world.succeed(&["mcp", "get", "s"]).await, "ask, die, echo");

    for (arguments, cause) in [
        (&["add", "s", "--", "x"][..], "exists"),
        (&["add", "a.b", "--", "x"], "letters"),
        (&["add", "t", "--url", "ftp://x"], "http://"),
        (&["add", "t", "--env", "A", "--", "x"], "NAME=VALUE"),
        (&["remove", "t"], "no MCP server"),
        (&["get", "t"], "no MCP server"),
        (&["login", "s"], "has no login"),
    ] {
        assert_has(world.fail(&[&["mcp"], arguments].concat()).await, cause);
    }
    world.succeed(&["mcp", "remove", "s"]).await;
    assert_eq!(std::fs::read_to_string(world.home.join("config.toml")).unwrap().trim_end(), before.trim_end());
}
