//! Slow links, crowds, a second server, and things that break.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::{keeping::appears, *};

const QUICK_BEATS: [&str; 3] = ["-p0", "--heartbeat", "0.3"];

impl Server {
    /// The next line on its stderr that has this in it.
    async fn says(&mut self, part: &str) -> String {
        let mut lines = BufReader::with_capacity(1, self.child.stderr.as_mut().unwrap()).lines();
        loop {
            let line = within_patience(part, lines.next_line()).await.unwrap().unwrap();
            if line.contains(part) {
                return line;
            }
        }
    }

    async fn is_ready(&self) -> bool {
        self.get("/readyz", &[]).await.status == 200
    }

    /// Returns when it has given up on a client that came just now and said nothing.
    async fn loses_patience(&self) {
        let _ = within_patience(
            "a silent client to be dropped",
            self.socket().await.get_mut().read_to_end(&mut Vec::new()),
        )
        .await;
    }
}

fn hello() -> Value {
    json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "slow", "version": "1"}}})
}

async fn answer(socket: &mut WebSocketStream<TcpStream>) -> Value {
    loop {
        if let Message::Text(text) = within_patience("an answer", socket.next()).await.unwrap().unwrap() {
            return text.parse().unwrap();
        }
    }
}

#[tokio::test]
async fn a_frame_that_takes_long_to_come_is_not_silence() {
    let world = World::new().await;
    let server = Server::start_with(&world, &QUICK_BEATS).await;
    let (mut socket, message) = (server.socket().await, hello().to_string());
    // A text frame, whose mask changes nothing.
    let head = [0x81, 0x80 | message.len() as u8, 0, 0, 0, 0];
    socket.get_mut().write_all(&head).await.unwrap();
    for piece in message.as_bytes().chunks(message.len() / 6) {
        socket.get_mut().read_exact(&mut [0; 10]).await.expect("a ping");
        socket.get_mut().write_all(piece).await.unwrap();
    }
    assert!(answer(&mut socket).await["result"].is_object());
}

#[tokio::test]
async fn a_client_gets_time_to_read_a_large_frame_until_it_shows_that_it_has() {
    let world = World::new().await;
    let server = Server::start_with(&world, &QUICK_BEATS).await;
    world.write("large", "x".repeat(30_000));
    let mut socket = server.socket().await;
    let read = json!({"id": 2, "method": "fs/readFile", "params": {"path": world.work.join("large")}});
    for message in [hello(), read] {
        socket.send(Message::text(message.to_string())).await.unwrap();
    }
    server.loses_patience().await;
    server.loses_patience().await;
    socket.send(Message::text(json!({"id": 3, "method": "thread/list"}).to_string())).await.unwrap();
    while answer(&mut socket).await["id"] != 3 {}

    // With the pongs sent, it is dropped as soon as any other.
    while !matches!(socket.next().await, Some(Ok(Message::Ping(_)))) {}
    socket.flush().await.unwrap();
    let mut pings = Vec::new();
    let _ = within_patience("the end", socket.get_mut().read_to_end(&mut pings)).await;
    assert!(pings.len() / 10 < 10, "{} bytes of pings", pings.len());
}

#[tokio::test]
async fn a_connection_that_idles_between_requests_is_closed_and_a_quiet_stream_is_not() {
    let world = World::new().await;
    let server = Server::start_with(&world, &QUICK_BEATS).await;
    let get = async |path: &str| {
        let mut stream = BufReader::new(TcpStream::connect(&server.address).await.unwrap());
        let head = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\r\n", server.token);
        stream.write_all(head.as_bytes()).await.unwrap();
        stream
    };
    let (mut idle, mut lines) = (get("/metrics").await, get("/events").await.lines());
    within_patience("the connection to close", idle.read_to_end(&mut Vec::new())).await.unwrap();
    for _heartbeat in 0..6 {
        while !lines.next_line().await.unwrap().expect("the stream is open").starts_with(':') {}
    }
}

#[tokio::test]
async fn idle_strangers_do_not_keep_the_user_out() {
    rookery_os::inherited::allow_many_files();
    let world = World::new().await;
    let server = Server::start(&world).await;
    let (began, mut strangers) = (Instant::now(), Vec::new());
    for _ in 0..2048 {
        strangers.push(TcpStream::connect(&server.address).await.unwrap());
    }
    assert_eq!(server.get("/metrics", &[]).await.status, 200);
    assert!(began.elapsed() < Duration::from_secs(10), "the user waited until the strangers' time was up");
}

