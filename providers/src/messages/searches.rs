//! Pairs each search with its results, which come in a block of their own. One that gets none is dropped.

use rookery_domain::Sealed;
use serde_json::value::RawValue;

use super::SearchSeal;
use crate::{
    Failure, Form,
    items::{Description, Items, Kind},
};

#[derive(Default)]
pub struct Searches(Vec<Asked>);

struct Asked {
    /// That of its block, while that is open.
    index: Option<u64>,
    id: String,
    /// As its start gave it, which holds unless deltas follow.
    whole: String,
    streamed: String,
}

impl Searches {
    pub fn start(&mut self, index: u64, id: String, whole: String, items: &mut Items) -> Result<(), Failure> {
        items.spend(size_of::<Asked>() + id.len() + whole.len())?;
        self.0.push(Asked { index: Some(index), id, whole, streamed: String::new() });
        Ok(())
    }

    pub fn extend(&mut self, index: u64, input: &str, items: &mut Items) -> Result<(), Failure> {
        let Some(asked) = self.0.last_mut().filter(|asked| asked.index == Some(index)) else { return Ok(()) };
        asked.streamed.push_str(input);
        items.spend(input.len())
    }

    pub fn stop(&mut self, index: u64) {
        self.0.last_mut().and_then(|asked| asked.index.take_if(|open| *open == index));
    }

    pub fn answer(&mut self, id: &str, results: &RawValue, form: &Form, items: &mut Items) -> Result<(), Failure> {
        let Some(Asked { id, whole, streamed, .. }) = self.0.extract_if(.., |asked| asked.id == id).next() else {
            return Ok(());
        };
        let text = if streamed.is_empty() { whole } else { streamed };
        let seal = |input| -> Option<Sealed> {
            Some(form.seal(&serde_json::to_string(&SearchSeal { id, input, results: results.to_owned() }).ok()?))
        };
        let sealed = RawValue::from_string(text.clone()).ok().and_then(seal);
        let handle = items.open(Kind::Search, Description::default())?;
        items.close(handle, Description { text, sealed, ..Description::default() })?;
        items.release()
    }
}
