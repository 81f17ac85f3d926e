//! The supervision tree and the feeds.
