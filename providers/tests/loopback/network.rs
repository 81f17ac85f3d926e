//! TLS and proxies.

use std::{fs, path::PathBuf, sync::Arc};

use rookery_domain::{ErrorKind, Network, Secret};
use rookery_scripted::ScriptedModel;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tempfile::TempDir;
use tokio::{
    io::{AsyncWriteExt, copy_bidirectional},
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
    caller.endpoint.network.http_proxy = Some(Secret::new(proxy.address()));
    let response = empty_response();
    let (events, (_, head)) = tokio::join!(caller.greet(), proxy.answer(&response));
    events.unwrap();
    assert!(head.starts_with(&format!("POST {}/responses ", model.base_url())), "{head}");
    assert_eq!(model.connections(), 0);

    for (count, exceptions) in (1..).zip(["example.test, 127.0.0.1", "127.0.0.0/8", "*"]) {
        caller.endpoint.network.no_proxy = Some(exceptions.to_owned());
        caller.greet().await.unwrap();
        assert_eq!(model.connections(), count);
    }
}
