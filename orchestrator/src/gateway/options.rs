//! The flags of `serve`, and of `app-server` where that listens.

use std::{path::PathBuf, time::Duration};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Network")]
pub struct Options {
    /// A certificate chain in PEM, with which every TCP address is served over TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Serve an address other than loopback without TLS, as behind a proxy or in a private network
    #[arg(long)]
    pub allow_plaintext: bool,
    /// A name under which clients reach the server, besides localhost and IP addresses
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// An origin whose pages may connect, besides the server's own, such as http://localhost:5173
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// How often to check that a client is still there. It may miss three checks
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds)]
    pub heartbeat: Duration,
    #[command(flatten)]
    pub auth: AuthOptions,
}

#[derive(Debug, clap::Args)]
pub struct AuthOptions {
    /// How clients prove who they are. By default, with a token that is made on the first start
    #[arg(long, value_name = "MODE")]
    pub ws_auth: Option<AuthMode>,
    /// A file that holds the token
    #[arg(long, value_name = "FILE", group = "credential")]
    pub ws_token_file: Option<PathBuf>,
    /// The SHA-256 digest of the token
    #[arg(long, value_name = "HEX", group = "credential")]
    pub ws_token_sha256: Option<String>,
    /// A file that holds the secret with which JSON web tokens are signed, by HS256
    #[arg(long, value_name = "FILE", group = "credential", required_if_eq("ws_auth", "signed-bearer-token"))]
    pub ws_shared_secret_file: Option<PathBuf>,
    /// The issuer that signed tokens must name
    #[arg(long, value_name = "ISSUER")]
    pub ws_issuer: Option<String>,
    /// The audience that signed tokens must name
    #[arg(long, value_name = "AUDIENCE")]
    pub ws_audience: Option<String>,
    /// How far the signer's clock may be off [default: 30]
    #[arg(long, value_name = "SECONDS")]
    pub ws_max_clock_skew_seconds: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum AuthMode {
    CapabilityToken,
    SignedBearerToken,
}

impl Options {
    /// As with no flags.
    pub fn local() -> Self {
        #[derive(clap::Parser)]
        struct Flags {
            #[command(flatten)]
            options: Options,
        }
        <Flags as clap::Parser>::parse_from([""]).options
    }
}

impl AuthOptions {
    pub fn is_default(&self) -> bool {
        self.ws_token_file.is_none() && self.ws_token_sha256.is_none() && self.ws_shared_secret_file.is_none()
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.01 to 3600")
}
