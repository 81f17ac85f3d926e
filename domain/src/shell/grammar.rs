//! From bash's syntax tree to a [`Script`]. Each piece must be of a kind that is named here, and each byte accounted
//! for, since the grammar is not the shell's own and the two could differ on the rest.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{Call, Script};

const MAX_BYTES: usize = 8 << 10;
/// Each `&&` or `||` nests the list before it.
const MAX_DEPTH: usize = 64;
/// The parser reports its progress every hundred steps.
const MAX_REPORTS: usize = 100;
const BLANKS: [char; 2] = [' ', '\t'];
const HARMLESS_REDIRECTIONS: [&str; 6] = [">/dev/null", "1>/dev/null", "2>/dev/null", "2>&1", "1>&2", ">&2"];

pub fn parse(text: &str) -> Option<Script<'_>> {
    let is_odd = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(is_odd) || text.contains("\\\n") || text.contains("<<") {
        return None;
    }
    let (tree, mut reader) = (tree(text)?, Reader { text, script: Script::default(), end: 0, is_piped: false });
    reader.statement(tree.root_node(), 0)?;
    reader.skip_to(text.len())?;
    Some(reader.script).filter(|script| !script.calls.is_empty())
}

pub fn tree(text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    // To a shell all beyond ASCII is a letter. The grammar has other ideas, and its scanner is not safe with them.
    let ascii: Vec<u8> = text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'x' }).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut go_on = |state: &ParseState| {
        reports += 1;
        if state.has_error() || reports > MAX_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut go_on);
    let tree = parser.parse_with_options(&mut |at, _| ascii.get(at..).unwrap_or_default(), None, Some(options))?;
    (!tree.root_node().has_error()).then_some(tree)
}

struct Reader<'a> {
    text: &'a str,
    script: Script<'a>,
    /// Up to where the text has been read.
    end: usize,
    is_piped: bool,
}

impl<'a> Reader<'a> {
    fn statement(&mut self, node: Node, depth: usize) -> Option<()> {
        match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" if depth < MAX_DEPTH => {
                return node.children(&mut node.walk()).try_for_each(|child| self.statement(child, depth + 1));
            }
            "command" => self.call(node)?,
            ";" | "&&" | "||" => {}
            "|" => (self.is_piped, self.script.has_riders) = (true, true),
            "file_redirect" if HARMLESS_REDIRECTIONS.contains(&&*self.source(node)?.replace("> ", ">")) => {
                self.script.has_riders = true;
            }
            _ => return None,
        }
        self.skip_to(node.start_byte())?;
        self.end = node.end_byte();
        Some(())
    }

    fn skip_to(&self, start: usize) -> Option<()> {
        self.text.get(self.end..start)?.chars().all(|c| c == '\n' || BLANKS.contains(&c)).then_some(())
    }

    fn call(&mut self, node: Node) -> Option<()> {
        let (source, is_piped) = (self.source(node)?, std::mem::take(&mut self.is_piped));
        let (mut call, mut end) = (Call { source, words: Vec::new(), is_piped, may_gain_options: false }, None);
        for child in node.children(&mut node.walk()) {
            let gap = self.text.get(end.unwrap_or(child.start_byte())..child.start_byte())?;
            if !gap.trim_matches(BLANKS).is_empty() || gap.is_empty() != end.is_none() {
                return None;
            }
            let is_pattern = self.is_pattern(child)?;
            let [word] = <[String; 1]>::try_from(shlex::split(self.source(child)?)?).ok()?;
            if end.is_none() && (is_pattern || word.contains('=')) {
                return None;
            }
            self.script.has_riders |= is_pattern;
            call.may_gain_options |= is_pattern && word.starts_with(['-', '*', '?', '[']);
            call.words.push(word);
            end = Some(child.end_byte());
        }
        self.script.calls.push(call);
        Some(())
    }

    /// Whether the shell replaces a word with paths. Nothing if it does any more than that.
    fn is_pattern(&self, node: Node) -> Option<bool> {
        let source = self.source(node)?;
        let mut cursor = node.walk();
        match node.kind() {
            "command_name" | "concatenation" => {
                node.children(&mut cursor).try_fold(false, |found, piece| Some(self.is_pattern(piece)? | found))
            }
            "raw_string" => Some(false),
            "string" => {
                let is_text = node.named_children(&mut cursor).all(|piece| piece.kind() == "string_content");
                let may_expand = |c, rest: &str| c == '`' || (c == '$' && !rest.starts_with(['"', '|', ')', ' ']));
                (is_text && !unescaped(source).any(|(c, rest)| may_expand(c, rest))).then_some(false)
            }
            "word" | "number" => {
                let is_known = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "-_./:,=+@%^!~*?[]".contains(c);
                let has_home = source.starts_with(['~', '=']) || source.contains("=~") || source.contains(":~");
                let is_pattern = has_home || unescaped(source).any(|(c, _)| "*?[".contains(c));
                unescaped(source).all(|(c, _)| is_known(c)).then_some(is_pattern)
            }
            _ => None,
        }
    }

    fn source(&self, node: Node) -> Option<&'a str> {
        self.text.get(node.byte_range())
    }
}

/// The characters that no backslash protects, each with the text after it.
fn unescaped(text: &str) -> impl Iterator<Item = (char, &str)> {
    let mut rest = text.chars();
    std::iter::from_fn(move || {
        loop {
            match rest.next()? {
                '\\' => drop(rest.next()),
                c => return Some((c, rest.as_str())),
            }
        }
    })
}
