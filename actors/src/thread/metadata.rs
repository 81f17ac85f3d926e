//! Patching what an app keeps with a thread.

use rookery_domain::{MetadataChange, Summary, machine::Input};
use rookery_protocol::ThreadResponse;

use super::{Thread, requests::Served};
use crate::{Request, views};

impl Thread {
    pub(super) async fn annotate(&mut self, change: MetadataChange, request: &Request) -> Served {
        let log = self.me.loaded.log.clone();
        let summary = self.me.services.read(move || log.summary()).await?;
        let metadata = Box::new(summary.metadata.clone().unwrap_or_default().changed(change));
        let committed = self.accept(Input::Annotate(metadata.clone())).await?;
        let thread = views::thread(&self.me.loaded.log, Summary { metadata: Some(metadata), ..summary }, self.status());
        request
            .reply
            .send(&ThreadResponse { thread: rookery_protocol::Thread { seq: Some(self.state.seq.0), ..thread } });
        Ok(Some(committed))
    }
}
