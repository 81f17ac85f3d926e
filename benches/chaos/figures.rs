//! What the run did, counted.

use std::{cell::RefCell, collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Figures(RefCell<BTreeMap<String, usize>>);

impl Figures {
    pub fn count(&self, what: &str) {
        self.add(what, 1);
    }

    pub fn add(&self, what: &str, amount: usize) {
        *self.0.borrow_mut().entry(what.to_owned()).or_default() += amount;
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.borrow().iter().try_for_each(|(what, count)| writeln!(formatter, "{count:>8}  {what}"))
    }
}
