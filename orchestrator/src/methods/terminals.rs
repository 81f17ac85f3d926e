//! A thread's background terminals, and the user's own commands in it.

use rookery_actors::{Command, TerminalRequest};
use rookery_protocol::{ShellCommandParams, TerminalTerminateParams, TerminalsCleanParams, TerminalsListParams, rpc};

use super::{Call, Handled};

const DEFAULT_TIMEOUT_MS: u64 = 60 * 60 * 1000;
/// The longest argument that Linux passes to a program.
const MAX_SCRIPT_BYTES: usize = (128 << 10) - 1;

pub(super) async fn list(call: Call, TerminalsListParams { thread_id, cursor, limit }: TerminalsListParams) -> Handled {
    let from = cursor.map_or(Ok(0), |cursor| cursor.parse());
    let from = from.map_err(|_| rpc::Error::invalid("`cursor` is not one that this method gave"))?;
    call.submit(thread_id, Command::Terminals(TerminalRequest::List { from, limit }))
}

pub(super) async fn terminate(call: Call, params: TerminalTerminateParams) -> Handled {
    call.submit(params.thread_id, Command::Terminals(TerminalRequest::Terminate(params.process_id.parse().ok())))
}

pub(super) async fn clean(call: Call, params: TerminalsCleanParams) -> Handled {
    call.submit(params.thread_id, Command::Terminals(TerminalRequest::Clean))
}

pub(super) async fn shell_command(call: Call, params: ShellCommandParams) -> Handled {
    let ShellCommandParams { thread_id, command: script, timeout_ms } = params;
    if script.trim().is_empty() || script.contains('\0') || script.len() > MAX_SCRIPT_BYTES {
        return Err(rpc::Error::invalid(format!(
            "`command` must be a shell command of 1 to {MAX_SCRIPT_BYTES} bytes, without NUL characters"
        )));
    }
    let config = call.config_for(thread_id)?;
    let timeout_ms = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
    call.submit(thread_id, Command::Terminals(TerminalRequest::RunForUser { script, timeout_ms, config }))
}
