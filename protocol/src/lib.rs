//! Wire types and JSON-RPC framing.
