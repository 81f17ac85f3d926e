//! The providers, through real sockets on loopback.

#![allow(clippy::unwrap_used)]

mod failures;
mod network;
mod requests;
mod servers;
mod streaming;
mod support;
