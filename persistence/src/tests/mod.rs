//! These tests look at sled's keys and damage them, so they live inside the crate.

mod damage;
mod guards;
mod kit;
mod model;
mod transfer;
mod upkeep;
mod writes;
