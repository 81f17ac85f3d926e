//! Following a comparison while it runs.

use rookery_protocol::{Comparison, ComparisonId, ComparisonStatus, Notification};

use super::{board::Board, read};
use crate::{
    Client, ClientError, CommandError,
    listener::{Heard, Listener},
    terminal::tell,
    threads,
};

/// Continues a comparison if it is parked, and gives it as it is then.
pub async fn resume(client: &Client, id: ComparisonId) -> Result<Comparison, ClientError> {
    let comparison = read(client, id).await?;
    if comparison.status != ComparisonStatus::Running {
        return Ok(comparison);
    }
    client.request(threads::following(comparison.thread_id)).await?;
    // It may have ended before its parent had this follower.
    read(client, id).await
}

/// Shows a comparison's progress on stderr until it ends. `client` must follow its parent.
pub async fn follow(client: &Client, comparison: Comparison) -> Result<Comparison, CommandError> {
    let (id, parent) = (comparison.id, comparison.thread_id);
    let (mut board, mut listener) = (Board::new(comparison), Listener::new(client));
    while board.comparison().status == ComparisonStatus::Running {
        if !listener.is_asking() {
            board.draw();
        }
        match listener.next().await? {
            Heard::Notification(notification) => match *notification {
                Notification::ComparisonUpdated(news) | Notification::ComparisonCompleted(news) => {
                    if news.comparison.id == id {
                        board.update(news.comparison);
                    }
                }
                Notification::ThreadDeleted(gone) | Notification::ThreadClosed(gone) if gone.thread_id == parent => {
                    return Err(CommandError::Closed);
                }
                Notification::Warning(warning) => {
                    board.warn(&warning.message);
                    // As for want of a key. The comparison would never end.
                    if let Some(variant) = warning.thread_id.filter(|thread| *thread != parent)
                        && threads::is_parked(client, variant).await?
                    {
                        return Err(CommandError::Parked);
                    }
                }
                _ => board.hear(&notification),
            },
            Heard::Question(asker, question) => board.ask(asker, &question),
            Heard::Withdrawn => tell("(no longer asked)"),
            Heard::Nothing => {}
        }
    }
    Ok(board.comparison().clone())
}
