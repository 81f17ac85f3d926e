//! `store/*`: export, import, verification and gc.

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rookery_persistence::{Export, ExportPiece, Import, Store};
use rookery_protocol::{
    STORE_PIECE_BYTES, StoreExportParams, StoreExportResponse, StoreGcParams, StoreImportParams, StoreVerifyParams, rpc,
};
use serde::Serialize;

use super::{Call, Handled};

/// A connection's export and import, between two of their pieces. They end with it.
#[derive(Default)]
pub struct Transfers {
    export: Paused<Export>,
    import: Paused<Import>,
}

pub(super) async fn export(call: Call, StoreExportParams { thread_id, offset }: StoreExportParams) -> Handled {
    answer(call, move |store, transfers| {
        let mut export = transfers.export.resume(offset, || store.export(thread_id))?;
        let ExportPiece { bytes, last, problems } = export.read(STORE_PIECE_BYTES)?;
        if !last {
            transfers.export.pause(offset + bytes.len() as u64, export);
        }
        Ok(StoreExportResponse { data_base64: BASE64_STANDARD.encode(bytes), last, problems })
    })
    .await
}

pub(super) async fn import(call: Call, StoreImportParams { offset, data_base64, last }: StoreImportParams) -> Handled {
    answer(call, move |store, transfers| {
        let bytes = BASE64_STANDARD.decode(data_base64);
        let bytes = bytes.map_err(|cause| rpc::Error::invalid(format!("`dataBase64` is not Base64: {cause}")))?;
        let mut import = transfers.import.resume(offset, || store.import())?;
        let report = import.write(&bytes, last)?;
        if !last && report.bad_line.is_none() {
            transfers.import.pause(offset + bytes.len() as u64, import);
        }
        Ok(report)
    })
    .await
}

pub(super) async fn verify(call: Call, StoreVerifyParams { rebuild }: StoreVerifyParams) -> Handled {
    answer(call, move |store, _| Ok(store.verify(rebuild)?)).await
}

pub(super) async fn gc(call: Call, _: StoreGcParams) -> Handled {
    call.answer(&call.agents().gc().await?)
}

/// This work may take minutes, so it has a thread of its own, and not one of the few that read for the agents.
async fn answer<T: Serialize>(
    call: Call,
    work: impl FnOnce(&Store, &Transfers) -> Result<T, rpc::Error> + Send + 'static,
) -> Handled {
    call.session.wait_for_room(&call.reply).await;
    let (session, reply) = (call.session.clone(), call.reply.clone());
    let encode = move || Ok(work(session.host.agents.store(), &session.transfers).map(|it| reply.encode(&it)));
    call.reply.send_encoded(call.agents().store().read(encode).await??);
    Ok(())
}

/// A transfer, and the offset of its next piece.
struct Paused<T>(Mutex<Option<(u64, T)>>);

impl<T> Paused<T> {
    /// Offset 0 gives up the transfer before, and starts another.
    fn resume(&self, offset: u64, start: impl FnOnce() -> rookery_persistence::Result<T>) -> Result<T, rpc::Error> {
        let paused = self.0.lock().take().filter(|(next, _)| *next == offset);
        match paused {
            Some((_, transfer)) => Ok(transfer),
            None if offset == 0 => Ok(start()?),
            None => Err(rpc::Error::invalid(format!("no transfer has reached offset {offset}: start again from 0"))),
        }
    }

    fn pause(&self, next_offset: u64, transfer: T) {
        *self.0.lock() = Some((next_offset, transfer));
    }
}

impl<T> Default for Paused<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}
