//! The small git repository that the agents work on.

use std::{
    ffi::OsString,
    fs,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use crate::cli::Outcome;

pub const TEST_COMMAND: &str = "sh tests/price_test.sh";

const FILES: [(&str, &str); 2] = [
    ("lib/price.sh", include_str!("project/lib/price.sh")),
    ("tests/price_test.sh", include_str!("project/tests/price_test.sh")),
];

pub struct Repository {
    pub path: PathBuf,
    /// All that its commands see.
    pub environment: Vec<(OsString, OsString)>,
}

impl Repository {
    pub fn create(path: PathBuf, environment: Vec<(OsString, OsString)>) -> Outcome<Self> {
        ["lib", "tests"].iter().try_for_each(|folder| fs::create_dir_all(path.join(folder)))?;
        FILES.iter().try_for_each(|(name, text)| fs::write(path.join(name), text))?;
        let repository = Self { path, environment };
        repository.git(&["init"])?;
        repository.git(&["add", "."])?;
        repository.git(&[
            "-c",
            "user.name=demo",
            "-c",
            "user.email=demo@localhost",
            "commit",
            "-m",
            "Open the till",
        ])?;
        Ok(repository)
    }

    /// Whether the test passes, and what it says. The demo runs it itself, so as not to take the host's word for it.
    pub fn test(&self) -> Outcome<(bool, String)> {
        let Output { status, stdout, .. } = self.run("sh", &["-c", TEST_COMMAND])?;
        Ok((status.success(), String::from_utf8_lossy(&stdout).into()))
    }

    pub fn git(&self, arguments: &[&str]) -> Outcome<String> {
        let Output { status, stdout, stderr } = self.run("git", arguments)?;
        if !status.success() {
            return Err(format!("git failed ({status}): {}", String::from_utf8_lossy(&stderr).trim()).into());
        }
        Ok(String::from_utf8_lossy(&stdout).into())
    }

    fn run(&self, name: &str, arguments: &[&str]) -> Outcome<Output> {
        let mut command = Command::new(name);
        command.args(arguments).current_dir(&self.path).stdin(Stdio::null()).env_clear().envs(self.environment.clone());
        command.output().map_err(|cause| format!("the demo needs {name}, and cannot run it: {cause}").into())
    }
}
