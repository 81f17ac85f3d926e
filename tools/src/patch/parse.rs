//! The patch format, read as leniently as is safe.

use super::{
    PatchError,
    error::excerpt,
    limits::{MAX_HUNKS, MAX_OPERATIONS, MAX_PATH_BYTES, is_oversized},
};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

#[derive(Debug, PartialEq)]
pub enum Operation<'a> {
    Add { path: &'a str, content: String },
    Delete { path: &'a str },
    Update { path: &'a str, move_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk<'a> {
    /// Lines to find one after another, such as a class and then its method, before the hunk's own.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<HunkLine<'a>>,
    pub at_end_of_file: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HunkLine<'a> {
    Context(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

pub fn parse(patch: &str) -> Result<Vec<Operation<'_>>, PatchError> {
    if is_oversized(patch.as_bytes()) {
        return Err(PatchError::TooLarge);
    }
    let mut parser = Parser::open(patch.trim_start_matches('\u{feff}'))?;
    let mut operations = Vec::new();
    while let Some(operation) = parser.operation()? {
        operations.push(operation);
        if operations.len() > MAX_OPERATIONS {
            return Err(PatchError::TooLarge);
        }
    }
    if operations.is_empty() {
        return Err(parser.error("the patch names no file"));
    }
    Ok(operations)
}

struct Parser<'a> {
    /// Up to the line that ends the patch.
    lines: Vec<&'a str>,
    next: usize,
    hunk_marks: usize,
}

impl<'a> Parser<'a> {
    fn open(patch: &'a str) -> Result<Self, PatchError> {
        let mut lines: Vec<&str> = patch.split('\n').collect();
        let (begin, end) = find_envelope(&lines)?;
        lines.truncate(end);
        // The first line shows what was done to the patch as a whole, rather than meant for a file.
        let is_crlf = lines[begin].ends_with('\r');
        let indent = &lines[begin][..lines[begin].len() - lines[begin].trim_start().len()];
        let is_indented = lines[begin..].iter().all(|line| line.starts_with(indent) || line.trim().is_empty());
        for line in &mut lines[begin..] {
            if is_crlf {
                *line = line.strip_suffix('\r').unwrap_or(line);
            }
            if is_indented {
                *line = line.strip_prefix(indent).unwrap_or_default();
            }
        }
        Ok(Self { lines, next: begin + 1, hunk_marks: 0 })
    }

    fn operation(&mut self) -> Result<Option<Operation<'a>>, PatchError> {
        self.skip_blank_lines();
        if self.peek().is_none() {
            Ok(None)
        } else if let Some(path) = self.header(ADD)? {
            Ok(Some(Operation::Add { path, content: self.added_content()? }))
        } else if let Some(path) = self.header(DELETE)? {
            Ok(Some(Operation::Delete { path }))
        } else if let Some(path) = self.header(UPDATE)? {
            let (move_to, hunks) = (self.header(MOVE)?, self.hunks()?);
            if move_to.is_none() && hunks.is_empty() {
                return Err(self.error(format!("the update of {path} has no hunk")));
            }
            Ok(Some(Operation::Update { path, move_to, hunks }))
        } else {
            Err(self.unexpected(&format!("expected `{ADD}`, `{UPDATE}` or `{DELETE}` and a path")))
        }
    }

    fn header(&mut self, marker: &str) -> Result<Option<&'a str>, PatchError> {
        let Some(path) = self.peek().and_then(|line| line.trim().strip_prefix(marker)).map(str::trim) else {
            return Ok(None);
        };
        if path.is_empty() || path.ends_with('/') || path.contains('\0') || path.len() > MAX_PATH_BYTES {
            return Err(self.unexpected("expected the path of a file"));
        }
        self.next += 1;
        Ok(Some(path))
    }

    fn added_content(&mut self) -> Result<String, PatchError> {
        let mut content = String::new();
        loop {
            let blank_lines = self.skip_blank_lines();
            let Some(line) = self.peek() else { return Ok(content) };
            if let Some(text) = line.strip_prefix('+') {
                content.extend(std::iter::repeat_n("\n", blank_lines).chain([text, "\n"]));
            } else if line.trim() != END_OF_FILE {
                let is_header = line.trim_start().starts_with("***");
                return if is_header { Ok(content) } else { Err(self.unexpected("a new file's lines start with `+`")) };
            }
            self.next += 1;
        }
    }

    fn hunks(&mut self) -> Result<Vec<Hunk<'a>>, PatchError> {
        let mut hunks = Vec::new();
        loop {
            let hunk = self.hunk()?;
            if !hunk.lines.is_empty() {
                hunks.push(hunk);
            }
            self.skip_blank_lines();
            if !self.peek().is_some_and(|line| line.starts_with("@@")) {
                return Ok(hunks);
            }
        }
    }

    fn hunk(&mut self) -> Result<Hunk<'a>, PatchError> {
        let mut hunk = Hunk::default();
        // Blank lines are context that lost its space, unless they only set the next section apart.
        let mut blank_lines = 0;
        while let Some(line) = self.peek().map(|line| line.strip_suffix('\r').unwrap_or(line)) {
            let content = match line.split_at_checked(1) {
                Some((" ", text)) => Some(HunkLine::Context(text)),
                Some(("-", text)) => Some(HunkLine::Removed(text)),
                Some(("+", text)) => Some(HunkLine::Added(text)),
                _ => None,
            };
            if content.is_some() || line.trim() == END_OF_FILE {
                hunk.lines.extend(std::iter::repeat_n(HunkLine::Context(""), blank_lines).chain(content));
                hunk.at_end_of_file = content.is_none();
                blank_lines = 0;
            } else if let Some(rest) = line.strip_prefix("@@") {
                if !hunk.lines.is_empty() {
                    break;
                }
                hunk.anchors.extend(anchor(rest));
                blank_lines = 0;
                self.hunk_marks += 1;
                if self.hunk_marks > MAX_HUNKS {
                    return Err(PatchError::TooLarge);
                }
            } else if line.trim().is_empty() {
                blank_lines += 1;
            } else if line.starts_with("***") {
                break;
            } else if !line.starts_with("\\ No newline") {
                return Err(self.unexpected("a hunk's lines start with a space, `-` or `+`"));
            }
            self.next += 1;
            if hunk.at_end_of_file {
                break;
            }
        }
        Ok(hunk)
    }

    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.next).copied()
    }

    fn skip_blank_lines(&mut self) -> usize {
        let count = self.lines[self.next..].iter().take_while(|line| line.trim().is_empty()).count();
        self.next += count;
        count
    }

    fn error(&self, problem: impl Into<String>) -> PatchError {
        syntax_error(self.next, problem)
    }

    fn unexpected(&self, rule: &str) -> PatchError {
        self.error(format!("{rule}, but found: {}", excerpt(self.peek().as_slice())))
    }
}

