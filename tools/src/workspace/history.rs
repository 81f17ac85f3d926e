//! What a series of spans did to each file, and how such changes combine.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rookery_domain::FileSpan;
use similar::TextMerge;

use super::{
    Result,
    limits::{MAX_TEXT_BYTES, MAX_TEXT_LINES},
    store::{
        Id, Objects,
        tree::{Change, Entry, Kind},
    },
};

/// Each file's changes in order, never none. There are several only where something else changed it between spans.
#[derive(Default)]
pub struct History(pub BTreeMap<PathBuf, Vec<Change>>);

/// The outcome of changes that cannot be combined.
pub struct Clash;

type Combined<T> = std::result::Result<T, Clash>;

impl History {
    pub fn add(
        &mut self,
        objects: &mut Objects,
        span: &FileSpan,
        mut counts: impl FnMut(&Path, &Change) -> bool,
    ) -> Result<()> {
        for (path, mut change) in objects.changes(Id::parse(&span.before.id)?, Id::parse(&span.after.id)?)? {
            if !counts(&path, &change) {
                continue;
            }
            let mut steps = self.0.remove(&path).unwrap_or_default();
            if let Some(earlier) = steps.pop_if(|earlier| earlier.after == change.before) {
                change.before = earlier.before;
            }
            steps.extend((change.before != change.after).then_some(change));
            self.0.extend((!steps.is_empty()).then_some((path, steps)));
        }
        Ok(())
    }
}

/// `steps` as one change, without what was done between them if that can be told apart.
pub fn net(objects: &mut Objects, steps: &[Change]) -> Result<Change> {
    let before = steps.first().and_then(|step| step.before);
    let after = replay(objects, before, steps)?.unwrap_or_else(|Clash| steps.last().and_then(|step| step.after));
    Ok(Change { before, after })
}

/// What `steps` make of `current`.
pub fn apply(objects: &mut Objects, current: Option<Entry>, steps: &[Change]) -> Result<Combined<Option<Entry>>> {
    let replayed = replay(objects, current, steps)?;
    if replayed.is_ok() || steps.len() < 2 {
        return Ok(replayed);
    }
    // An early step may clash only because a later one is there already.
    let before = steps[0].before;
    match replay(objects, before, steps)? {
        Ok(after) => three_way(objects, current, Change { before, after }),
        Err(Clash) => Ok(Err(Clash)),
    }
}

fn replay(objects: &mut Objects, mut current: Option<Entry>, steps: &[Change]) -> Result<Combined<Option<Entry>>> {
    for &step in steps {
        let Ok(next) = three_way(objects, current, step)? else { return Ok(Err(Clash)) };
        current = next;
    }
    Ok(Ok(current))
}

fn three_way(objects: &mut Objects, current: Option<Entry>, change: Change) -> Result<Combined<Option<Entry>>> {
    if let Some(plain) = pick(change.before, current, change.after) {
        return Ok(Ok(plain));
    }
    let as_file = |entry: Option<Entry>| match entry {
        Some(Entry { kind: Kind::File(mode), id }) => Some((mode, id)),
        _ => None,
    };
    let [base, Some((our_mode, ours)), Some((their_mode, theirs))] =
        [change.before, current, change.after].map(as_file)
    else {
        return Ok(Err(Clash));
    };
    let Some((base_mode, base)) = base else { return Ok(if ours == theirs { Ok(current) } else { Err(Clash) }) };
    let changed_bits = base_mode ^ their_mode;
    let kind = Kind::File((our_mode & !changed_bits) | (their_mode & changed_bits));
    let id = match pick(base, ours, theirs) {
        Some(id) => Ok(id),
        None => merge_lines(objects, [base, ours, theirs])?,
    };
    Ok(id.map(|id| Some(Entry { kind, id })))
}

/// The outcome if at most one side changed, or both alike.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

fn merge_lines(objects: &mut Objects, ids: [Id; 3]) -> Result<Combined<Id>> {
    let [base, ours, theirs] = ids.map(|id| text(objects, id));
    let (Some(base), Some(ours), Some(theirs)) = (base?, ours?, theirs?) else { return Ok(Err(Clash)) };
    let merge = TextMerge::from_lines(&base[..], &ours[..], &theirs[..]);
    if merge.is_conflicted() {
        return Ok(Err(Clash));
    }
    let mut merged = Vec::new();
    merge.to_writer(&mut merged)?;
    Ok(Ok(objects.put_content(&merged)?))
}

/// `None` for content that is binary, or too large to take by line.
pub fn text(objects: &mut Objects, id: Id) -> Result<Option<Vec<u8>>> {
    if objects.size(id)? > MAX_TEXT_BYTES as u64 {
        return Ok(None);
    }
    let bytes = objects.content(id)?;
    let is_text = memchr::memchr(0, &bytes).is_none() && memchr::memchr_iter(b'\n', &bytes).count() <= MAX_TEXT_LINES;
    Ok(is_text.then_some(bytes))
}
