//! Where to listen.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    str::FromStr,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Address {
    Stdio,
    Tcp {
        at: SocketAddr,
        needs_tls: bool,
    },
    /// Without a path, where Codex's clients look by default.
    Unix(Option<PathBuf>),
}

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self::Tcp { at: (Ipv4Addr::LOCALHOST, port).into(), needs_tls: false }
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match url.split_once("://") {
            Some(("stdio", "")) => Ok(Self::Stdio),
            Some(("unix", path)) => Ok(Self::Unix((!path.is_empty()).then(|| path.into()))),
            Some((scheme @ ("ws" | "wss" | "http" | "https"), at)) => Ok(Self::Tcp {
                at: (at.trim_end_matches('/').replacen("localhost:", "127.0.0.1:", 1).parse())
                    .map_err(|_| "it needs an IP address and a port, as in ws://127.0.0.1:7665")?,
                needs_tls: matches!(scheme, "wss" | "https"),
            }),
            _ => Err("expected ws://IP:PORT, wss://IP:PORT, unix://, unix://PATH or stdio://"),
        }
    }
}
