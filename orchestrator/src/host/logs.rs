//! The host's log: JSON lines, in a few files of bounded size.

use std::{io, panic, path::Path, sync::Mutex};

use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use rookery_os::files;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt};

const FILE_BYTES: usize = 4 << 20;
const OLDER_FILES: usize = 3;

pub fn start(folder: &Path) -> io::Result<()> {
    files::create_private_folder(folder)?;
    // What libraries log is not ours to vouch for, and may hold addresses or headers.
    let ours = Targets::new().with_target("rookery", Level::INFO);
    let format = fmt::layer().json().flatten_event(true).with_target(false).log_internal_errors(false);
    let layer = format.with_writer(Mutex::new(rotating(folder)));
    let subscriber = tracing_subscriber::registry().with(ours).with(layer);
    tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
    // Only the place: the supervisor logs the cause, along with the thread.
    panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(tracing::field::display), "a panic")));
    Ok(())
}

fn rotating(folder: &Path) -> FileRotate<AppendCount> {
    let (count, limit) = (AppendCount::new(OLDER_FILES), ContentLimit::BytesSurpassed(FILE_BYTES));
    let mut options = files::private_file();
    options.append(true);
    FileRotate::new(folder.join("host.log"), count, limit, Compression::None, Some(options))
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    #[test]
    fn the_log_stays_bounded_across_restarts_and_keeps_whole_lines() {
        let folder = tempfile::tempdir().unwrap();
        let line = format!("{}\n", "x".repeat(99_999));
        for _ in 0..10 {
            let mut log = rotating(folder.path());
            (0..30).for_each(|_| log.write_all(line.as_bytes()).unwrap());
        }
        let sizes: Vec<_> = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().len()).collect();
        assert_eq!(sizes.len(), 4);
        assert!(sizes.iter().all(|size| size % 100_000 == 0 && *size <= 4_300_000), "{sizes:?}");
    }
}
