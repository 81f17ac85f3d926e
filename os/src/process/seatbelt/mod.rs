//! Confinement on macOS: the command is started by `sandbox-exec`, under a profile made for it.

mod probe;
mod profile;

use std::io;
use std::path::{Path, PathBuf};

pub use probe::make_attempts_if_asked;
use profile::Profile;

use super::Confinement;
use super::plan::{Baselines, Mode, Plan};
use super::wire::Program;

/// By its full path, so that no `PATH` can put another program in its place.
pub const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// A `sandbox-exec` that has been seen to confine.
#[derive(Clone)]
pub struct Seatbelt(PathBuf);

impl Seatbelt {
    /// Blocks.
    pub fn probe(sandbox_exec: &Path) -> Option<Self> {
        Some(Self(sandbox_exec.into())).filter(|untried| probe::confines(untried).unwrap_or(false))
    }

    /// Gives the program that runs `program` confined.
    pub fn around(&self, program: Program, confinement: &Confinement) -> io::Result<Program> {
        // This mode names all that is protected. Seatbelt goes by path, so it also guards what does not exist yet.
        let plan = Plan::new(confinement, program.cwd.as_ref(), Mode::Namespaces, &mut Baselines::default())?;
        let mut args = Profile::of(&plan).into_arguments();
        args.extend(["--".into(), program.path].into_iter().chain(program.args));
        Ok(Program { path: self.0.clone().into(), args, ..program })
    }
}
