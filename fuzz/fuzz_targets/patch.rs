//! A patch and, after a line of `====`, a file to find its hunks in. All is in memory: no path is ever opened.
#![no_main]

use std::path::Path;

use rookery_tools::patch::{Hunk, HunkLine, Operation, apply_hunks, parse};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (patch, file) = input.split_once("\n====\n").unwrap_or((&input, ""));
    let Ok(operations) = parse(patch) else { return };
    check_wrappings(patch, &operations);
    let mut added = 0;
    for operation in &operations {
        let (Operation::Add { path, .. } | Operation::Delete { path } | Operation::Update { path, .. }) = operation;
        assert!(!path.is_empty() && !path.contains(['\0', '\n']) && patch.contains(path));
        match operation {
            Operation::Add { content, .. } => added += content.matches('\n').count(),
            Operation::Update { hunks, .. } => {
                added += count(hunks, is_added);
                check_line_count(file, hunks);
                hunks.iter().for_each(check_own_text);
            }
            Operation::Delete { .. } => {}
        }
    }
    assert!(added >= patch.lines().filter(|line| line.starts_with('+')).count(), "an added line was dropped");
});

/// What models do to a patch as a whole must not change what it means.
fn check_wrappings(patch: &str, operations: &[Operation]) {
    if !patch.starts_with("*** Begin Patch\n") || patch.contains('\r') {
        return;
    }
    let heredoc = format!("apply_patch <<'EOF'\n{patch}\nEOF\n");
    let indented = format!("  {}", patch.replace('\n', "\n  "));
    for wrapped in [heredoc, indented, patch.replace('\n', "\r\n"), format!("\u{feff}\n\n{patch}\n\n")] {
        assert_eq!(parse(&wrapped).ok().as_deref(), Some(operations), "{wrapped:?}");
    }
}

/// Wherever the hunks are found, the file changes by exactly their lines.
fn check_line_count(file: &str, hunks: &[Hunk]) {
    let file = format!("{file}\n");
    let Ok(edited) = apply_hunks(file.as_bytes(), hunks, Path::new("file")) else { return };
    let lines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
    let removed = count(hunks, |line| matches!(line, HunkLine::Removed(_)));
    assert_eq!(lines(&edited) + removed, lines(file.as_bytes()) + count(hunks, is_added));
}

/// A hunk turns its own old lines into its own new ones.
fn check_own_text(hunk: &Hunk) {
    let side = |keeps: fn(&HunkLine) -> bool| -> String {
        let text = |(HunkLine::Context(text) | HunkLine::Removed(text) | HunkLine::Added(text)): &HunkLine| {
            format!("{text}\n")
        };
        hunk.lines.iter().filter(|line| keeps(line)).map(text).collect()
    };
    let (old, new) = (side(|line| !is_added(line)), side(|line| !matches!(line, HunkLine::Removed(_))));
    // Line ends and a byte order mark belong to the file, not to the hunk.
    if hunk.anchors.is_empty() && !old.contains(['\r', '\u{feff}']) {
        let edited = apply_hunks(old.as_bytes(), std::slice::from_ref(hunk), Path::new("file"));
        assert_eq!(edited.ok(), Some(new.into_bytes()), "{hunk:?}");
    }
}

fn is_added(line: &HunkLine) -> bool {
    matches!(line, HunkLine::Added(_))
}

fn count(hunks: &[Hunk], wanted: fn(&HunkLine) -> bool) -> usize {
    hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| wanted(line)).count()
}
