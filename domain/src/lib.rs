//! Events, settings, policy and the state machine of a thread.
