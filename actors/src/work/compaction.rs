//! Having a model summarise a thread's history.

use rookery_domain::{
    BYTES_PER_TOKEN, Compacting, Entry, ErrorKind, Sieve, Text, UserContent, digest,
    machine::Input,
    prompt::{self, head_and_tail},
};
use rookery_providers::Failure;

use super::{Job, ModelCall, Parent, model::unreadable};
use crate::transcripts;

/// How much of the user's latest messages is kept word for word, at most.
const KEPT_BYTES: usize = 32 << 10;
/// A window that takes less than this is no use to an agent.
const SMALLEST_DIGEST_BYTES: usize = 1000;

pub struct Compact {
    pub call: ModelCall,
    pub compacting: Compacting,
    pub prompt: Option<String>,
}

impl Job for Compact {
    async fn run(self, parent: &Parent) -> Input {
        let report = self.call.failure_report();
        Box::pin(self.compact(parent)).await.unwrap_or_else(report)
    }
}

impl Compact {
    async fn compact(&self, parent: &Parent) -> Result<Input, Failure> {
        let (log, wanted) = (parent.loaded.log.clone(), self.call.transcript.clone());
        let read = move || {
            let (mut sieve, mut text) = (Sieve::default(), String::new());
            transcripts::replay(&log.history()?, &wanted, &mut |record| sieve.push(record), &mut |entry| {
                text += &digest(&entry)
            })?;
            Ok((sieve, text))
        };
        let (sieve, text) = parent.services.read(read).await.map_err(unreadable)?;

        // The history as it is hits the prompt cache. One that is too long goes as a digest, halved until it fits.
        let mut whole = self.call.history(parent).await?;
        let mut room = whole.weight();
        let wish = self.prompt.as_deref().unwrap_or(prompt::SUMMARISE);
        whole.push(&said(wish.into()));
        let mut request = (!self.compacting.overflowed).then_some(whole);
        let (summary, usage) = loop {
            let transcript = request.take().unwrap_or_else(|| {
                room = (room / 2).min(text.len());
                let mut transcript = self.call.transcript.empty();
                transcript.push(&said(
                    format!("{}\n\n{}\n\n{wish}", prompt::DIGEST_FOLLOWS, head_and_tail(&text, room)).into(),
                ));
                transcript
            });
            match self.call.whole_answer(parent, transcript, self.call.admission(parent).await).await {
                Err(failure)
                    if failure.error.kind == ErrorKind::ContextWindowExceeded && room > SMALLEST_DIGEST_BYTES => {}
                answer => break answer?,
            }
        };
        let room = (room / 4).clamp(SMALLEST_DIGEST_BYTES, KEPT_BYTES);
        // A model that only calls a tool has said nothing, and the thread must still go on.
        let summary = if summary.trim().is_empty() { head_and_tail(&text, room) } else { summary };
        let compaction = Box::new(sieve.finish(self.compacting.through, summary.into(), room));

        let (log, mut left) = (parent.loaded.log.clone(), self.call.transcript.empty());
        let weigh = move || {
            transcripts::replay_kept(&log.history()?, &compaction, &mut |_| {}, &mut |entry| left.push(&entry))?;
            Ok((compaction, (left.weight() / BYTES_PER_TOKEN) as u64))
        };
        let (compaction, context) = parent.services.read(weigh).await.map_err(unreadable)?;
        Ok(Input::Compacted { attempt: self.call.attempt, compaction, usage, context })
    }
}

fn said(text: Text) -> Entry {
    Entry::User(vec![UserContent::Text(text)])
}
