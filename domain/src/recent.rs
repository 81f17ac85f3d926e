//! Lets equal values share one allocation.

use std::collections::VecDeque;

use parking_lot::Mutex;

const KEPT: usize = 16;

/// The values that were used last. `T` is a cheap handle, such as an `Arc`.
pub struct Recent<T>(Mutex<VecDeque<T>>);

impl<T: Clone + PartialEq> Recent<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// Gives an earlier value that is equal, if there is one.
    pub fn share(&self, value: T) -> T {
        let mut recent = self.0.lock();
        let known = recent.iter().position(|known| *known == value).and_then(|at| recent.remove(at));
        let value = known.unwrap_or(value);
        recent.truncate(KEPT - 1);
        recent.push_front(value.clone());
        value
    }
}

impl<T: Clone + PartialEq> Default for Recent<T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_value_in_use_stays_shared_and_others_are_let_go() {
        let recent = Recent::new();
        let [busy, idle] = [0, 1].map(|number| recent.share(Arc::new(number)));
        for number in 2..=KEPT {
            recent.share(Arc::new(number));
            assert!(Arc::ptr_eq(&busy, &recent.share(Arc::new(0))));
        }
        assert_eq!(Arc::strong_count(&idle), 1);
    }
}
