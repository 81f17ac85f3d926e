//! The host and the command line.
