//! The sled event log.
