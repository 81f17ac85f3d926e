//! The lock that makes a host its home's only one.

use std::{
    fs::{File, TryLockError},
    io,
    path::PathBuf,
    process, thread,
    time::{Duration, Instant},
};

use rookery_os::{daemon, files, socket};
use rookery_protocol::attach::socket_path;

use crate::home::Home;

/// How long to wait for a host that holds the lock and does not answer: it is starting or stopping.
const PATIENCE: Duration = Duration::from_secs(60);
/// As slow as the host's other checks, so that an idle host rarely wakes.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

pub struct Tenure {
    lock: File,
    path: PathBuf,
}

impl Tenure {
    /// Gives nothing if another host serves the home.
    pub fn take(home: &Home) -> io::Result<Option<Self>> {
        let (path, deadline) = (home.lock(), Instant::now() + PATIENCE);
        while Instant::now() < deadline {
            files::create_private_folder(&home.host())?;
            let lock = files::private_file().open(&path)?;
            match lock.try_lock() {
                Ok(()) => return Ok(Some(Self { lock, path })),
                Err(TryLockError::Error(cause)) => return Err(cause),
                Err(TryLockError::WouldBlock) if socket::connect(&socket_path(&home.0)).is_ok() => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            }
        }
        Err(io::Error::other(format!("another process holds {} and does not answer", path.display())))
    }

    /// Once the home is deleted or moved, its paths may be a new host's. An orderly stop would write to them, and
    /// stopping dead loses nothing.
    pub fn exit_if_lost(&self) {
        if daemon::has_left(&self.lock, &self.path) {
            process::exit(1);
        }
    }

    pub async fn watch(&self) -> ! {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            self.exit_if_lost();
        }
    }
}
