//! What one agent's tools did to files, against what the server said of them.
//!
//! Each command appends its token to a witness file. Each patch appends its token to two files and adds a third.

use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use rookery_protocol::{ItemBody, ToolStatus};

use crate::failure::{Failure, Outcome, require, require_same};

const TOKEN_PREFIX: &str = "token-";
const TWINS: [&str; 2] = ["left.txt", "right.txt"];
const NOTES: &str = "notes";

pub struct Effects {
    pub workspace: PathBuf,
    commands: Tally,
    patches: Tally,
    issued: usize,
    /// Reported as done since the last check.
    completed: Vec<String>,
    /// Declined, or not approved yet.
    forbidden: HashSet<String>,
}

/// A file of tokens that only grows, and holds none twice.
struct Tally {
    path: PathBuf,
    text: String,
    tokens: HashSet<String>,
}

impl Effects {
    pub fn new(workspace: PathBuf, witness: PathBuf) -> Outcome<Self> {
        fs::create_dir_all(workspace.join(NOTES))?;
        File::create(&witness)?;
        for twin in TWINS {
            File::create(workspace.join(twin))?.sync_all()?;
        }
        workspace.join(NOTES).ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())?;
        let (commands, patches) = (Tally::of(witness), Tally::of(workspace.join(TWINS[0])));
        Ok(Self { workspace, commands, patches, issued: 0, completed: Vec::new(), forbidden: HashSet::new() })
    }

    pub fn new_command(&mut self, needs_approval: bool) -> String {
        let token = self.new_token();
        let command = format!("echo {token} >> '{}'", self.commands.path.display());
        self.forbidden.extend(needs_approval.then_some(token));
        command
    }

    pub fn new_patch(&mut self) -> String {
        let token = self.new_token();
        let [left, right] = TWINS.map(|twin| format!("*** Update File: {twin}\n@@\n+{token}\n"));
        format!("*** Begin Patch\n{left}*** Add File: {NOTES}/{token}\n+{token}\n{right}*** End Patch")
    }

    fn new_token(&mut self) -> String {
        self.issued += 1;
        format!("{TOKEN_PREFIX}{}", self.issued)
    }

    pub fn approve(&mut self, command: &str) -> Outcome {
        self.forbidden.remove(&token_in(command)?);
        Ok(())
    }

    /// Takes a completed item, and gives its kind and status if it is a tool's.
    pub fn report(&mut self, item: &ItemBody) -> Outcome<Option<(&'static str, ToolStatus)>> {
        let (kind, token, status) = match item {
            ItemBody::CommandExecution(execution) => ("commands", token_in(&execution.command)?, execution.status),
            ItemBody::FileChange { changes, status } => {
                let diffs: Vec<&str> = changes.iter().map(|change| &*change.diff).collect();
                let added = diffs.into_iter().find(|diff| diff.starts_with(TOKEN_PREFIX));
                ("patches", token_in(added.unwrap_or_default())?, *status)
            }
            _ => return Ok(None),
        };
        match status {
            ToolStatus::Completed => self.completed.push(token),
            ToolStatus::Declined => drop(self.forbidden.insert(token)),
            // One that was cut off may or may not have had its effect.
            ToolStatus::Failed | ToolStatus::InProgress => {}
        }
        Ok(Some((kind, status)))
    }

    /// No tool may be running.
    pub fn check(&mut self) -> Outcome {
        self.compare().map_err(|failure| failure.within(self.workspace.display()))
    }

    fn compare(&mut self) -> Outcome {
        self.commands.read_new()?;
        for token in self.patches.read_new()? {
            let note = fs::read_to_string(self.workspace.join(NOTES).join(&token)).ok();
            require_same("the file that a patch added", &Some(format!("{token}\n")), &note)?;
        }
        let twin = fs::read_to_string(self.workspace.join(TWINS[1])).ok();
        require!(twin.as_ref() == Some(&self.patches.text), "a patch changed only one of {TWINS:?}");
        require_same("how many files patches added", &self.patches.tokens.len(), &count(&self.workspace.join(NOTES))?)?;
        require_same("how many entries the workspace has", &(TWINS.len() + 1), &count(&self.workspace)?)?;

        let took_effect = |token: &String| self.commands.tokens.contains(token) || self.patches.tokens.contains(token);
        for token in self.completed.drain(..) {
            require!(took_effect(&token), "{token} was reported as done, and left no trace");
        }
        let intruder = self.forbidden.iter().find(|token| took_effect(token));
        require!(intruder.is_none(), "{intruder:?} ran, though it was declined or never approved");
        Ok(())
    }
}

impl Tally {
    fn of(path: PathBuf) -> Self {
        Self { path, text: String::new(), tokens: HashSet::new() }
    }

    fn read_new(&mut self) -> Outcome<Vec<String>> {
        let lost = |cause: &dyn std::fmt::Display| Failure::Violation(format!("{}: {cause}", self.path.display()));
        let text = fs::read_to_string(&self.path).map_err(|cause| lost(&cause))?;
        let new = text.strip_prefix(&self.text).ok_or_else(|| lost(&"it has lost lines"))?;
        let new: Vec<String> = new.lines().map(str::to_owned).collect();
        for token in &new {
            require!(self.tokens.insert(token.clone()), "{token} ran twice");
        }
        self.text = text;
        Ok(new)
    }
}

fn token_in(text: &str) -> Outcome<String> {
    let token = text.split_whitespace().find(|word| word.starts_with(TOKEN_PREFIX));
    token.map(str::to_owned).ok_or_else(|| Failure::Violation(format!("no script has the tool call {text:?}")))
}

fn count(folder: &Path) -> Outcome<usize> {
    Ok(fs::read_dir(folder)?.count())
}
