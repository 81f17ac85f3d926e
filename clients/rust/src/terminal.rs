//! Showing text that models and commands wrote, without letting it drive the terminal.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

/// Spells out each character that could move the cursor, start an escape code or reorder the line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\r' => {}
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(character.escape_unicode()),
            _ if character.is_control() => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Writes a line to stderr, made printable. Work goes on if nobody reads it.
pub fn tell(line: &str) {
    tell_part(&format!("{line}\n"));
}

pub(crate) fn tell_part(text: &str) {
    let _ = io::stderr().write_all(printable(text).as_bytes());
}

/// Writes a line to stdout, where `println!` would panic on a closed pipe.
pub fn print_line(line: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{line}")?;
    stdout.flush()
}

/// Writes a line to stdout, made printable.
pub fn show(line: &str) -> io::Result<()> {
    print_exactly(&format!("{}\n", printable(line)))
}

pub(crate) fn show_json(value: &impl Serialize) -> io::Result<()> {
    print_exactly(&format!("{}\n", serde_json::to_string_pretty(value)?))
}

/// Writes to stdout, and changes nothing unless that is a terminal. A reader such as `head` may leave early.
pub(crate) fn print_exactly(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { &printable(text) } else { text };
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_spelled_out_and_text_is_kept() {
        assert_eq!(printable("a\x1b[2J\u{9b}b\x07\r\n\tñ\u{202e}"), "a\\u{1b}[2J\\u{9b}b\\u{7}\n\tñ\\u{202e}");
    }
}
