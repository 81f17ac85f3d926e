//! A budget that several threads share. Each logs its own meter, so their sum can be read again after a restart.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use rookery_domain::{Budget, Caps, Meter, Scope, Source, ThreadId};
use rookery_persistence::{Error, Result};

use crate::services::Services;

pub struct Purse {
    pub scope: Scope,
    pub budget: Budget,
    meters: Mutex<HashMap<ThreadId, Meter>>,
}

/// Those that one thread spends from.
#[derive(Default, Clone)]
pub struct Purses {
    pub own: Option<Arc<Purse>>,
    pub inherited: Vec<Arc<Purse>>,
}

impl Purses {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Purse>> {
        self.own.iter().chain(&self.inherited)
    }

    pub fn record(&self, thread: ThreadId, meter: Meter) {
        self.all().for_each(|purse| _ = purse.meters.lock().insert(thread, meter));
    }

    pub fn caps(&self, thread: ThreadId) -> Caps {
        self.all().fold(Caps::default(), |caps, purse| {
            let meters = purse.meters.lock();
            let others =
                meters.iter().filter(|(other, _)| **other != thread).fold(Meter::default(), |sum, (_, it)| sum + *it);
            // They work side by side, so each has the whole time.
            caps.within(purse.scope, purse.budget, Meter::default(), Meter { ms: 0, ..others })
        })
    }
}

impl Services {
    /// For these threads and, if they may have any, all their sub-agents. Nothing if the budget sets no limit.
    pub async fn purse(
        self: &Arc<Self>,
        scope: Scope,
        budget: Budget,
        mut members: Vec<ThreadId>,
        may_have_agents: bool,
    ) -> Result<Option<Arc<Purse>>> {
        if !budget.is_set() {
            return Ok(None);
        }
        let services = self.clone();
        let read = move || {
            let mut meters = HashMap::new();
            while let Some(member) = members.pop() {
                match services.log(member).history().and_then(|history| history.state_at(history.last())) {
                    Ok(state) if meters.insert(member, state.meter).is_none() && may_have_agents => {
                        members.extend(services.store.wards_of(member, Source::SubAgent)?);
                    }
                    Err(error @ Error::Unavailable(_)) => return Err(error),
                    _ => {}
                }
            }
            Ok(meters)
        };
        Ok(Some(Arc::new(Purse { scope, budget, meters: Mutex::new(self.read(read).await?) })))
    }
}
