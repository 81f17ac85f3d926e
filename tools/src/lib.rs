//! The agent's tools. They enforce what the policy decided, and never decide it.

pub mod patch;
