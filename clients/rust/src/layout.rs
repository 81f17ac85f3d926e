//! Tables and trees of text.

use std::path::PathBuf;

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use crate::{terminal::printable, units::count};

/// Printable text that takes one line, and as many columns as it measures.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// [`one_line`], cut to this many columns.
pub fn fitted(text: &str, columns: usize) -> String {
    truncate_str(&one_line(text), columns, "…").into_owned()
}

/// Rows with their cells aligned. A column that is empty in every row is left out.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let used: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    rows.insert(0, headings.map(str::to_owned));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = used.iter().map(|&column| pad_str(&row[column], widths[column], Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Values behind their names, one a line. A name without a value is left out.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let facts: Vec<_> = facts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    facts.iter().map(|(name, value)| format!("{name:<width$}  {}", one_line(value))).collect::<Vec<_>>().join("\n")
}

/// How many files, and then each on a line.
pub fn changed_files(files: &[PathBuf]) -> String {
    let names: String = files.iter().map(|file| format!("\n  {}", one_line(&file.to_string_lossy()))).collect();
    count(files.len() as u64, "file") + &names
}

pub struct Node {
    label: String,
    children: Vec<Node>,
}

impl Node {
    pub fn new(label: String, children: impl IntoIterator<Item = Self>) -> Self {
        Self { label, children: children.into_iter().collect() }
    }

    pub fn leaf(label: String) -> Self {
        Self::new(label, [])
    }

    pub fn draw(&self) -> String {
        let mut lines = Vec::new();
        self.draw_into("", "", &mut lines);
        lines.join("\n")
    }

    fn draw_into(&self, branch: &str, indent: &str, lines: &mut Vec<String>) {
        lines.push(format!("{branch}{}", one_line(&self.label)));
        for (position, child) in self.children.iter().enumerate() {
            let (branch, stem) =
                if position + 1 == self.children.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
            child.draw_into(&format!("{indent}{branch}"), &format!("{indent}{stem}"), lines);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_line_up_whatever_they_hold() {
        let rows = [["日本", "", "x"], ["a\n\x1b", "", ""]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["A", "B", "C"], rows), "A         C\n日本      x\na \\u{1b}");
    }
}