#[tokio::test]
async fn no_command_can_learn_a_token_that_the_user_keeps_elsewhere() {
    let (world, token) = (World::new().await, "a-token-of-the-users");
    let file = world.outside.join("token");
    std::fs::write(&file, token).unwrap();
    let mut command = world.command(&["serve", "-p0", "--ws-token-file", "../outside/token"]);
    let mut server = Server::start_as(&world, command.env("FOR_MY_CLIENT", token).env("OTHER", "harmless")).await;
    server.token = token.into();
    for mut app in [world.app().await, server.tab().await] {
        app.play(&app.thread().await, &[Step::sh(format!("cat {file:?}; echo ran $FOR_MY_CLIENT $OTHER"))]).await;
        let output = world.tool_results().concat();
        assert!(output.contains("ran") && !output.contains(token), "{output}");
    }
    assert_has(world.tool_results().concat(), "ran harmless");
}

#[tokio::test]
async fn of_two_servers_each_continues_its_own_work() {
    let world = World::new().await;
    let own = Server::start_as(&world, world.command(&["serve", "-p0"]).env("WHO", "own")).await;
    let mut other = Server::start_as(&world, world.command(&["serve", "-p0"]).env("WHO", "other")).await;
    for (server, name) in [(&own, "own"), (&other, "other")] {
        let tab = server.tab().await;
        tab.begin(&tab.thread().await, &[Step::sh(format!("touch {name}-by-$WHO")).gated("go")]).await;
    }
    send_signal(own.child.id().unwrap(), Signal::STOP);
    send_signal(world.hosts()[0], Signal::KILL);
    other.says("went away").await;
    world.model.open_gate("go");
    appears(&world, "other-by-other").await;
    send_signal(own.child.id().unwrap(), Signal::CONT);
    appears(&world, "own-by-own").await;
    assert_eq!(world.read("own-by-other"), None);
}

#[tokio::test]
async fn a_new_server_keeps_a_turn_that_a_follower_carried_through_a_kill() {
    let world = World::new().await;
    let (mut server, follower) = (Server::start(&world).await, world.app().await);
    let (tab, thread) = (server.tab().await, follower.thread().await);
    tab.begin(&thread, &[add_file("one").gated("go")]).await;
    let mark = world.home.join("rookery/host/kept").join(thread.as_str().unwrap());
    let first_keeper = std::fs::read(&mark).unwrap();
    server.child.kill().await.unwrap();

    let server = Server::start(&world).await;
    eventually("the new server to take over", async || std::fs::read(&mark).unwrap() != first_keeper).await;
    drop(follower);
    close(&server, tab).await;
    world.model.open_gate("go");
    appears(&world, "one").await;
    assert_eq!(std::fs::read_dir(world.home.join("rookery/host/keepers")).unwrap().count(), 1);
}

#[tokio::test]
async fn parked_work_goes_on_once_a_broken_configuration_is_mended() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let tab = server.tab().await;
    tab.begin(&tab.thread().await, &[add_file("one").gated("go")]).await;
    server.stop().await;
    world.kill_host();
    world.model.open_gate("go");

    world.configure("model = ");
    let mut server = Server::start(&world).await;
    assert_has(server.says("warning").await, "config.toml:1");
    world.configure("");
    appears(&world, "one").await;
}

#[tokio::test]
async fn a_server_that_cannot_listen_wakes_no_work() {
    let world = World::new().await;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert_has(world.fail(&["serve", "-p", &taken.local_addr().unwrap().port().to_string()]).await, "cannot listen");
    assert!(!world.home.join("rookery/store").exists());
}

#[tokio::test]
async fn a_host_that_keeps_dying_is_started_ever_later() {
    let world = World::new().await;
    let mut server = Server::start(&world).await;
    for pause in [0, 50, 100, 200] {
        world.hosts().into_iter().for_each(|host| send_signal(host, Signal::KILL));
        assert_has(server.says("went away").await, &format!("in {pause} ms"));
        eventually("a new host", async || server.is_ready().await).await;
    }
}

#[tokio::test]
async fn a_turn_that_five_hosts_have_died_under_stays_parked_until_it_is_resumed() {
    let world = World::new().await;
    let mut server = Server::start(&world).await;
    let tab = server.tab().await;
    let thread = tab.thread().await;
    let turn = tab.begin(&thread, &[Step::say("at last").gated("go")]).await;
    for attempt in 1..=5 {
        eventually("the turn to go on", async || world.model.requests().len() == attempt).await;
        assert!(world.kill_host_once());
    }
    assert_has(server.says("stays parked").await, thread.as_str().unwrap());

    let mut tab = server.tab().await;
    assert_like(
        &tab.read(&thread).await,
        json!({"status": {"type": "notLoaded"}, "turns": [{"status": "inProgress"}]}),
    );
    world.model.open_gate("go");
    tab.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(tab.finish(&turn).await.answer(), "at last");
    assert_eq!(world.model.requests().len(), 6);
}
