//! What the benchmarks share.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod app;
pub mod gateway;
pub mod processes;
pub mod prose;
pub mod report;
pub mod site;

use std::{env, error::Error, process};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Exits at once under `cargo test --all-targets`, which runs benchmarks too, but without `--bench`.
pub fn options<T: clap::Parser>() -> T {
    let (flag, arguments): (Vec<_>, Vec<_>) = env::args_os().partition(|argument| argument == "--bench");
    if flag.is_empty() {
        eprintln!("This is no test: use `cargo bench --bench {}`.", env!("CARGO_CRATE_NAME"));
        process::exit(0);
    }
    T::parse_from(arguments)
}
