//! The host, which routes each connection's requests to the actors, and the command line.

mod account;
mod cli;
mod connection;
mod gateway;
mod home;
mod host;
mod keepers;
mod methods;

pub use cli::{Process, run};
