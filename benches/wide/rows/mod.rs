//! What is measured. A row prepares its input, times only the work, and checks the result.

mod commands;
mod extensions;
mod files;
mod followers;
mod patches;
mod transfers;
mod turns;
mod workspaces;

use crate::table::Row;

const KB: usize = 1000;

pub fn all() -> Vec<Row> {
    let topics = [
        turns::rows(),
        commands::rows(),
        patches::rows(),
        extensions::rows(),
        files::rows(),
        transfers::rows(),
        workspaces::rows(),
        followers::rows(),
    ];
    topics.into_iter().flatten().collect()
}
