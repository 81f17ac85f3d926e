//! Runs one turn and streams its answer: `one-turn PATH_OF_ROOKERY PROMPT`.

use std::{env, error::Error, process::Stdio};

use rookery_client::{Client, Event};
use rookery_protocol::{Notification, ThreadStartParams, TurnStartParams, UserInput};
use tokio::process::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (program, prompt) = env::args().nth(1).zip(env::args().nth(2)).ok_or("give a program and a prompt")?;
    let server = Command::new(program).arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (reader, writer) = server.stdout.zip(server.stdin).ok_or("the server has no pipes")?;
    let client = Client::new(reader, writer);

    client.initialize("one_turn").await?;
    let thread = client.request(ThreadStartParams::default()).await?.thread;
    let turn = client.request(TurnStartParams::new(thread.id, vec![UserInput::text(prompt)])).await?.turn;
    loop {
        match client.next().await? {
            Event::Notification(notification) => match *notification {
                Notification::AgentMessageDelta(text) => print!("{}", text.delta),
                Notification::TurnCompleted(ended) if ended.turn.id == turn.id => {
                    println!();
                    return ended.turn.error.map_or(Ok(()), |error| Err(error.message.into()));
                }
                _ => {}
            },
            Event::Request(id, _) => client.refuse(&id, "nobody is there to answer").await?,
            Event::Other(_) => {}
        }
    }
}
