//! A program that a client runs itself, outside any thread.

use std::{collections::BTreeMap, io};

use rookery_domain::{Environment, Settings};
use rookery_os::process::{self, Child, Confinement, Output, Piped, Tree, Window, pipe};

use crate::{Tools, site};

pub struct Program {
    pub path: String,
    pub arguments: Vec<String>,
    /// Variables to set, or without a value to unset.
    pub variables: BTreeMap<String, Option<String>>,
    /// Present if it is to run on a PTY.
    pub window: Option<Window>,
}

pub struct Started {
    pub tree: Tree,
    pub input: pipe::Sender,
    pub output: Output,
    /// A PTY has just one output.
    pub errors: Option<Output>,
}

impl Tools {
    /// Runs it in the folder and the sandbox of `settings`.
    pub async fn start_program(
        &self,
        Program { path, arguments, variables, window }: Program,
        settings: &Settings,
        environment: &Environment,
    ) -> io::Result<Started> {
        let is_kept = |name: &std::ffi::OsStr| name.to_str().is_none_or(|name| !variables.contains_key(name));
        let inherited = environment.variables.iter().filter(|(name, _)| is_kept(name)).cloned();
        let given = variables.iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into())));
        let command = process::Command {
            program: path.into(),
            args: arguments.into_iter().map(Into::into).collect(),
            cwd: settings.cwd.clone(),
            env: inherited.chain(given).collect(),
            umask: environment.umask,
            confinement: settings
                .sandbox
                .confines()
                .then(|| Confinement { runs_on: true, ..site::confinement(settings, environment, &self.paths) }),
        };
        Ok(match window {
            Some(window) => {
                let (Child { output, tree }, input) = self.launcher.spawn_on_terminal(command, window).await?;
                Started { tree, input, output, errors: None }
            }
            None => {
                let Piped { stdin, stdout, stderr, tree } = self.launcher.spawn_piped(command).await?;
                Started { input: stdin, output: tree.output(stdout), errors: Some(tree.output(stderr)), tree }
            }
        })
    }
}
