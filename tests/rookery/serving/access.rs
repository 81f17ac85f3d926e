//! Closed by default.

use std::{fs, os::unix::fs::PermissionsExt, time::SystemTime};

use tokio_rustls::{TlsConnector, rustls};

use super::*;

async fn admits(server: &Server, token: &str) -> bool {
    server.get("/metrics", &[&format!("Authorization: Bearer {token}")]).await.status == 200
}

#[tokio::test]
async fn all_but_health_needs_the_token_which_no_log_and_no_agent_sees() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let (token, file) = (server.token.clone(), world.home.join("rookery/host/token"));
    assert!(server.address.starts_with("127.0.0.1:") && token.len() == 64);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    for (line, status) in [
        ("GET /rpc", 401),
        ("POST /rpc", 401),
        ("GET /events", 401),
        ("POST /messages/x", 401),
        ("GET /metrics", 401),
        ("GET /healthz", 200),
        ("GET /readyz", 200),
    ] {
        assert_eq!(server.request(line, &["Authorization: Bearer wrong"], "").await.status, status, "{line}");
    }

    let mut tab = server.tab().await;
    tab.play(&tab.thread().await, &[Step::sh(format!("cat {file:?}"))]).await;
    drop(tab);
    let ran = server.stop().await;
    let log = fs::read_to_string(world.home.join("rookery/logs/host.log")).unwrap();
    assert!(![ran.stderr, log, world.tool_results().concat()].concat().contains(&token));
    assert_eq!(Server::start(&world).await.token, token);
}

#[tokio::test]
async fn other_sites_and_other_names_are_refused_even_with_the_token() {
    let world = World::new().await;
    let flags = ["--port", "0", "--allow-origin", "http://localhost:5173", "--allow-host", "box.example"];
    let server = Server::start_with(&world, &flags).await;
    for (headers, status) in [
        (&["Origin: https://example.com"][..], 403),
        (&["Origin: null"], 403),
        (&["Origin: http://127.0.0.1:1"], 403),
        (&["Host: example.com", "Origin: http://example.com"], 403),
        (&["Host: localhost.example.com"], 403),
        (&["Host: box.example:80", "Origin: http://box.example:80"], 200),
        (&["Host: [::1]:80"], 200),
        (&["Origin: http://localhost:5173"], 200),
    ] {
        assert_eq!(server.get("/metrics", headers).await.status, status, "{headers:?}");
    }
    let preflight = server.request("OPTIONS /rpc", &["Origin: http://localhost:5173", "Authorization: none"], "").await;
    assert_has(preflight.head, "access-control-allow-origin: http://localhost:5173");
}

#[tokio::test]
async fn a_given_token_or_its_digest_takes_the_place_of_the_homes() {
    let world = World::new().await;
    let own = Server::start(&world).await.token;
    world.write("token", "\u{feff}abc\r\n");
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    for credential in [["--ws-token-file", "token"], ["--ws-token-sha256", digest]] {
        let server =
            Server::start_with(&world, &[&["-p0", "--ws-auth", "capability-token"], &credential[..]].concat()).await;
        assert!(admits(&server, "abc").await && !admits(&server, &own).await && !admits(&server, digest).await);
    }
}

#[tokio::test]
async fn a_signed_token_must_be_current_and_meant_for_this_server() {
    let (world, secret) = (World::new().await, "s".repeat(32));
    world.write("secret", &secret);
    let flags = "-p0 --ws-auth signed-bearer-token --ws-shared-secret-file secret --ws-issuer us --ws-audience here";
    let server = Server::start_with(&world, &flags.split(' ').collect::<Vec<_>>()).await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (later, earlier) = (now + 3600, now - 3600);
    for (claims, key, is_good) in [
        (json!({"exp": later, "iss": "us", "aud": ["here", "there"]}), &*secret, true),
        (json!({"exp": later, "iss": "us", "aud": "here"}), "another", false),
        (json!({"exp": earlier, "iss": "us", "aud": "here"}), &secret, false),
        (json!({"exp": later, "nbf": later, "iss": "us", "aud": "here"}), &secret, false),
        (json!({"exp": later, "iss": "them", "aud": "here"}), &secret, false),
        (json!({"exp": later, "iss": "us"}), &secret, false),
        (json!({"iss": "us", "aud": "here"}), &secret, false),
    ] {
        let key = jsonwebtoken::EncodingKey::from_secret(key.as_bytes());
        let token = jsonwebtoken::encode(&<_>::default(), &claims, &key).unwrap();
        assert_eq!(admits(&server, &token).await, is_good, "{claims}");
    }
}

#[tokio::test]
async fn an_unsafe_or_broken_set_up_does_not_start() {
    let world = World::new().await;
    world.write("empty", "\n");
    world.write("short", "secret");
    for (flags, cause) in [
        ("--listen ws://0.0.0.0:0", "--allow-plaintext"),
        ("--listen wss://127.0.0.1:0", "--tls-cert"),
        ("--listen unix://short", "a file is in the way"),
        ("-p0 --ws-token-file empty", "missing or empty"),
        ("-p0 --ws-token-sha256 abc", "64 hexadecimal digits"),
        ("-p0 --ws-shared-secret-file short", "32 bytes"),
        ("-p0 --ws-issuer us", "signed-bearer-token"),
        ("-p0 --tls-cert short --tls-key short", "cannot read a certificate"),
    ] {
        assert_has(world.fail(&["serve"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>()).await, cause);
    }
}

#[tokio::test]
async fn a_turn_runs_over_tls() {
    let world = World::new().await;
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    world.write("cert", made.cert.pem());
    world.write("key", made.signing_key.serialize_pem());
    let server =
        Server::start_with(&world, &["--listen", "wss://127.0.0.1:0", "--tls-cert", "cert", "--tls-key", "key"]).await;

    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "the one provider that is built will do")]
    let config = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let stream = TcpStream::connect(&server.address).await.unwrap();
    let stream = TlsConnector::from(std::sync::Arc::new(config)).connect("localhost".try_into().unwrap(), stream);
    let mut tab = tab(handshake(stream.await.unwrap(), &server.token).await, Value::Null).await;
    assert_eq!(tab.play(&tab.thread().await, &[]).await.answer(), "done");
}

#[tokio::test]
async fn a_unix_socket_needs_no_token_and_has_one_server() {
    let world = World::new().await;
    let server = Server::start_with(&world, &["--listen", "unix://"]).await;
    let path = world.home.join("app-server-control/app-server-control.sock");
    let stream = rookery_os::socket::into_async(rookery_os::socket::connect(&path).unwrap()).unwrap();
    let mut tab = tab(handshake(stream, "none").await, Value::Null).await;
    assert_eq!(tab.play(&tab.thread().await, &[]).await.answer(), "done");
    assert_has(world.fail(&["app-server", "--listen", "unix://"]).await, "another server listens there");
    drop(tab);
    server.stop().await;
    assert!(!path.exists());
}
