//! `rookery threads tree`.

use std::collections::{BTreeMap, HashMap, HashSet};

use rookery_protocol::{Thread, ThreadId};

use super::catalog::{self, Catalog};
use crate::{
    Client, CommandError,
    ids::Ids,
    layout::Node,
    terminal::{show, tell},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this thread's family
    id: Option<String>,
    /// Also draw the archived threads that no other descends from
    #[arg(long)]
    archived: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<(), CommandError> {
    let Catalog { current, archived, ids } = Catalog::read(client).await?;
    let threads: BTreeMap<_, _> = current.iter().chain(&archived).map(|thread| (thread.id, thread)).collect();
    // A thread whose parent was deleted is a root.
    let parent = |thread: &Thread| {
        thread.parent_thread_id.or(thread.forked_from_id).filter(|parent| threads.contains_key(parent))
    };
    let mut children = HashMap::<_, Vec<_>>::new();
    threads.values().for_each(|thread| children.entry(parent(thread)).or_default().push(*thread));
    let mut roots = children.remove(&None).unwrap_or_default();

    let chosen = args.id.map(|prefix| ids.find::<ThreadId>(&prefix)).transpose()?;
    if chosen.is_some() {
        let ancestors = std::iter::successors(chosen, |id| parent(threads.get(id)?));
        let eldest = ancestors.take(threads.len()).last();
        roots.retain(|root| Some(root.id) == eldest);
    }
    let archived = archived.iter().map(|thread| thread.id).collect();
    let forest = Forest { children, archived, ids, chosen, has_archived_leaves: args.archived };
    let trees: Vec<_> = roots.iter().filter_map(|root| forest.node(root)).collect();
    if trees.is_empty() {
        tell("no threads");
    }
    Ok(trees.iter().try_for_each(|tree| show(&tree.draw()))?)
}

struct Forest<'a> {
    children: HashMap<Option<ThreadId>, Vec<&'a Thread>>,
    archived: HashSet<ThreadId>,
    ids: Ids,
    chosen: Option<ThreadId>,
    has_archived_leaves: bool,
}

impl Forest<'_> {
    fn node(&self, thread: &Thread) -> Option<Node> {
        let children = self.children.get(&Some(thread.id)).into_iter().flatten();
        let children: Vec<_> = children.filter_map(|child| self.node(child)).collect();
        let (is_archived, is_chosen) = (self.archived.contains(&thread.id), self.chosen == Some(thread.id));
        if is_archived && children.is_empty() && !is_chosen && !self.has_archived_leaves {
            return None;
        }
        let marks =
            [(thread.parent_thread_id.is_some(), "  [sub-agent]"), (is_archived, "  [archived]"), (is_chosen, "  ◀")];
        let marks: String = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).collect();
        Some(Node::new(format!("{}  {}{marks}", self.ids.short(thread.id), catalog::title(thread)), children))
    }
}
