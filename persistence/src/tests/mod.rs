//! These tests look at sled's keys and damage them, so they live inside the crate.

mod damage;
mod growth;
mod guards;
mod kit;
mod layers;
mod model;
mod timeline;
mod transfer;
mod upkeep;
mod writes;
