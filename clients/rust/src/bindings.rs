//! `app-server generate-ts` and `generate-json-schema`. They need no host.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process,
};

use rookery_protocol::bindings::{json_schema, typescript};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write the protocol's TypeScript types to index.ts
    GenerateTs {
        #[command(flatten)]
        target: Target,
        /// A Prettier to format the file with
        #[arg(short, long, value_name = "PROGRAM")]
        prettier: Option<PathBuf>,
    },
    /// Write the protocol's JSON Schema to rookery.schema.json
    GenerateJsonSchema(Target),
}

#[derive(Debug, clap::Args)]
pub struct Target {
    /// The folder to write in. It is made if need be
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Changes nothing: every method is always included
    #[arg(long = "experimental")]
    _experimental: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum BindingsError {
    #[error("cannot write {0}: {1}")]
    Unwritable(PathBuf, io::Error),
    #[error("the types are written, but {0} did not format them: {1}")]
    Unformatted(PathBuf, String),
}

pub fn run(command: Command) -> Result<(), BindingsError> {
    match command {
        Command::GenerateJsonSchema(target) => {
            target.write("rookery.schema.json", &format!("{:#}\n", json_schema())).map(drop)
        }
        Command::GenerateTs { target, prettier } => {
            let file = target.write("index.ts", &typescript(&json_schema()))?;
            prettier.map_or(Ok(()), |prettier| format_with(prettier, &file))
        }
    }
}

fn format_with(prettier: PathBuf, file: &Path) -> Result<(), BindingsError> {
    match process::Command::new(&prettier).arg("--write").arg(file).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(BindingsError::Unformatted(prettier, status.to_string())),
        Err(cause) => Err(BindingsError::Unformatted(prettier, cause.to_string())),
    }
}

impl Target {
    fn write(&self, name: &str, text: &str) -> Result<PathBuf, BindingsError> {
        let file = self.out.join(name);
        match fs::create_dir_all(&self.out).and_then(|()| fs::write(&file, text)) {
            Ok(()) => Ok(file),
            Err(cause) => Err(BindingsError::Unwritable(file, cause)),
        }
    }
}
