//! `rookery store`: backing up, checking and shrinking the log.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rookery_protocol::{
    BadLine, STORE_PIECE_BYTES, StoreExportParams, StoreGcParams, StoreImportParams, StoreProblem, StoreVerifyParams,
    ThreadId,
};

use crate::{
    Client, ClientError,
    terminal::{print_line, printable, tell},
    units::{count, size},
};

/// The command ran to its end, but some threads had problems. A failure is 1, and bad arguments are 2.
const FOUND_PROBLEMS: u8 = 3;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check every checksum, link and index
    Verify {
        /// Also rebuild the indexes from the log
        #[arg(long)]
        rebuild: bool,
    },
    /// Write threads to stdout as JSON lines
    Export {
        /// Only this thread, with the history that it inherited
        thread: Option<ThreadId>,
    },
    /// Add the threads of an export. None that is here is changed
    Import {
        /// The export, or - for stdin
        file: PathBuf,
    },
    /// Give the disk back the space that no thread needs
    Gc,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}, line {}: {}", file.display(), bad.line, bad.message)]
    BadLine { file: PathBuf, bad: BadLine },
    #[error(transparent)]
    Client(#[from] ClientError),
}

/// `client` has not shaken hands yet.
pub async fn run(command: Command, client: Client) -> Result<ExitCode, StoreError> {
    client.initialize("rookery_store").await?;
    let is_whole = match command {
        Command::Verify { rebuild } => verify(&client, rebuild).await?,
        Command::Export { thread } => export(&client, thread).await?,
        Command::Import { file } => import(&client, &file).await?,
        Command::Gc => {
            let sizes = client.request(StoreGcParams {}).await?;
            print_line(&format!("the store took {}, and takes {}", size(sizes.bytes_before), size(sizes.bytes_after)))?;
            let (folders, checkpoints) =
                (count(sizes.folders_removed, "isolated folder"), size(sizes.checkpoint_bytes_freed));
            print_line(&format!("removed {folders}, and {checkpoints} of checkpoints"))?;
            true
        }
    };
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::from(FOUND_PROBLEMS) })
}

async fn verify(client: &Client, rebuild: bool) -> Result<bool, StoreError> {
    let found = client.request(StoreVerifyParams { rebuild }).await?;
    for StoreProblem { thread_id, message } in &found.problems {
        print_line(&printable(&format!("thread {thread_id}: {message}")))?;
    }
    let mut findings = Vec::new();
    if found.damaged > 0 {
        findings.push(format!("the log of {} is damaged", count(found.damaged, "thread")));
    }
    if found.index_faults > 0 {
        let outlook = if rebuild { "repaired" } else { "can be repaired with --rebuild" };
        findings.push(format!("{} in the indexes {outlook}", count(found.index_faults, "fault")));
    }
    if found.damaged_pages {
        findings.push("pages of the store's file are damaged, so export it and import it into a new home".into());
    }
    let findings = if findings.is_empty() { "no damage".into() } else { findings.join("; ") };
    print_line(&format!(
        "checked {} and {}: {findings}",
        count(found.threads, "thread"),
        count(found.records, "record")
    ))?;
    Ok(found.problems.is_empty() && !found.damaged_pages)
}

async fn export(client: &Client, thread_id: Option<ThreadId>) -> Result<bool, StoreError> {
    let (mut offset, mut is_whole) = (0, true);
    loop {
        let piece = client.request(StoreExportParams { thread_id, offset }).await?;
        let bytes = BASE64_STANDARD.decode(piece.data_base64);
        let bytes = bytes.map_err(|cause| ClientError::Unreadable(format!("a piece of the export: {cause}")))?;
        io::stdout().write_all(&bytes)?;
        offset += bytes.len() as u64;
        for StoreProblem { thread_id, message } in piece.problems {
            tell(&format!("thread {thread_id} is damaged, so only what could be read was exported: {message}"));
            is_whole = false;
        }
        if piece.last {
            io::stdout().flush()?;
            return Ok(is_whole);
        }
    }
}

async fn import(client: &Client, file: &Path) -> Result<bool, StoreError> {
    let unreadable = |cause| StoreError::Unreadable { file: file.to_owned(), cause };
    let mut input: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file).map_err(unreadable)?) };
    let (mut offset, mut imported, mut present, mut refused) = (0, 0, 0, 0);
    let bad_line = loop {
        let mut bytes = Vec::new();
        input.by_ref().take(STORE_PIECE_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        let (data_base64, last) = (BASE64_STANDARD.encode(&bytes), bytes.len() < STORE_PIECE_BYTES);
        let report = client.request(StoreImportParams { offset, data_base64, last }).await?;
        offset += bytes.len() as u64;
        imported += report.imported;
        present += report.present;
        for StoreProblem { thread_id, message } in report.refused {
            tell(&format!("thread {thread_id} was not imported: {message}"));
            refused += 1;
        }
        if last || report.bad_line.is_some() {
            break report.bad_line;
        }
    };
    print_line(&format!("imported {}; {present} here already, {refused} refused", count(imported, "thread")))?;
    bad_line.map_or(Ok(refused == 0), |bad| Err(StoreError::BadLine { file: file.to_owned(), bad }))
}
