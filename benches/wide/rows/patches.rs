//! Patches, with the turn's diff after each.

use rookery_scripted::Step;

use crate::{
    Outcome, ensure,
    inputs::{Inputs, joined},
    meter::Cost,
    site::Site,
    table::Row,
};

const CONTEXT: usize = 3;
/// From one hunk to the next.
const STRIDE: usize = 12;
/// Of an ordinary source file.
const FILE_LINES: usize = 300;
const MARK: &str = " // changed";

/// A file, and what patches make of it.
struct File {
    name: String,
    lines: Vec<String>,
}

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("patch: many files", (10, "files"), async |site, n| {
            let mut files = write_files(site, n)?;
            let updates = files.iter_mut().map(|file| file.update([STRIDE], str::to_owned)).collect();
            apply(site, vec![updates], &files).await
        }),
        Row::new("patch: many hunks", (50, "hunks"), async |site, n| {
            hunks(site, Inputs::new().code((n + 1) * STRIDE), str::to_owned).await
        }),
        Row::new("patch: fuzzy context", (50, "hunks"), async |site, n| {
            let lines = Inputs::new().code((n + 1) * STRIDE).iter().map(|line| line.replace('(', "(“")).collect();
            hunks(site, lines, |line| line.trim().replace('“', "\"")).await
        }),
        Row::new("patch: repetitive lines", (50, "hunks"), async |site, n| {
            hunks(site, (0..(n + 1) * STRIDE).map(|number| format!("{},", number % 2)).collect(), str::to_owned).await
        }),
        Row::new("patch: a large file", (1500, "lines"), async |site, n| {
            let mut file = File::write(site, "large.rs".into(), Inputs::new().code(n))?;
            let update = file.update([STRIDE, n / STRIDE * STRIDE - STRIDE], str::to_owned);
            apply(site, vec![update], &[file]).await
        }),
        Row::new("patch: a file written anew", (300, "lines"), rewrite),
        Row::new("patches: a file each", (10, "patches"), async |site, n| {
            let mut files = write_files(site, n)?;
            let updates = files.iter_mut().map(|file| file.update([STRIDE, FILE_LINES - STRIDE], str::to_owned));
            apply(site, updates.collect(), &files).await
        }),
        Row::new("patches: one file", (10, "patches"), async |site, n| {
            let mut file = File::write(site, "one.rs".into(), Inputs::new().code((n + 1) * STRIDE))?;
            let updates = (1..=n).map(|hunk| file.update([hunk * STRIDE], str::to_owned)).collect();
            apply(site, updates, &[file]).await
        }),
    ]
}

impl File {
    fn write(site: &Site, name: String, lines: Vec<String>) -> Outcome<Self> {
        site.write(&name, joined(&lines)).map(|()| Self { name, lines })
    }

    /// The part of a patch that marks these lines. It quotes the file as `recall` has it.
    fn update(&mut self, changed: impl IntoIterator<Item = usize>, recall: fn(&str) -> String) -> String {
        let mut update = format!("*** Update File: {}\n", self.name);
        for at in changed {
            let quote = |lines: &[String]| lines.iter().map(|line| format!(" {}\n", recall(line))).collect::<String>();
            let (above, below) = (quote(&self.lines[at - CONTEXT..at]), quote(&self.lines[at + 1..][..CONTEXT]));
            let old = recall(&self.lines[at]);
            self.lines[at] += MARK;
            update += &format!("@@\n{above}-{old}\n+{}\n{below}", self.lines[at]);
        }
        update
    }
}

fn write_files(site: &Site, count: usize) -> Outcome<Vec<File>> {
    let mut inputs = Inputs::new();
    let name = |number: usize| format!("src/module{}/file{number}.rs", number / 10);
    (0..count).map(|number| File::write(site, name(number), inputs.code(FILE_LINES))).collect()
}

async fn hunks(site: &Site<'_>, lines: Vec<String>, recall: fn(&str) -> String) -> Outcome<Cost> {
    let mut file = File::write(site, "hunks.rs".into(), lines)?;
    let update = file.update((STRIDE..file.lines.len()).step_by(STRIDE), recall);
    apply(site, vec![update], &[file]).await
}

/// Only the lines that all code repeats stay, which is the hard case for a diff.
async fn rewrite(site: &Site<'_>, lines: usize) -> Outcome<Cost> {
    let mut inputs = Inputs::new();
    let mut file = File::write(site, "anew.rs".into(), inputs.code(lines))?;
    file.lines = inputs.code(lines);
    file.lines[0] += MARK;
    apply(site, vec![format!("*** Add File: {}\n+{}\n", file.name, file.lines.join("\n+"))], &[file]).await
}

async fn apply(site: &Site<'_>, patches: Vec<String>, files: &[File]) -> Outcome<Cost> {
    let steps = patches.iter().map(|patch| Step::patch(format!("*** Begin Patch\n{patch}*** End Patch")));
    let (played, cost) = site.time_turn(steps.collect()).await?;
    played.items_of("fileChange", patches.len())?;
    for file in files {
        // Among repeated lines a hunk fits early, so only the marks are counted.
        let marks = file.lines.iter().filter(|line| line.ends_with(MARK)).count();
        ensure(site.read(&file.name)?.matches(MARK).count() == marks, format!("{} lacks a change", file.name))?;
        ensure(played.diff.contains(&file.name), format!("the turn's diff lacks {}", file.name))?;
    }
    Ok(cost)
}
