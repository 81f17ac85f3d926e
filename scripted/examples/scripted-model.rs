//! The scripted model as a process, for tests in other languages.
//!
//! It prints its base URL, opens the gate that each line of stdin names, and exits when stdin ends.

use std::io;

use rookery_scripted::ScriptedModel;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let model = ScriptedModel::start().await?;
    println!("{}", model.base_url());
    let mut gates = BufReader::new(stdin()).lines();
    while let Some(gate) = gates.next_line().await? {
        model.open_gate(&gate);
    }
    Ok(())
}
