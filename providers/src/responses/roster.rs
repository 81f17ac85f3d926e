//! Works out which item an event is about.
//!
//! OpenAI names an item by both an id and an index. Other servers leave either out, give every item the same index, or
//! change the id from one event to the next.

use crate::items::{Handle, Items, Kind};

/// How an event names its item.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub kind: Kind,
    pub id: Option<&'a str>,
    pub index: Option<u64>,
    pub call_id: Option<&'a str>,
}

/// The address that each item had when it first appeared.
#[derive(Default)]
pub struct Roster(Vec<Member>);

struct Member {
    handle: Handle,
    kind: Kind,
    id: String,
    index: Option<u64>,
    call_id: String,
}

impl Roster {
    pub fn add(&mut self, handle: Handle, address: Address<'_>) {
        let [id, call_id] = [address.id, address.call_id].map(|name| name.unwrap_or_default().to_owned());
        self.0.push(Member { handle, kind: address.kind, id, index: address.index, call_id });
    }

    /// The item that a delta or an item's end belongs to, unless it is a new one.
    pub fn find(&self, address: Address<'_>, items: &Items) -> Option<Handle> {
        // An index alone does not name an item that has ended, as it may be the index of every item.
        let has_id = [address.id, address.call_id].into_iter().flatten().any(|id| !id.is_empty());
        self.exact(address).filter(|handle| has_id || items.is_open(*handle)).or_else(|| self.likely(address, items))
    }

    /// The newest item that fits the address in some way, and contradicts it in none.
    pub fn exact(&self, address: Address<'_>) -> Option<Handle> {
        self.newest(address, |_, names| names.contains(&Some(true)) && !names.contains(&Some(false)))
    }

    /// The newest open item that the address could mean.
    fn likely(&self, address: Address<'_>, items: &Items) -> Option<Handle> {
        let open = |fits: fn([Option<bool>; 3]) -> bool| {
            self.newest(address, |handle, names| items.is_open(handle) && fits(names))
        };
        open(|[id, _, call_id]| call_id.or(id) == Some(true))
            .or_else(|| open(|[_, index, call_id]| index == Some(true) && call_id.is_none()))
            .or_else(|| open(|names| names == [None; 3]))
    }

    /// Finds each item of a response's closing list, by its ids or else by its place among those of its kind.
    ///
    /// An item that was streamed under other ids must not count as new: a tool would run twice.
    pub fn pair(&self, listed: &[Address<'_>]) -> Vec<Option<Handle>> {
        let mut unclaimed: Vec<&Member> = self.0.iter().collect();
        let mut handles = vec![None; listed.len()];
        for agreeing_ids in (0..=2).rev() {
            for (address, handle) in listed.iter().zip(&mut handles).filter(|(_, handle)| handle.is_none()) {
                let fits = |member: &&Member| {
                    let agreeing = member.compare(*address).into_iter().filter(|same| *same == Some(true));
                    member.kind == address.kind && agreeing.count() >= agreeing_ids
                };
                *handle = unclaimed.iter().position(fits).map(|at| unclaimed.remove(at).handle);
            }
        }
        handles
    }

    fn newest(&self, address: Address<'_>, fits: impl Fn(Handle, [Option<bool>; 3]) -> bool) -> Option<Handle> {
        let mut of_kind = self.0.iter().rev().filter(|member| member.kind == address.kind);
        of_kind.find(|member| fits(member.handle, member.compare(address))).map(|member| member.handle)
    }
}

impl Member {
    /// Whether the id, the index and the call id are the same, where both sides have one.
    fn compare(&self, address: Address<'_>) -> [Option<bool>; 3] {
        let same = |ours: &str, theirs: Option<&str>| {
            theirs.filter(|theirs| !theirs.is_empty() && !ours.is_empty()).map(|theirs| theirs == ours)
        };
        let index = self.index.zip(address.index).map(|(ours, theirs)| ours == theirs);
        [same(&self.id, address.id), index, same(&self.call_id, address.call_id)]
    }
}
