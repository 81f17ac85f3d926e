//! Reading a thread that is long enough to be split between cores.

use super::kit::Rig;
use crate::timeline;

#[test]
fn a_long_thread_reads_whole_wherever_it_is_split() {
    let rig = Rig::new();
    let (parent, mut turns) = rig.thread_with(&["early"; 40]);
    rig.revert(parent, turns[30]);
    turns.truncate(30);
    let fork = rig.fork(parent, None);
    for _ in 0..24 {
        turns.push(rig.turn(fork, "late"));
        let read = timeline::all_turns(&rig.history(fork)).unwrap();
        assert_eq!(Vec::from_iter(read.iter().map(|turn| turn.id)), turns);
        assert!(read.iter().all(|turn| turn.items.len() == 2));
    }
}
