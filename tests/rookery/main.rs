//! Tests through the real binary, one file a topic.

#![cfg(test)]

mod accounts;
mod approvals;
mod bad_input;
mod budgets;
mod compaction;
mod compare_command;
mod comparisons;
mod config_methods;
mod configuration;
mod consulting;
mod demo;
mod doctor;
mod exec;
mod full_disk;
mod handshake;
mod images;
mod isolation;
mod items;
mod joining;
mod kit;
mod limits;
mod lists;
mod one_host;
mod planning;
mod projects;
mod providers;
mod rate_limits;
mod real_model;
mod recovery;
mod retries;
mod reviews;
mod rewind;
mod sandbox;
mod search;
mod store;
mod sub_agents;
mod supervision;
mod threads;
mod threads_command;
mod tools;
mod turns;
