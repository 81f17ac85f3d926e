//! The OS thread on which all connections read and parse. The SDK tries a message against each type that it knows,
//! which for a large result would hold up every agent's stream.

use std::{future, io, sync::OnceLock, thread};

use tokio::{
    runtime::{Builder, Handle},
    task::JoinSet,
};

/// Tasks that `work` spawns stay on that thread. Dropping the future drops `work`.
pub async fn aside<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
    let mut task = JoinSet::new();
    task.spawn_on(work, runtime()?);
    Ok(task.join_next().await.ok_or(io::ErrorKind::Interrupted)??)
}

/// A host without MCP servers never starts it.
fn runtime() -> io::Result<&'static Handle> {
    static RUNTIME: OnceLock<Handle> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("mcp".into()).spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(RUNTIME.get_or_init(|| handle))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn the_caller_goes_on_while_a_task_of_the_work_is_busy() {
        let ((started, has_started), (release, released)) = (oneshot::channel(), mpsc::channel());
        let busy = async move {
            started.send(()).unwrap();
            released.recv().unwrap()
        };
        let releasing = async { has_started.await.map(|()| release.send(7)) };
        let (answer, _) = tokio::join!(aside(async { tokio::spawn(busy).await.unwrap() }), releasing);
        assert_eq!(answer.unwrap(), 7);
    }

    #[tokio::test]
    async fn work_that_nobody_waits_for_is_dropped() {
        let ((started, has_started), (held, dropped)) = (oneshot::channel(), oneshot::channel::<()>());
        let endless = async move {
            let _held = (held, started.send(()));
            future::pending::<()>().await;
        };
        tokio::select! {
            _ = aside(endless) => unreachable!(),
            _ = has_started => {}
        }
        assert!(dropped.await.is_err());
    }
}
