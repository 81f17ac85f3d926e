//! Tests through the real binary, one file a topic.

#![cfg(test)]

mod handshake;
mod kit;
