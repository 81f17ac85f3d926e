//! The console's page, and `rookery ui`. The tests in clients/web drive a browser.

use super::*;

const NO_TOKEN: &[&str] = &["Authorization: none"];

#[tokio::test]
async fn the_page_needs_no_token_and_the_data_does() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    for path in ["/", "/console.js", "/console.css"] {
        let page = server.get(path, NO_TOKEN).await;
        assert_eq!(page.status, 200);
        assert_has(page.head, "content-security-policy: default-src 'none'");
    }
    assert_eq!(server.get("/", &[NO_TOKEN[0], "Upgrade: websocket"]).await.status, 401);
    assert_eq!(server.get("/events", NO_TOKEN).await.status, 401);
}

#[tokio::test]
async fn ui_gives_the_running_server_a_ticket_that_works_once() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let said = world.run(&["ui", "--no-browser"]).await.stderr;
    assert_lacks(&said, &server.token);
    let ticket = said.split_once(&format!("http://{}/#ticket=", server.address)).unwrap().1.trim();
    for (ticket, status) in [("", 401), (ticket, 200), (ticket, 401)] {
        assert_eq!(server.request("POST /sign-in", NO_TOKEN, ticket).await.status, status);
    }
}

#[tokio::test]
async fn ui_sends_nobody_to_a_port_that_its_server_has_lost() {
    let world = World::new().await;
    let mut server = Server::start(&world).await;
    server.child.kill().await.unwrap();
    let _stranger = tokio::net::TcpListener::bind(&server.address).await.unwrap();

    let mut ui = world.command(&["ui", "--no-browser"]).spawn().unwrap();
    let mut lines = BufReader::new(ui.stderr.take().unwrap()).lines();
    within_patience("ui to start", lines.next_line()).await.unwrap();
    let link = lines.next_line().await.unwrap().unwrap();
    assert_has(&link, "/#ticket=");
    assert_lacks(&link, &server.address);
}
