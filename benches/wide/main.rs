//! Every feature through every interface, at its usual size and at ten times that.
//!
//! `cargo bench --bench wide -- patch`

mod app;
mod fronts;
mod inputs;
mod mcp_server;
mod meter;
mod rows;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod table;

use std::path::PathBuf;

use clap::Parser;
use support::Outcome;

#[derive(Parser)]
struct Options {
    /// Only the rows whose name holds one of these
    filters: Vec<String>,
    /// Multiplies every size. Up to 10, all stay within the documented limits
    #[arg(long, default_value = "1")]
    scale: std::num::NonZeroUsize,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
    /// Runs as the benchmark's own MCP server, with this many tools
    #[arg(long, hide = true)]
    mcp_tools: Option<usize>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    if let Some(tools) = options.mcp_tools {
        return mcp_server::serve(tools);
    }
    rookery_os::inherited::allow_many_files();
    let mut rows = rows::all();
    rows.retain(|row| options.filters.is_empty() || options.filters.iter().any(|part| row.name.contains(part)));
    table::print(&rows, &std::path::absolute(options.server)?, options.scale.get()).await
}

/// A row counts only if its work was really done.
fn ensure(holds: bool, otherwise: impl std::fmt::Display) -> Outcome {
    if holds { Ok(()) } else { Err(format!("{:.500}", otherwise.to_string()).into()) }
}
