//! `config/*` and `configRequirements/read`.

use rookery_protocol::{
    ConfigBatchWriteParams, ConfigEdit, ConfigReadParams, ConfigRequirementsReadParams, ConfigRequirementsReadResponse,
    ConfigValueWriteParams, rpc,
};
use serde::Serialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::{Call, Handled, blocking};
use crate::connection::Session;

/// A home has one host, so this orders all its writers. It is fair, so a read sees each write that was sent before it.
static FILES: Mutex<()> = Mutex::const_new(());

pub(super) async fn read(call: Call, ConfigReadParams { cwd, include_layers }: ConfigReadParams) -> Handled {
    answer(call, move |session| {
        let cwd = cwd.map(|cwd| session.resolve(&cwd));
        session.config(None)?.report(cwd.as_deref(), include_layers.unwrap_or_default()).map_err(rpc::Error::invalid)
    })
    .await
}

pub(super) async fn write_value(call: Call, params: ConfigValueWriteParams) -> Handled {
    let ConfigValueWriteParams { key_path, value, merge_strategy, file_path, expected_version } = params;
    let edits = vec![ConfigEdit { key_path, value, merge_strategy }];
    write_batch(call, ConfigBatchWriteParams { edits, file_path, expected_version }).await
}

pub(super) async fn write_batch(call: Call, params: ConfigBatchWriteParams) -> Handled {
    answer(call, move |session| {
        session.source().write(&params, &session.resolve("".as_ref())).map_err(|error| rpc::Error {
            data: Some(Box::new(json!({"config_write_error_code": error.code()}))),
            ..rpc::Error::invalid(error)
        })
    })
    .await
}

pub(super) async fn requirements(call: Call, _: ConfigRequirementsReadParams) -> Handled {
    answer(call, |session| {
        let requirements = session.source().requirements().map_err(rpc::Error::invalid)?;
        Ok(ConfigRequirementsReadResponse { requirements })
    })
    .await
}

pub(super) async fn answer<T: Serialize>(
    call: Call,
    work: impl FnOnce(&Session) -> Result<T, rpc::Error> + Send + 'static,
) -> Handled {
    call.session.wait_for_room(&call.reply).await;
    let turn = FILES.lock().await;
    let work = move || {
        let _turn = turn;
        call.answer(&work(&call.session)?)
    };
    blocking(work).await?
}
