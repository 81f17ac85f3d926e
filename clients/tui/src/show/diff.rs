//! Patches, in colour and with line numbers.

use std::path::Path;

use rookery_protocol::{FileUpdateChange, PatchChangeKind};

use super::{BAD, FAINT, GOOD, PLAIN, Rows, STRONG, span};

/// Git's format, or bare hunks. Shows at most `limit` of its lines, and returns how many are left out.
pub fn unified(rows: &mut Rows, diff: &str, limit: usize) -> usize {
    let (mut old, mut new, mut is_header, mut is_first) = (1, 1, false, true);
    let mut lines = diff.lines();
    for line in lines.by_ref().take(limit) {
        if let Some(names) = line.strip_prefix("diff --git ") {
            if !is_first {
                rows.blank();
            }
            let name = names.strip_prefix("a/").and_then(|names| names.split_once(" b/")).filter(|(a, b)| a == b);
            rows.text(name.map_or(names, |(name, _)| name), STRONG);
            is_header = true;
        } else if let Some(starts) = hunk_starts(line) {
            if !is_header && !is_first {
                rows.text("   ⋮", FAINT);
            }
            ((old, new), is_header) = (starts, false);
        } else if is_header {
            if !["index ", "--- ", "+++ "].iter().any(|noise| line.starts_with(noise)) {
                rows.text(line, FAINT);
            }
        } else {
            let (number, style, steps) = match line.bytes().next() {
                Some(b'+') => (new.to_string(), GOOD, (0, 1)),
                Some(b'-') => (old.to_string(), BAD, (1, 0)),
                Some(b'\\') => (String::new(), FAINT, (0, 0)),
                _ => (new.to_string(), PLAIN, (1, 1)),
            };
            // To Python or JavaScript, a carriage return ends a comment.
            rows.hang(span(format!("{number:>4} "), FAINT), [span(line.replace('\r', "\\r"), style)]);
            (old, new) = (old + steps.0, new + steps.1);
        }
        is_first = false;
    }
    lines.count()
}

fn hunk_starts(line: &str) -> Option<(u64, u64)> {
    let mut ranges = line.strip_prefix("@@ -")?.split(' ');
    let mut start = || ranges.next()?.split(',').next()?.parse::<u32>().ok().map(u64::from);
    start().zip(start())
}

/// One file of a patch item. Returns as [`unified`] does.
pub fn change(rows: &mut Rows, change: &FileUpdateChange, cwd: &Path, limit: usize) -> usize {
    let name = |path: &Path| path.strip_prefix(cwd).unwrap_or(path).display().to_string();
    let marked = |sign| change.diff.lines().map(|line| format!("{sign}{line}\n")).collect();
    let (note, diff): (String, String) = match &change.kind {
        PatchChangeKind::Add => (" new".into(), marked('+')),
        PatchChangeKind::Delete => (" deleted".into(), marked('-')),
        PatchChangeKind::Update { move_path } => {
            (move_path.iter().map(|to| format!(" → {}", name(to))).collect(), change.diff.to_string())
        }
    };
    let counts = [('+', GOOD), ('-', BAD)].into_iter().filter_map(|(sign, style)| {
        let count = diff.lines().filter(|line| line.starts_with(sign)).count();
        (count > 0).then(|| span(format!(" {sign}{count}"), style))
    });
    rows.hang(span("", PLAIN), [span(name(&change.path), STRONG), span(note, FAINT)].into_iter().chain(counts));
    unified(rows, &diff, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_carriage_return_inside_a_line_is_shown() {
        let mut rows = Rows::new(40usize);
        unified(&mut rows, "@@ -0,0 +1 @@\n+# note\rrun()\r\n", 99);
        assert_eq!(rows.lines[0].to_string(), r"   1 +# note\rrun()");
    }

    #[test]
    fn a_removed_line_that_looks_like_a_header_is_shown() {
        let mut rows = Rows::new(40usize);
        unified(&mut rows, "diff --git a/q b/q\nindex 1..2\n--- a/q\n+++ b/q\n@@ -7,2 +9 @@\n--- note\n kept\n", 99);
        assert_eq!(
            rows.lines.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["q", "   7 --- note", "   9  kept"]
        );
    }
}
