//! Overflows of the context window that a server does not report.
//!
//! Ollama drops the oldest messages of a prompt that is too long, and answers as if it had read them.

use rookery_domain::{Dialect, ErrorKind, Usage};

use crate::Failure;

/// Text takes 3 to 4.5 bytes a token, so these err on the side of a prompt that fits.
const BYTES_PER_TOKEN_TO_SEND: u64 = 5;
const BYTES_PER_TOKEN_TO_BELIEVE: u64 = 6;
/// No window is smaller, and over less text the ratio means little.
const SMALLEST_WINDOW: u64 = 1024;
const ADVICE: &str = "start Ollama with a larger OLLAMA_CONTEXT_LENGTH";

#[derive(Clone, Copy, Default)]
pub struct Fit {
    window: Option<u64>,
    /// Zero unless the server truncates in silence.
    text_bytes: u64,
}

impl Fit {
    pub fn new(dialect: Dialect, window: Option<u64>, text_bytes: usize) -> Self {
        Self { window, text_bytes: if dialect == Dialect::Ollama { text_bytes as u64 } else { 0 } }
    }

    pub fn check_prompt(self) -> Result<(), Failure> {
        match self.window.filter(|window| self.text_bytes / BYTES_PER_TOKEN_TO_SEND > *window) {
            Some(window) => {
                Err(overflow(format!("the prompt exceeds the context window of {window} tokens; {ADVICE}")))
            }
            None => Ok(()),
        }
    }

    pub fn check_usage(self, usage: Option<Usage>) -> Result<(), Failure> {
        let least = self.text_bytes / BYTES_PER_TOKEN_TO_BELIEVE;
        match usage.map(|usage| usage.input).filter(|read| least > SMALLEST_WINDOW && (1..least).contains(read)) {
            Some(read) => Err(overflow(format!("the server cut the prompt down to {read} tokens; {ADVICE}"))),
            None => Ok(()),
        }
    }

    /// Why a response ran out of tokens. Local servers give one reason for the window and for the limit on output.
    pub fn out_of_tokens(self, usage: Option<Usage>) -> Failure {
        let used = usage.map_or(0, |usage| usage.input.saturating_add(usage.output));
        match self.window.filter(|window| used >= window - window / 100) {
            Some(window) => overflow(format!("the response filled the context window of {window} tokens")),
            None => Failure::stopped(ErrorKind::Other, "max_output_tokens"),
        }
    }
}

fn overflow(message: String) -> Failure {
    Failure::fatal(ErrorKind::ContextWindowExceeded, message)
}
