//! Patching what an app keeps with a thread.

use rookery_domain::{MetadataChange, Summary, machine::Input};
use rookery_protocol::ThreadResponse;

use super::{Thread, requests::Served};
use crate::Caller;

impl Thread {
    pub(super) async fn annotate(&mut self, change: MetadataChange, caller: &Caller) -> Served {
        let log = self.me.loaded.log.clone();
        let summary = self.me.services.read(move || log.summary()).await?;
        let metadata = Box::new(summary.metadata.clone().unwrap_or_default().changed(change));
        let committed = self.accept(Input::Annotate(metadata.clone())).await?;
        let thread = self.described(Summary { metadata: Some(metadata), ..summary });
        caller.reply.send(&ThreadResponse { thread });
        Ok(Some(committed))
    }
}
