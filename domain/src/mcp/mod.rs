//! MCP servers: their settings, which live in memory only, and the calls to them, which are logged.

mod call;
mod result;
mod server;

pub use call::*;
pub use result::*;
pub use server::*;
