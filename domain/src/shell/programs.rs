//! Which programs a script may start, however tangled it is.

use super::{grammar, reading::is_in};

/// Whatever follows one of these decides what happens.
const RUN_ANYTHING: &str = "awk bash bun busybox command dash deno doas env eval exec find fish ksh lua nice node nohup \
    npx perl php pwsh python rm ruby setsid sh ssh su sudo time timeout uvx watch xargs zsh . source";
/// These do so too, until a subcommand is named.
const HAVE_SUBCOMMANDS: &str = "cargo docker gh git go kubectl npm pip pnpm podman uv yarn";

/// The words of each call, be it in a pipeline, a loop or a substitution. Nothing if the script cannot be parsed.
pub fn calls_anywhere(text: &str) -> Option<Vec<Vec<String>>> {
    let (tree, mut calls) = (grammar::tree(text)?, Vec::new());
    let mut unseen = vec![tree.root_node()];
    while let Some(node) = unseen.pop() {
        if node.kind() == "command" {
            let mut cursor = node.walk();
            let words = node
                .child_by_field_name("name")
                .into_iter()
                .chain(node.children_by_field_name("argument", &mut cursor));
            let words = words.filter_map(|word| shlex::split(text.get(word.byte_range())?)).flatten();
            calls.push(words.collect());
        }
        unseen.extend(node.named_children(&mut node.walk()));
    }
    Some(calls)
}

/// What lies between the shell's punctuation.
pub fn bare_words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || ";&|()<>`'\"\\".contains(c));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

pub fn program_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether to allow all that starts with these words is to allow about anything.
pub fn is_open_ended(prefix: &[String]) -> bool {
    let Some((program, arguments)) = prefix.split_first() else { return true };
    let name = program_name(program);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_general =
        is_in(RUN_ANYTHING, name) || is_in(RUN_ANYTHING, unversioned) || is_in(HAVE_SUBCOMMANDS, unversioned);
    let operands: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).cloned().collect();
    is_general && is_open_ended(&operands)
}
