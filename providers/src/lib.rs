//! Model APIs behind one streaming trait.
