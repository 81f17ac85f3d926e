//! The hunks of a unified diff.

use std::time::Instant;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

const CONTEXT_LINES: usize = 3;

/// Lines end at `\n` alone, as they do for git, and their bytes are not touched.
pub fn hunks(old: &[u8], new: &[u8], deadline: Instant) -> Vec<u8> {
    let [old, new] = [old, new].map(lines);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut text = Vec::new();
    for group in group_diff_ops(operations, CONTEXT_LINES) {
        text.extend(header(&group).into_bytes());
        for (tag, old_range, new_range) in group.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                push_lines(&mut text, b' ', &old[old_range]);
            } else {
                push_lines(&mut text, b'-', &old[old_range]);
                push_lines(&mut text, b'+', &new[new_range]);
            }
        }
    }
    text
}

/// The lines that [`hunks`] would add and delete.
pub fn count(old: &[u8], new: &[u8], deadline: Instant) -> (u64, u64) {
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &lines(old), &lines(new), Some(deadline));
    let changed = operations.iter().map(DiffOp::as_tag_tuple).filter(|(tag, ..)| *tag != DiffTag::Equal);
    changed.fold((0, 0), |(added, deleted), (_, old, new)| (added + new.len() as u64, deleted + old.len() as u64))
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    let ends = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1).chain([bytes.len()]);
    let lines = ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end)..end]));
    lines.filter(|line| !line.is_empty()).collect()
}

fn header(group: &[DiffOp]) -> String {
    // Only a hunk at the top of the file starts without context.
    let (old_start, new_start) = match group.first() {
        Some(&DiffOp::Equal { old_index, new_index, .. }) => (old_index, new_index),
        _ => (0, 0),
    };
    let range = |start: usize, length: usize| match length {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{length}", start + 1),
    };
    let old = range(old_start, group.iter().map(|operation| operation.old_range().len()).sum());
    let new = range(new_start, group.iter().map(|operation| operation.new_range().len()).sum());
    format!("@@ -{old} +{new} @@\n")
}

fn push_lines(text: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        text.push(sign);
        text.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            text.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
