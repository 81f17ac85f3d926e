//! Tests through the real binary, one file a topic.

#![cfg(test)]

mod approvals;
mod bad_input;
mod configuration;
mod demo;
mod exec;
mod handshake;
mod images;
mod items;
mod kit;
mod lists;
mod one_host;
mod retries;
mod sandbox;
mod store;
mod threads;
mod tools;
mod turns;
mod full_disk;
mod limits;
mod recovery;
mod supervision;
