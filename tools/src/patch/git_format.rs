//! The headers and names of a diff, as git writes them.

use std::path::Path;

use rookery_os::bytes::OsStrExt;

/// One side of a file's diff.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    /// From the root.
    pub path: &'a Path,
    pub mode: GitMode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GitMode {
    File = 0o100644,
    Executable = 0o100755,
    Symlink = 0o120000,
}

/// A comment for the top of a diff, which git skips.
pub fn not_shown(path: &Path, reason: &str) -> String {
    format!("# Not shown ({reason}): {}\n", quoted("", path))
}

/// One file's part of a diff. It is empty if git would see no change.
pub fn section(old: Option<Label>, new: Option<Label>, hunks: &str) -> String {
    section_with(old, new, hunks, "")
}

pub fn binary_section(old: Option<Label>, new: Option<Label>, binary_patch: &str) -> String {
    section_with(old, new, "", binary_patch)
}

fn section_with(old: Option<Label>, new: Option<Label>, hunks: &str, binary_patch: &str) -> String {
    let Some(either) = old.or(new) else { return String::new() };
    let name = |prefix, side: Option<Label>| quoted(prefix, side.unwrap_or(either).path);
    let mut details = match [old, new].map(|side| side.map(|side| side.mode as u32)) {
        [None, Some(mode)] => format!("new file mode {mode:o}\n"),
        [Some(mode), None] => format!("deleted file mode {mode:o}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    if name("", old) != name("", new) {
        details += &format!("rename from {}\nrename to {}\n", name("", old), name("", new));
    }
    if !hunks.is_empty() {
        let label = |prefix, side: Option<Label>| match side.map(|_| name(prefix, side)) {
            None => "/dev/null".to_owned(),
            Some(name) if name.contains(' ') => name + "\t",
            Some(name) => name,
        };
        details += &format!("--- {}\n+++ {}\n{hunks}", label("a/", old), label("b/", new));
    }
    details += binary_patch;
    if details.is_empty() { details } else { format!("diff --git {} {}\n{details}", name("a/", old), name("b/", new)) }
}

fn quoted(prefix: &str, path: &Path) -> String {
    let mut name = prefix.to_owned();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => name.extend(['\\', character]),
                _ if character.is_ascii_control() => name += &format!("\\{:03o}", u32::from(character)),
                _ => name.push(character),
            }
        }
        name.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    if name.contains('\\') { format!("\"{name}\"") } else { name }
}
