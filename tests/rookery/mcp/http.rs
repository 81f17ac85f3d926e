//! Servers on HTTP, with tokens and logins.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;

const TOKEN: &str = "a-token-of-the-user";

/// The server, and its origin.
async fn serve(world: &World) -> (Child, String) {
    world.write("valid", TOKEN);
    let mut command = Command::new("python3");
    command
        .args([SERVER, "--http"])
        .current_dir(&world.work)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let mut server = command.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    (server, format!("http://127.0.0.1:{port}"))
}

#[tokio::test]
async fn a_token_and_headers_are_sent_and_no_command_sees_the_token() {
    let world = World::new().await;
    let (_server, origin) = serve(&world).await;
    let more = "bearer_token_env_var = 'PAT'\nhttp_headers.X-Team = 'blue'\nrequired = true";
    world.configure(format!("[mcp_servers.s]\nurl = '{origin}/mcp'\n{more}"));
    let with = async |token: &str| App::start(world.command(&["app-server"]).env("PAT", token)).await;

    let mut app = with(TOKEN).await;
    app.play(&app.thread().await, &[tool("flood"), tool("echo"), Step::sh("env")]).await;
    let results = world.tool_results();
    assert!(results[0].len() < 1000 && results[1] == "echo" && !results[2].contains(TOKEN), "{results:?}");
    assert!(heard(&world, "/mcp team=blue") > 0);
    assert_eq!(status(&app).await["authStatus"], "bearerToken");
    assert_has(status(&with("another-token").await).await, "refused the token");
    assert_has(status(&with("").await).await, "PAT, which is not set");
}

#[tokio::test]
async fn a_service_that_has_forgotten_the_session_costs_one_call() {
    let world = World::new().await;
    let (_server, origin) = serve(&world).await;
    world.configure(format!("[mcp_servers.s]\nurl = '{origin}/mcp'\nhttp_headers.Authorization = 'Bearer {TOKEN}'"));
    let mut app = world.app().await;
    assert_eq!(status(&app).await["runtimeStatus"], "connected");
    world.write("restarted", "");
    app.play(&app.thread().await, &[tool("echo"), tool("echo")]).await;
    assert_has(&world.tool_results()[0], "No valid session");
    assert_eq!((&*world.tool_results()[1], heard(&world, "initialize")), ("echo", 2));
}

#[tokio::test]
async fn the_connections_proxy_is_used() {
    let world = World::new().await;
    let (_server, origin) = serve(&world).await;
    world.configure(format!("[mcp_servers.s]\nurl = '{origin}/mcp'\nhttp_headers.Authorization = 'Bearer {TOKEN}'"));
    let app = App::start(world.command(&["app-server"]).env("HTTP_PROXY", &origin)).await;
    assert_eq!(status(&app).await["runtimeStatus"], "connected");
    // Only a proxy is sent the whole address.
    assert!(heard(&world, &format!("{origin}/mcp team=None")) > 0);
}

#[tokio::test]
async fn a_login_is_stored_renewed_hidden_and_removed() {
    let world = World::new().await;
    let (_server, origin) = serve(&world).await;
    world.succeed(&["mcp", "add", "s", "--url", &format!("{origin}/mcp")]).await;
    let app = world.app().await;
    assert_like(&status(&app).await, json!({"authStatus": "notLoggedIn", "runtimeStatus": "authenticationRequired"}));

    let mut login = world.command(&["mcp", "login", "s"]).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
    assert_has(lines.next_line().await.unwrap().unwrap(), "Log in with a browser");
    let browser = "import sys, urllib.request as it; it.build_opener(it.ProxyHandler({})).open(sys.argv[1])";
    let url = lines.next_line().await.unwrap().unwrap();
    assert!(Command::new("python3").args(["-c", browser, &url]).status().await.unwrap().success());
    assert_has(Ran::wait_for(login).await.stdout, "Logged in to `s`");
    assert_like(&status(&app).await, json!({"authStatus": "oAuth", "runtimeStatus": "connected"}));

    world.kill_host();
    let (mut app, file) = (world.app().await, world.home.join("rookery/mcp-logins.json"));
    let thread = app.thread().await;
    assert_eq!(direct(&app, &thread, "echo").await, "echo");
    world.write("valid", "none");
    app.play(&thread, &[tool("echo"), Step::sh(format!("cat {file:?}"))]).await;
    assert!(world.tool_results()[0] == "echo" && !world.tool_results()[1].contains("access-"));
    assert_has(std::fs::read_to_string(&file).unwrap(), "refresh-2");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_has(world.succeed(&["mcp", "logout", "s"]).await, "Logged out");
    assert!(!file.exists());
    assert_has(status(&app).await, "rookery mcp login s");

    let started = app.ok("mcpServer/oauth/login", json!({"name": "s", "timeoutSecs": 0})).await;
    app.until("mcpServer/oauthLogin/completed", json!({"loginId": started["loginId"], "success": false})).await;
}
