//! This process as a job at a terminal.

use std::{io, process::ExitCode};

/// Stops the job until the shell continues it. Where there is no job control, it does nothing.
pub fn suspend() -> io::Result<()> {
    #[cfg(unix)]
    rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
    Ok(())
}

/// From now on SIGHUP and SIGQUIT no longer end the process. The future waits for one, and gives its exit code.
#[cfg(unix)]
pub fn hangup() -> io::Result<impl Future<Output = ExitCode>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut hangup, mut quit) = (signal(SignalKind::hangup())?, signal(SignalKind::quit())?);
    Ok(async move {
        tokio::select! {
            _ = hangup.recv() => ExitCode::from(129),
            _ = quit.recv() => ExitCode::from(131),
        }
    })
}

/// From now on closing the console does not end the process at once. The future waits for that.
#[cfg(windows)]
pub fn hangup() -> io::Result<impl Future<Output = ExitCode>> {
    let mut close = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        close.recv().await;
        ExitCode::from(129)
    })
}
