//! Gives the disk back all that no thread needs.

use rookery_protocol::StoreGcResponse;

use super::{
    Turn,
    sweep::{STRAYS, sweep},
};
use crate::{
    Result, Store,
    payloads::{self, Payloads},
};

impl Store {
    /// It blocks, and needs room for a second copy of the cold file.
    pub fn gc(&self) -> Result<StoreGcResponse> {
        let _turn = Turn::take(self)?;
        let bytes_before = self.status().disk_bytes;
        self.finish_reclaiming()?;
        sweep(self, &STRAYS, true, drop)?;
        self.finish_reclaiming()?;
        self.remove_orphans()?;
        // If this fails, the writer is to try it too, and to reopen the store if need be.
        self.cool_all().inspect_err(|_| self.wake_writer())?;
        self.shared.database()?.tree.shrink(|| self.shared.check())?;
        Ok(StoreGcResponse { bytes_before, bytes_after: self.status().disk_bytes, ..<_>::default() })
    }

    /// Moves all that has been written so far to the cold file.
    pub(crate) fn cool_all(&self) -> Result<()> {
        self.shared.database()?.tree.cool()?;
        self.seal()?;
        self.shared.database()?.tree.cool()
    }

    /// Starts a new generation.
    pub(crate) fn seal(&self) -> Result<()> {
        self.shared.database()?.tree.prepare_next()?;
        self.on_writer(|_, _| Ok(()))
    }

    /// A power cut can take a file's marker and leave the file.
    fn remove_orphans(&self) -> Result<()> {
        let payloads = Payloads::of(&self.shared.folder);
        payloads::names_in(&payloads.folder)?
            .filter(|name| !payloads.marker(*name).exists())
            .try_for_each(|name| payloads::settle(&*self.shared.database()?, name))
    }
}
