//! A Rust client of the host, and the front ends built on it.
