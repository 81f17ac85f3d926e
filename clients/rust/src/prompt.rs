//! A prompt, from an argument and from stdin.

use std::{
    io::{self, IsTerminal, Read},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use crate::terminal::tell;

/// More than the host takes, so that it is the one to refuse, and an endless pipe ends.
const MAX_STDIN_BYTES: u64 = 32 << 20;
/// A script may have left stdin open by accident.
const SILENT_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum PromptError {
    #[error("there is no prompt: give it as an argument, or on stdin")]
    Missing,
    #[error("cannot read the prompt from stdin: {0}")]
    Stdin(#[from] io::Error),
}

/// The argument, followed by whatever is piped in. Only the argument `-` reads a terminal.
pub fn read(argument: Option<String>) -> Result<Option<String>, PromptError> {
    let asks_for_stdin = argument.as_deref() == Some("-");
    let piped = match (io::stdin().is_terminal(), asks_for_stdin) {
        (true, false) => String::new(),
        _ => read_stdin(!asks_for_stdin)?,
    };
    let parts = argument.filter(|_| !asks_for_stdin).into_iter().chain([piped]);
    let prompt = parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n");
    Ok(Some(prompt).filter(|prompt| !prompt.is_empty()))
}

fn read_stdin(explains_wait: bool) -> io::Result<String> {
    let (_reading, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if explains_wait && ended.recv_timeout(SILENT_WAIT) == Err(RecvTimeoutError::Timeout) {
            tell("waiting for the end of stdin, which is part of the prompt (`< /dev/null` leaves it out)");
        }
    });
    let mut bytes = Vec::new();
    io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut bytes)?;
    // A diff holds its files' bytes, in whatever encoding. A byte order mark is followed, and left out.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
