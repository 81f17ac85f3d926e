//! How a process attaches to its home's host: one line each way, and then the protocol.
//!
//! Apps pin their own binaries, so any release must attach to any host: fields are only ever added here.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// The subcommand that runs the host of the home that follows it.
pub const HOST_COMMAND: &str = "host";

/// What the host sends to a process that lent its stdio, once it is done with it. Without it, the host has died.
pub const GOODBYE: u8 = b'\n';

pub fn socket_path(home: &Path) -> PathBuf {
    home.join("rookery/host/socket")
}

/// What a connection brings with it. The host itself has no cwd, environment or flags.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hello {
    /// The attaching binary's version. An idle host gives way to a newer one.
    pub version: String,
    pub cwd: PathBuf,
    pub env: Vec<(OsText, OsText)>,
    /// The `-c key=value` flags, in order.
    pub overrides: Vec<String>,
    pub umask: Option<u32>,
    /// It has neither a low priority nor a hard resource limit. An idle host that has one gives way to it.
    #[serde(default)]
    pub unrestricted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The paths of files that no sandboxed command of any client may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<OsText>,
    #[serde(default)]
    pub skipped: Skipped,
}

/// The files that a connection does without. `requirements.toml` is never among them.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Skipped {
    /// The home's `config.toml`.
    pub user_config: bool,
    /// The `.rules` files of the home and of projects.
    pub rules: bool,
}

/// The connections of one `serve` process, which names itself by a random id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// Its own. While that lasts, the work of its clients goes on without them.
    Keeper(uuid::Uuid),
    /// One that it makes for a network client.
    Kept(uuid::Uuid),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Welcome {
    Attached,
    /// The host is on its way out: start another.
    Leaving,
    Refused {
        reason: String,
    },
}

/// An environment's names and values are nearly always Unicode, but need not be.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum OsText {
    Unicode(String),
    Native(OsString),
}

impl From<OsString> for OsText {
    fn from(text: OsString) -> Self {
        text.into_string().map_or_else(Self::Native, Self::Unicode)
    }
}

impl From<OsText> for OsString {
    fn from(text: OsText) -> Self {
        match text {
            OsText::Unicode(text) => text.into(),
            OsText::Native(text) => text,
        }
    }
}
