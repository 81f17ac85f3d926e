//! Gives back what a rush of agents took, as it passes. Idle connections and freed memory would otherwise stay.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::{spawn_blocking, yield_now};

use crate::services::Services;

/// Fewer than this hold too little to be worth connecting again.
const RUSH: usize = 64;

#[derive(Default)]
pub struct Ebb {
    turns: Mutex<Tide>,
    threads: Mutex<Tide>,
}

/// The highest level since the last ebb. It is zero outside a rush.
#[derive(Default)]
struct Tide(usize);

impl Tide {
    /// True each time that a rush has fallen to a quarter, so a few times for each and never under a steady load.
    fn ebbs_to(&mut self, level: usize) -> bool {
        let has_ebbed = self.0 > 0 && level <= self.0 / 4;
        if has_ebbed || level >= self.0.max(RUSH) {
            self.0 = level;
        }
        has_ebbed
    }
}

impl Services {
    /// Call it when a turn has ended or a thread is unloaded.
    pub fn note_ebb(self: &Arc<Self>) {
        let has_fewer_turns = self.ebb.turns.lock().ebbs_to(self.scheduler.running_turns());
        let has_fewer_threads = self.ebb.threads.lock().ebbs_to(self.registry.len());
        if has_fewer_turns {
            self.providers.close_connections();
        }
        if has_fewer_turns || has_fewer_threads {
            tokio::spawn(async {
                // The tasks that were just told to stop hold their memory until they have run.
                yield_now().await;
                spawn_blocking(rookery_os::memory::return_free_pages);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ebbs(levels: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut tide = Tide::default();
        levels.into_iter().filter(|level| tide.ebbs_to(*level)).collect()
    }

    #[test]
    fn only_the_end_of_a_rush_is_an_ebb() {
        assert_eq!(ebbs((0..=1000).rev().chain([20, 0, 20, 0])), [250, 62, 15, 3, 0]);
        assert_eq!(ebbs([1000, 300].repeat(10)), [0; 0]);
        assert_eq!(ebbs([RUSH - 1, 0].repeat(10)), [0; 0]);
    }
}
