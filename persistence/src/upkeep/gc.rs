//! Gives the disk back all that no thread needs.

use rookery_protocol::StoreGcResponse;

use super::{
    Turn, rewrite,
    sweep::{STRAYS, sweep},
};
use crate::{
    Result, Store,
    payloads::{self, Payloads},
};

impl Store {
    /// It blocks, and needs room for a second copy of what is in sled.
    pub fn gc(&self) -> Result<StoreGcResponse> {
        let _turn = Turn::take(self)?;
        let bytes_before = self.status().disk_bytes;
        self.finish_reclaiming()?;
        sweep(self, &STRAYS, true, drop)?;
        self.finish_reclaiming()?;
        self.remove_orphans()?;
        rewrite::rewrite(self)?;
        Ok(StoreGcResponse { bytes_before, bytes_after: self.status().disk_bytes, ..<_>::default() })
    }

    /// A power cut can take a file's marker and leave the file.
    fn remove_orphans(&self) -> Result<()> {
        let payloads = Payloads::of(&self.shared.folder);
        payloads::names_in(&payloads.folder)?
            .filter(|name| !payloads.marker(*name).exists())
            .try_for_each(|name| payloads::settle(&*self.shared.database()?, name))
    }
}
