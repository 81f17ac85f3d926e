//! The shell and patch tools.
