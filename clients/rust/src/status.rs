//! `rookery status`: the host's supervision tree.

use std::io;

use rookery_protocol::{
    ChildKind, Request, SandboxKind, ServerStatusParams, ServerStatusResponse, ThreadHealth, ThreadNode,
};
use serde_json::json;

use crate::{
    Client, ClientError,
    layout::Node,
    terminal::{print_line, printable},
    units::{count, duration, size},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the answer to `server/status` as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StatusError {
    #[error("cannot write the status: {0}")]
    Stdout(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
}

/// `client` has not shaken hands yet.
pub async fn run(args: Args, client: Client) -> Result<(), StatusError> {
    client.initialize("rookery_status").await?;
    let text = if args.json {
        // Raw, so that a newer host's additions are kept.
        format!("{:#}", client.request_raw(ServerStatusParams::METHOD, json!({})).await?)
    } else {
        draw(&client.request(ServerStatusParams {}).await?)
    };
    Ok(print_line(&text)?)
}

fn draw(status: &ServerStatusResponse) -> String {
    let ServerStatusResponse { version, pid, connections, store, scheduler, restarts, threads, .. } = status;
    let sandbox = match status.sandbox {
        SandboxKind::Namespaces => "namespaces",
        SandboxKind::Landlock => "Landlock",
        SandboxKind::Seatbelt => "Seatbelt",
        SandboxKind::None => "none",
    };
    let (home, uptime) = (status.home.display(), duration(status.uptime_ms));
    let heading = format!("rookery {version}, pid {pid}, up {uptime}\nhome: {home}\nsandbox: {sandbox}\n");

    let (disk, commits, syncs) = (size(store.disk_bytes), count(store.commits, "commit"), count(store.syncs, "sync"));
    let log = Node::new(
        format!("log writer: {disk} on disk, {commits} in {syncs}, {} queued", store.queued_commits),
        store.failure.iter().map(|failure| Node::leaf(format!("cannot write: {failure}"))),
    );
    let scheduler = Node::new(
        format!("scheduler: {} running", count(scheduler.running_turns as u64, "turn")),
        scheduler.providers.iter().map(|provider| {
            let (name, streaming, waiting) = (&provider.provider, provider.streaming, provider.waiting);
            Node::leaf(format!("{name}: {streaming} streaming, {waiting} waiting"))
        }),
    );
    let threads = Node::new(
        format!("threads: {} loaded, {}", threads.len(), count(*restarts, "restart")),
        threads.iter().map(thread),
    );
    let comparisons = status.comparisons.iter().map(|it| {
        Node::leaf(format!("comparison {}: {} at work", it.comparison_id, count(it.variants_at_work as u64, "variant")))
    });
    let servers = status.mcp_servers.iter().map(|server| {
        let (state, restarts) = (json!(server.status), count(server.restarts.into(), "restart"));
        let (state, calls) = (state.as_str().unwrap_or_default(), count(server.calls as u64, "call"));
        let label = format!("MCP server {}: {state}, {calls}, {restarts}", server.name);
        Node::new(label, server.last_failure.iter().map(|failure| Node::leaf(crate::layout::one_line(failure))))
    });
    let clients = connections.iter().map(|connection| {
        let (threads, unread) = (count(connection.threads as u64, "thread"), size(connection.queued_bytes as u64));
        Node::leaf(format!("{}: follows {threads}, {unread} unread", connection.client))
    });

    let root =
        Node::new("root".into(), [log, scheduler].into_iter().chain(servers).chain(comparisons).chain([threads]));
    let clients = Node::new("connections".into(), clients);
    printable(&format!("{heading}\n{}\n\n{}", root.draw(), clients.draw()))
}

fn thread(thread: &ThreadNode) -> Node {
    let health = match (thread.health, thread.turn_id) {
        (ThreadHealth::Starting, _) => "starting".into(),
        (ThreadHealth::Running, None) => "idle".into(),
        (ThreadHealth::Running, Some(turn)) => format!("in turn {turn}"),
        (ThreadHealth::Restarting, _) => "restarting".into(),
        (ThreadHealth::Quarantined, _) => "quarantined".into(),
    };
    let figures = [
        (thread.subscribers as u64, "subscriber"),
        (thread.restarts.into(), "restart"),
        (thread.queued_requests as u64, "queued request"),
        (thread.pending_approvals as u64, "pending approval"),
    ];
    let figures = figures.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun));
    let facts: Vec<String> = [health].into_iter().chain(figures).collect();
    let failure = thread.last_failure.iter().map(|failure| format!("last failure: {failure}"));
    let children = thread.children.iter().map(|child| match child {
        ChildKind::ModelCall => "model call".to_owned(),
        ChildKind::Command => "command".to_owned(),
        ChildKind::Terminal => "terminal".to_owned(),
        ChildKind::Tool => "tool call".to_owned(),
        ChildKind::Patch => "patch".to_owned(),
        ChildKind::Checkpoint => "checkpoint".to_owned(),
        ChildKind::Delegation => "call to sub-agents".to_owned(),
    });
    Node::new(format!("{}: {}", thread.thread_id, facts.join(", ")), failure.chain(children).map(Node::leaf))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_shows_restarts_queues_and_the_store() {
        let id = |last: u8| format!("00000000-0000-7000-8000-00000000000{last}");
        let status = json!({
            "version": "1.2.3", "pid": 7, "home": "/home", "uptimeMs": 3_725_000, "sandbox": "landlock", "restarts": 5,
            "connections": [{"client": "app\u{1b}[2J", "threads": 1, "queuedBytes": 12}],
            "store": {"diskBytes": 2_500_000, "queuedCommits": 3, "commits": 9, "syncs": 1, "failure": "no room"},
            "scheduler": {"runningTurns": 1, "providers": [{"provider": "openai", "streaming": 1, "waiting": 2}]},
            "threads": [
                {"threadId": id(1), "health": "running", "restarts": 0, "turnId": id(2), "subscribers": 1,
                 "queuedRequests": 2, "pendingApprovals": 0, "children": ["modelCall", "command"]},
                {"threadId": id(3), "health": "quarantined", "restarts": 5, "lastFailure": "it\npanicked",
                 "subscribers": 0, "queuedRequests": 0, "pendingApprovals": 0, "children": []},
            ],
        });
        let expected = r"rookery 1.2.3, pid 7, up 1 h 2 min
home: /home
sandbox: Landlock

root
├── log writer: 2.5 MB on disk, 9 commits in 1 sync, 3 queued
│   └── cannot write: no room
├── scheduler: 1 turn running
│   └── openai: 1 streaming, 2 waiting
└── threads: 2 loaded, 5 restarts
    ├── 1: in turn 2, 1 subscriber, 2 queued requests
    │   ├── model call
    │   └── command
    └── 3: quarantined, 5 restarts
        └── last failure: it panicked

connections
└── app\u{1b}[2J: follows 1 thread, 12 B unread";
        assert_eq!(draw(&serde_json::from_value(status).unwrap()).replace(&id(0)[..35], ""), expected);
    }
}
