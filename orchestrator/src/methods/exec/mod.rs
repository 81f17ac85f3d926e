//! `command/exec`: programs that belong to a connection, and die with it.
//!
//! Each handler takes effect before it returns its future, so a write may follow its `command/exec` at once.

mod plan;
mod run;

use std::{collections::HashMap, future::ready, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rookery_protocol::{Empty, ExecParams, ExecResizeParams, ExecTerminateParams, ExecWriteParams, rpc};
use run::{Control, Controls};
use tokio::sync::{Notify, mpsc};

use super::{Call, Handled, blocking};
use crate::connection::Session;

const MAX_PROGRAMS: usize = 256;

/// Those that one connection is running.
#[derive(Default)]
pub struct Programs(Mutex<Table>);

#[derive(Default)]
struct Table {
    running: HashMap<u64, Remote>,
    started: u64,
}

struct Remote {
    name: Option<String>,
    /// Each holds a request in flight, which bounds them.
    controls: mpsc::UnboundedSender<Control>,
    kill: Arc<Notify>,
}

/// Frees a program's name when it is dropped.
struct Entry(Arc<Session>, u64);

impl Programs {
    pub fn kill_all(&self) {
        self.0.lock().running.values().for_each(|remote| remote.kill.notify_one());
    }

    fn with_remote(&self, name: &str, act: impl FnOnce(&Remote)) -> Handled {
        let table = self.0.lock();
        let remote = table.running.values().find(|remote| remote.name.as_deref() == Some(name));
        remote.map(act).ok_or_else(|| rpc::Error::invalid(format!("no command with processId {name:.100?} is running")))
    }
}

impl Entry {
    fn new(session: &Arc<Session>, name: Option<String>) -> Result<(Self, Controls), rpc::Error> {
        let mut table = session.programs.0.lock();
        if let Some(name) = name.as_ref().filter(|_| table.running.values().any(|remote| remote.name == name)) {
            return Err(rpc::Error::invalid(format!("a command with processId {name:?} is running already")));
        }
        if table.running.len() >= MAX_PROGRAMS {
            return Err(rpc::Error::overloaded(format!("{MAX_PROGRAMS} commands are running on this connection")));
        }
        let ((controls, queue), kill, key) = (mpsc::unbounded_channel(), Arc::<Notify>::default(), table.started);
        table.started += 1;
        table.running.insert(key, Remote { name, controls, kill: kill.clone() });
        Ok((Self(session.clone(), key), Controls { queue, kill }))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.programs.0.lock().running.remove(&self.1);
    }
}

pub(super) fn start(call: Call, params: ExecParams) -> impl Future<Output = Handled> {
    let entry = super::short("processId", params.process_id.clone()).and_then(|name| Entry::new(&call.session, name));
    async move {
        let (entry, controls) = entry?;
        let ended = run::run(&call, plan::Plan::read(&call.session, params)?, controls).await?;
        drop(entry);
        let reply = call.reply.clone();
        call.reply.send_encoded(blocking(move || reply.encode(&ended.into_response())).await?);
        Ok(())
    }
}

pub(super) fn write(call: Call, params: ExecWriteParams) -> impl Future<Output = Handled> {
    let closes = params.close_stdin.unwrap_or_default();
    let bytes = match params.delta_base64 {
        None if !closes => Err(rpc::Error::invalid("give `deltaBase64`, `closeStdin` or both")),
        delta => BASE64_STANDARD
            .decode(delta.unwrap_or_default())
            .map_err(|cause| rpc::Error::invalid(format!("`deltaBase64` is not base64: {cause}"))),
    };
    ready(bytes.and_then(|bytes| control(call, &params.process_id, run::Act::Write { bytes, closes })))
}

pub(super) fn resize(call: Call, params: ExecResizeParams) -> impl Future<Output = Handled> {
    ready(plan::window(params.size).and_then(|window| control(call, &params.process_id, run::Act::Resize(window))))
}

pub(super) fn terminate(call: Call, params: ExecTerminateParams) -> impl Future<Output = Handled> {
    let killed = call.session.programs.with_remote(&params.process_id, |remote| remote.kill.notify_one());
    ready(killed.and_then(|()| call.answer(&Empty {})))
}

fn control(Call { session, reply, .. }: Call, name: &str, act: run::Act) -> Handled {
    session.programs.with_remote(name, |remote| drop(remote.controls.send(Control { act, reply })))
}
