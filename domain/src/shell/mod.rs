//! What a shell script does, where its grammar makes that plain.

mod grammar;
mod programs;
mod reading;
#[cfg(test)]
mod tests;

pub use programs::{bare_words, calls_anywhere, is_open_ended, program_name};
pub use reading::{Purpose, purpose};

/// Programs with fixed arguments, joined by `;`, `&&`, `||`, `|` and line ends. Nothing in it is substituted or
/// assigned, and nothing is redirected but to `/dev/null` or between stdout and stderr.
#[derive(Debug, Default, PartialEq)]
pub struct Script<'a> {
    pub calls: Vec<Call<'a>>,
    /// It has a pipe, a redirection or a pattern, so its calls' words do not tell all.
    pub has_riders: bool,
}

#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    pub source: &'a str,
    /// Without their quotes. The first is the program.
    pub words: Vec<String>,
    /// It reads what the call before it prints.
    pub is_piped: bool,
    /// A pattern among its words could match a file whose name looks like an option.
    pub may_gain_options: bool,
}

impl<'a> Script<'a> {
    /// Nothing if the script is more than that, or too large.
    pub fn parse(text: &'a str) -> Option<Self> {
        grammar::parse(text)
    }

    /// Only if each of its calls is known to change nothing. Most others are told by their first word, unparsed.
    pub fn parse_if_read_only(text: &'a str) -> Option<Self> {
        text.split([' ', '\t', '\n', ';', '|', '&']).find(|word| !word.is_empty()).filter(|it| reading::knows(it))?;
        Self::parse(text).filter(|script| script.calls.iter().all(reading::is_read_only))
    }
}
