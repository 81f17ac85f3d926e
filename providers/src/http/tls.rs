//! Which servers to trust.

use std::{path::Path, sync::Arc};

use rookery_domain::{ErrorKind, Network};
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::Failure;

pub fn config(roots: RootCertStore) -> Result<ClientConfig, Failure> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller and quicker to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| unusable(error.to_string()))?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

pub async fn roots(network: &Network) -> Result<RootCertStore, Failure> {
    let network = network.clone();
    tokio::task::spawn_blocking(move || load(&network)).await.map_err(|error| unusable(error.to_string()))?
}

fn load(network: &Network) -> Result<RootCertStore, Failure> {
    let mut roots = RootCertStore::empty();
    for file in network.cert_file.iter().chain(&network.extra_cert_file) {
        add_file(&mut roots, file)?;
    }
    // As with OpenSSL, a folder may be absent, or hold other files.
    for folder in &network.cert_dirs {
        roots.add_parsable_certificates(load_certs_from_paths(None, Some(folder)).certs);
    }
    if network.cert_file.is_none() && network.cert_dirs.is_empty() {
        roots.add_parsable_certificates(load_native_certs().certs);
    }
    if roots.is_empty() {
        return Err(unusable("found no root certificates; install the system's, or set SSL_CERT_FILE".to_owned()));
    }
    Ok(roots)
}

fn add_file(roots: &mut RootCertStore, file: &Path) -> Result<(), Failure> {
    let found = load_certs_from_paths(Some(file), None);
    let (added, _) = roots.add_parsable_certificates(found.certs);
    if added > 0 {
        return Ok(());
    }
    let why = found.errors.first().map_or_else(|| "it holds no PEM certificate".to_owned(), ToString::to_string);
    Err(unusable(format!("cannot use {}: {why}", file.display())))
}

fn unusable(why: String) -> Failure {
    Failure::fatal(ErrorKind::ConnectionFailed, format!("cannot set up TLS: {why}"))
}
