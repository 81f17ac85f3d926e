//! The host's MCP servers: which there are, and who shares them.

mod actor;
mod catalog;
mod handle;
mod server;

use std::{collections::HashMap, path::Path, sync::Arc};

pub use actor::ServerActor;
pub use catalog::{FIRST_TURN_PATIENCE, lend};
pub use handle::{Lease, McpServer};
use parking_lot::Mutex;
use rookery_config::CredentialFiles;
use rookery_domain::{
    ThreadId,
    mcp::{Link, Transport},
};
use rookery_protocol::McpServerNode;
use rookery_tools::mcp::Logins;
pub use server::{Life, Server};
use tokio::sync::Semaphore;

const MAX_RUNNING: usize = 512;
/// With more than this, a sharer's servers that are not running are forgotten. Their lists are on disk.
const MAX_REMEMBERED: usize = 256;

type ByLink = HashMap<Arc<Link>, Arc<Server>>;

pub struct McpServers {
    /// By the thread that has them to itself.
    known: Mutex<HashMap<Option<ThreadId>, ByLink>>,
    logins: Logins,
    room: Semaphore,
    /// Where those of projects that are not trusted start. No sandbox may write there.
    neutral_folder: std::path::PathBuf,
}

impl McpServers {
    pub fn new(home: &Path) -> Self {
        let logins = Logins::new(Arc::new(CredentialFiles::in_home(home)));
        Self {
            known: Mutex::default(),
            logins,
            room: Semaphore::new(MAX_RUNNING),
            neutral_folder: home.join("rookery/mcp-cwd"),
        }
    }

    fn get(&self, link: Link, owner: Option<ThreadId>) -> Arc<Server> {
        let mut known = self.known.lock();
        let servers = known.entry(owner).or_default();
        if let Some(server) = servers.get(&link) {
            return server.clone();
        }
        if servers.len() >= MAX_REMEMBERED {
            servers.retain(|_, server| Arc::strong_count(server) > 1);
        }
        let server = Arc::new(Server::new(link, owner));
        servers.insert(server.link.clone(), server.clone());
        server
    }

    fn all(&self) -> Vec<Arc<Server>> {
        self.known.lock().values().flat_map(HashMap::values).cloned().collect()
    }

    /// Stops the servers that a thread had to itself.
    pub fn release(&self, thread: ThreadId) {
        let own = self.known.lock().remove(&Some(thread));
        own.iter().flat_map(HashMap::values).for_each(|server| server.retire());
    }

    /// Stops the programs that ran in a folder which is gone.
    pub fn release_folder(&self, folder: &Path) {
        let ran_there = |link: &Link| matches!(&link.transport, Transport::Stdio(it) if it.cwd.starts_with(folder));
        let mut known = self.known.lock();
        let gone: Vec<_> =
            known.values_mut().flat_map(|servers| servers.extract_if(|link, _| ran_there(link))).collect();
        drop(known);
        gone.iter().for_each(|(_, server)| server.retire());
    }

    pub fn nodes(&self) -> Vec<McpServerNode> {
        let mut nodes: Vec<_> = self.all().iter().map(|server| server.node()).collect();
        nodes.sort_by(|one, other| (&one.name, one.thread_id).cmp(&(&other.name, other.thread_id)));
        nodes
    }
}
