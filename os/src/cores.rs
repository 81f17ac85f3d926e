//! Splitting one job between the cores.

use std::{num::NonZero, ops::Range, panic, sync::LazyLock, thread};

const MAX_THREADS: usize = 8;

/// Splits `0..count` into shares of `least` or more, and joins their results in order. Blocks.
pub fn in_parallel<R: Send>(count: usize, least: usize, work: impl Fn(Range<usize>) -> Vec<R> + Sync) -> Vec<R> {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS));
    let size = count.div_ceil(*THREADS).max(least);
    let share = |start: usize| work(start..count.min(start.saturating_add(size)));
    thread::scope(|scope| {
        let others: Vec<_> = (size..count).step_by(size).map(|start| scope.spawn(move || share(start))).collect();
        let mut results = share(0);
        results.extend(others.into_iter().flat_map(|it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause))));
        results
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_index_is_worked_on_once_and_in_order() {
        for (count, least) in (0..40).flat_map(|count| [(count, 1), (count, 7)]) {
            assert_eq!(super::in_parallel(count, least, Vec::from_iter), Vec::from_iter(0..count));
        }
    }
}
