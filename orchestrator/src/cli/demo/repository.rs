//! The small git repository that the agents work on.

use std::{
    ffi::OsString,
    fs,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use crate::cli::Outcome;

const FILES: [(&str, &str); 4] = [
    ("check.sh", include_str!("project/check.sh")),
    ("lib/count.sh", include_str!("project/lib/count.sh")),
    ("lib/price.sh", include_str!("project/lib/price.sh")),
    ("lib/total.sh", include_str!("project/lib/total.sh")),
];

pub struct Repository {
    pub path: PathBuf,
    /// All that its commands see.
    pub environment: Vec<(OsString, OsString)>,
}

impl Repository {
    pub fn create(path: PathBuf, environment: Vec<(OsString, OsString)>) -> Outcome<Self> {
        fs::create_dir_all(path.join("lib"))?;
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

    /// Runs a check itself, so as not to take an agent's word for it.
    pub fn passes(&self, check: &str) -> Outcome<bool> {
        Ok(self.run("sh", &["check.sh", check])?.status.success())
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
