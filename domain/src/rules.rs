//! What the user has said, once and for all, of commands that start with certain words.

use crate::shell;

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// The alternatives for each of the first words.
    pub pattern: Vec<Vec<String>>,
    pub ruling: Ruling,
    pub justification: Option<String>,
}

/// In order of strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Allow,
    AllowInSandbox,
    Prompt,
    Forbid,
}

impl Rule {
    pub fn allows(&self, words: &[String], confined: bool) -> bool {
        (self.ruling == Ruling::Allow || (confined && self.ruling == Ruling::AllowInSandbox))
            && self.matches(words.iter().map(String::as_str))
    }

    /// A program is the same program under any path.
    fn restricts(&self, words: &[String]) -> bool {
        let words = || words.iter().map(String::as_str);
        self.matches(words()) || self.matches(words().take(1).map(shell::program_name).chain(words().skip(1)))
    }

    fn matches<'a>(&self, mut words: impl Iterator<Item = &'a str>) -> bool {
        self.pattern.iter().all(|choices| words.next().is_some_and(|word| choices.iter().any(|choice| choice == word)))
    }
}

/// The strictest of the rules that prompt for, or forbid, a call anywhere in `script`.
pub fn restriction<'a>(rules: &'a [Rule], script: &str) -> Option<&'a Rule> {
    let mut strict = rules.iter().filter(|rule| rule.ruling >= Ruling::Prompt).peekable();
    strict.peek()?;
    let strictest = |applies: &dyn Fn(&Rule) -> bool| strict.filter(|it| applies(it)).max_by_key(|rule| rule.ruling);
    match shell::calls_anywhere(script) {
        Some(calls) => strictest(&|rule| calls.iter().any(|words| rule.restricts(words))),
        // Without its structure, any word might be a program.
        None => {
            let words = shell::bare_words(script);
            strictest(&|rule| (0..words.len()).any(|start| rule.restricts(&words[start..])))
        }
    }
}
