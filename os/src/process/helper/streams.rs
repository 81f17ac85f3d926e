//! A command's standard streams. They are made in its own process, so that a terminal is one of its own `/dev/pts`.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use crate::process::failure::{Result, Step};
use crate::process::terminal;
use crate::process::wire::Streams;

/// Gives the ends that are the host's.
pub fn connect(streams: Streams) -> Result<Vec<OwnedFd>> {
    match streams {
        Streams::Merged => {
            dup2_stdin(File::open("/dev/null").step("open /dev/null")?).step("close the input")?;
            dup2_stderr(io::stdout()).step("merge the outputs")?;
            Ok(Vec::new())
        }
        Streams::Piped => {
            let pipe = || io::pipe().step("make a pipe");
            let (input, output, errors) = (pipe()?, pipe()?, pipe()?);
            adopt(input.0, output.1, errors.1)?;
            Ok(vec![input.1.into(), output.0.into(), errors.0.into()])
        }
        Streams::Terminal(window) => {
            let (hosts, own) = terminal::open(window).step("open a terminal")?;
            adopt(&own, &own, &own)?;
            Ok(vec![hosts])
        }
    }
}

fn adopt(input: impl AsFd, output: impl AsFd, errors: impl AsFd) -> Result<()> {
    dup2_stdin(input).and_then(|()| dup2_stdout(output)).and_then(|()| dup2_stderr(errors)).step("connect the streams")
}
