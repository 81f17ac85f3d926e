//! TLS and proxies.

use std::{fs, path::PathBuf, sync::Arc};

use rookery_domain::{ErrorKind, Network, Secret};
use rookery_scripted::ScriptedModel;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::TcpStream,
};
use tokio_rustls::TlsAcceptor;

use crate::support::*;

/// Answers each connection's first request, under a certificate of its own.
struct TlsServer {
    address: String,
    folder: TempDir,
}

impl TlsServer {
    async fn start(name: &str) -> Self {
        let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        #[allow(deprecated, reason = "the one provider that is built in will do")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
        let (acceptor, listener) = (TlsAcceptor::from(Arc::new(config)), RawServer::start().await);
        let server = Self { address: listener.address(), folder: TempDir::new().unwrap() };
        fs::write(server.certificate(), made.cert.pem()).unwrap();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.0.accept().await {
                let Ok(mut socket) = acceptor.accept(socket).await else { continue };
                read_request(&mut socket).await;
                socket.write_all(empty_response().as_bytes()).await.unwrap();
                socket.shutdown().await.unwrap();
            }
        });
        server
    }

    fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.pem")
    }

    fn caller(&self, network: Network) -> Caller {
        let mut caller = Caller::new(format!("https://{}/v1", self.address));
        caller.endpoint.network = network;
        caller
    }
}

fn trusting(file: PathBuf) -> Network {
    Network { cert_file: Some(file), ..Network::default() }
}

#[tokio::test]
async fn each_certificate_setting_gives_trust() {
    let (server, other) = (TlsServer::start("127.0.0.1").await, TlsServer::start("127.0.0.1").await);
    for network in [
        trusting(server.certificate()),
        Network {
            cert_dirs: vec![server.folder.path().join("absent"), server.folder.path().into()],
            ..Network::default()
        },
        Network { extra_cert_file: Some(server.certificate()), ..Network::default() },
        Network { extra_cert_file: Some(other.certificate()), ..trusting(server.certificate()) },
    ] {
        server.caller(network).greet().await.unwrap();
    }
}

#[tokio::test]
async fn a_bad_certificate_is_not_worth_a_retry() {
    let (server, misnamed) = (TlsServer::start("127.0.0.1").await, TlsServer::start("other.test").await);
    for (caller, words) in [
        (server.caller(Network::default()), "certificate"),
        (server.caller(trusting(misnamed.certificate())), "invalid peer certificate"),
        (misnamed.caller(trusting(misnamed.certificate())), "not valid for name"),
        (server.caller(trusting(server.folder.path().join("absent.pem"))), "absent.pem"),
    ] {
        let failure = caller.greet().await.unwrap_err();
        assert_eq!((failure.error.kind, failure.retryable), (ErrorKind::ConnectionFailed, false), "{failure}");
        assert!(failure.error.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn plain_http_loads_no_certificates() {
    let (model, folder) = (ScriptedModel::start().await.unwrap(), TempDir::new().unwrap());
    let mut caller = Caller::new(model.base_url());
    caller.endpoint.network = trusting(folder.path().join("absent.pem"));
    caller.greet().await.unwrap();
}

#[tokio::test]
async fn https_is_tunnelled_through_its_proxy() {
    let (server, proxy) = (TlsServer::start("127.0.0.1").await, RawServer::start().await);
    let https_proxy = Some(Secret::new(format!("http://me:pw@{}", proxy.address())));
    let caller = server.caller(Network { https_proxy, ..trusting(server.certificate()) });
    let target = server.address.clone();
    let tunnel = tokio::spawn(async move {
        let (mut client, head) = proxy.answer("HTTP/1.1 200 OK\r\n\r\n").await;
        let _ = copy_bidirectional(&mut client, &mut TcpStream::connect(target).await.unwrap()).await;
        head
    });
    caller.greet().await.unwrap();
    let head = tunnel.await.unwrap();
    assert!(head.starts_with(&format!("CONNECT {} ", server.address)), "{head}");
    assert!(head.contains("Basic bWU6cHc=") && !head.contains("sk-test-key"), "{head}");
}

#[tokio::test]
async fn http_goes_through_its_proxy_unless_excepted() {
    let (model, proxy) = (ScriptedModel::start().await.unwrap(), RawServer::start().await);
    let mut caller = Caller::new(model.base_url());
    caller.endpoint.network.http_proxy = Some(Secret::new(format!("me:pw@{}", proxy.address())));
    let response = empty_response();
    let (events, (_, head)) = tokio::join!(caller.greet(), proxy.answer(&response));
    events.unwrap();
    assert!(head.starts_with(&format!("POST {}/responses ", model.base_url())), "{head}");
    assert!(head.contains("proxy-authorization: Basic bWU6cHc="), "{head}");
    assert_eq!(model.connections(), 0);

    for (count, exceptions) in (1..).zip(["example.test, 127.0.0.1", "127.0.0.0/8", "*"]) {
        caller.endpoint.network.no_proxy = Some(exceptions.to_owned());
        caller.greet().await.unwrap();
        assert_eq!(model.connections(), count);
    }
}

#[tokio::test]
async fn a_socks_proxy_gets_its_login_and_a_name_or_an_address_as_its_scheme_says() {
    let server = TlsServer::start("localhost").await;
    let port: u16 = server.address.rsplit(':').next().unwrap().parse().unwrap();
    for scheme in ["socks5h", "socks5"] {
        let proxy = RawServer::start().await;
        let mut caller = Caller::new(format!("https://localhost:{port}/v1"));
        let https_proxy = Some(Secret::new(format!("{scheme}://me:pw@{}", proxy.address())));
        caller.endpoint.network = Network { https_proxy, ..trusting(server.certificate()) };
        let relay = async {
            let (mut client, _) = proxy.0.accept().await.unwrap();
            let mut exchange = async |answer: &[u8]| {
                let mut asked = Vec::with_capacity(512);
                client.read_buf(&mut asked).await.unwrap();
                client.write_all(answer).await.unwrap();
                asked
            };
            exchange(b"\x05\x02").await;
            assert_eq!(exchange(b"\x01\x00").await, b"\x01\x02me\x02pw");
            let target = exchange(b"\x05\x00\x00\x01\0\0\0\0\0\0").await;
            assert!(target.ends_with(&port.to_be_bytes()));
            assert_eq!(target[3..].starts_with(b"\x03\x09localhost"), scheme == "socks5h");
            let _ = copy_bidirectional(&mut client, &mut TcpStream::connect(&server.address).await.unwrap()).await;
        };
        tokio::join!(caller.greet(), relay).0.unwrap();
    }
}

#[tokio::test]
async fn a_login_in_the_url_is_sent_as_a_header_and_long_headers_are_read() {
    let server = RawServer::start().await;
    let mut caller = Caller::new(format!("http://me:p%77@{}/v1", server.address()));
    caller.endpoint.key = None;
    let response = empty_response().replacen("\r\n", &format!("\r\nset-cookie: {}\r\n", "x".repeat(40_000)), 1);
    let (events, (_, head)) = tokio::join!(caller.greet(), server.answer(&response));
    events.unwrap();
    assert!(head.contains("authorization: Basic bWU6cHc=") && !head.contains('@'), "{head}");
}