/// The indexes of the first and last line, inside any blank lines and a shell's heredoc.
fn find_envelope(lines: &[&str]) -> Result<(usize, usize), PatchError> {
    let mut filled = lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| !line.is_empty());
    let (mut first, mut last) = (filled.next(), filled.next_back());
    if let Some((command, word)) = first.and_then(|(_, line)| line.split_once("<<")) {
        // Any other command, such as a `cd`, would change what the paths mean.
        if matches!(command.trim(), "" | "apply_patch") {
            first = filled.next();
            if last.is_some_and(|(_, line)| line == word.trim_matches(['-', ' ', '\'', '"'])) {
                last = filled.next_back();
            }
        }
    }
    match (first, last) {
        (Some((begin, BEGIN)), Some((end, END))) => Ok((begin, end)),
        (Some((begin, BEGIN)), _) => {
            Err(syntax_error(last.map_or(begin, |(end, _)| end), format!("the last line must be `{END}`")))
        }
        _ => Err(syntax_error(first.map_or(0, |(begin, _)| begin), format!("the first line must be `{BEGIN}`"))),
    }
}

/// The text after `@@`. A unified diff's line numbers are no anchor: models get them wrong.
fn anchor(rest: &str) -> Option<&str> {
    let text = rest.strip_prefix(' ').unwrap_or(rest);
    let is_range = |word: &str| word.starts_with('-') && word[1..].split(',').all(|it| it.parse::<u64>().is_ok());
    let text = text.strip_suffix("@@").map_or(text, str::trim_end);
    text.split_whitespace().next().filter(|word| !is_range(word)).map(|_| text)
}

fn syntax_error(index: usize, problem: impl Into<String>) -> PatchError {
    PatchError::Syntax { line: index + 1, problem: problem.into() }
}
