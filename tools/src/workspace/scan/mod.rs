//! From files on disk to a tree in the store.
//!
//! A survey looks at every entry and reads none, so that a folder that is too large is refused before anything is
//! stored. Then only the files whose status is new are read.

mod node;
mod notes;
mod read;
mod roots;
mod survey;

pub use node::{Node, settling_time, stamp};
pub use notes::{Notes, forget_roots};
pub use read::store_stale;
pub use roots::{Root, Roots};
pub use survey::survey;
