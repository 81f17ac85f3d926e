//! Lets `git init` and `git clone` work where there was no repository, but keeps nothing that git would run.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::FileType;

use super::undo::{Folder, Undo};
use crate::process::plan::Snapshot;

/// The settings, by section, that name no program and no other file.
const HARMLESS: [(&str, &[&str]); 8] = [
    (
        "core",
        &["repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "symlinks", "autocrlf"],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("user", &["name", "email"]),
    ("init", &["defaultbranch"]),
    ("commit", &["gpgsign"]),
    ("pull", &["rebase", "ff"]),
    ("remote", &["url", "fetch", "tagopt"]),
    ("branch", &["remote", "merge", "rebase"]),
];

/// These hold or point to further configuration, or to commands for a rebase to run.
const UNCHECKED: [&str; 5] = ["commondir", "config.worktree", "modules", "worktrees", "rebase-merge"];

pub fn disarm(undo: &mut Undo, folder: &Folder, name: &OsStr) -> io::Result<()> {
    if folder.file_type(name)? != Some(FileType::Directory) {
        return undo.move_aside(folder, name);
    }
    let repository = undo.enter(folder, name)?;
    UNCHECKED.iter().try_for_each(|name| undo.move_aside(&repository, name.as_ref()))?;

    let hooks = OsStr::new("hooks");
    if repository.file_type(hooks)? == Some(FileType::Directory) {
        undo.keep_only(&undo.enter(&repository, hooks)?, |hook| hook.as_encoded_bytes().ends_with(b".sample"))?;
    } else {
        undo.move_aside(&repository, hooks)?;
    }

    let config = OsStr::new("config");
    let harmless = match Snapshot::at(repository.handle.as_fd(), config) {
        Ok(Snapshot::File { mode, contents }) => Snapshot::File { mode, contents: harmless_lines(&contents) },
        _ => Snapshot::Missing,
    };
    undo.restore(&repository, config, &harmless)
}

/// Keeps only lines in the plain form that git itself writes, so that git cannot read them differently.
fn harmless_lines(config: &[u8]) -> Vec<u8> {
    let mut allowed: &[&str] = &[];
    let mut kept = Vec::new();
    for raw in config.split_inclusive(|&byte| byte == b'\n') {
        let line = String::from_utf8_lossy(raw).trim_ascii().to_ascii_lowercase();
        let plain = !line.contains(|character: char| character == '\\' || character.is_control() && character != '\t');
        let keep = if line.starts_with('[') {
            allowed = keys_of_section(&line).filter(|_| plain).unwrap_or_default();
            !allowed.is_empty()
        } else {
            // In an address, "::" names a program that does the fetching.
            let harmless = |(key, value): (&str, &str)| allowed.contains(&key.trim_ascii()) && !value.contains("::");
            line.is_empty() || plain && line.split_once('=').is_some_and(harmless)
        };
        if keep {
            kept.extend(raw);
        }
    }
    kept
}

fn keys_of_section(header: &str) -> Option<&'static [&'static str]> {
    let inside = header.strip_prefix('[')?.strip_suffix(']')?;
    let section = match inside.split_once(" \"") {
        Some((section, quoted)) => quoted.strip_suffix('"').filter(|name| !name.contains('"')).and(Some(section))?,
        None => inside,
    };
    HARMLESS.iter().find(|(name, _)| *name == section).map(|(_, keys)| *keys)
}

#[cfg(test)]
mod tests {
    use super::harmless_lines;

    #[test]
    fn what_a_clone_writes_is_kept() {
        let config = b"[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://example.com/a.git\n";
        assert_eq!(harmless_lines(config), config);
    }

    #[test]
    fn no_spelling_of_a_program_is_kept() {
        for config in [
            "[core]\n\tFsMonitor = evil\n",
            "[core] fsmonitor = evil\n",
            "[core] fsmonitor = evil ]\n",
            "[remote \"a\"] uploadpack = \"evil\"]\n",
            "[user]\nname = a\\\n[core]\nfsmonitor = evil\n",
            "[user]\nname = a\r[core]\rfsmonitor = evil\n",
            "[include]\npath = evil\n",
            "[alias]\nname = !evil\n",
            "[remote \"a\"]\nurl = ext::evil\n",
        ] {
            let kept = String::from_utf8(harmless_lines(config.as_bytes())).unwrap();
            assert!(!kept.contains("evil"), "{config:?} became {kept:?}");
        }
    }
}
