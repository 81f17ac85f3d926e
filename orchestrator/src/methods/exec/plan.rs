//! From the parameters of `command/exec` to what is run, and how.

use std::{sync::Arc, time::Duration};

use rookery_actors::check_folder;
use rookery_domain::{Environment, Settings};
use rookery_os::process::Window;
use rookery_protocol::{ExecParams, TerminalSize, rpc};
use rookery_tools::Program;

use crate::{
    connection::Session,
    methods::{overrides, permissions},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_CAP: u64 = 1 << 20;
const DEFAULT_SIZE: TerminalSize = TerminalSize { rows: 24, cols: 80 };

pub struct Plan {
    pub program: Program,
    pub settings: Settings,
    pub environment: Arc<Environment>,
    pub takes_input: bool,
    /// The name under which its output is streamed, if it is.
    pub streams_as: Option<String>,
    pub timeout: Duration,
    /// For each output.
    pub cap: u64,
}

impl Plan {
    pub fn read(session: &Session, params: ExecParams) -> Result<Self, rpc::Error> {
        let tty = params.tty.unwrap_or_default();
        let [takes_input, streams] =
            [params.stream_stdin, params.stream_stdout_stderr].map(|it| tty || it == Some(true));
        let (is_endless, is_uncapped) = (params.disable_timeout == Some(true), params.disable_output_cap == Some(true));
        let variables = params.env.unwrap_or_default();
        let faults = [
            (params.process_id.is_none() && (takes_input || streams), "`tty` and streaming need a `processId`"),
            (params.size.is_some() && !tty, "`size` needs `tty`"),
            (is_endless && params.timeout_ms.is_some(), "give `timeoutMs` or `disableTimeout`, not both"),
            (is_uncapped && params.output_bytes_cap.is_some(), "give `outputBytesCap` or `disableOutputCap`, not both"),
            (
                params.sandbox_policy.is_some() && params.permission_profile.is_some(),
                "give `sandboxPolicy` or `permissionProfile`, not both",
            ),
            (
                variables.keys().any(|name| name.is_empty() || name.contains('=')),
                "a name in `env` is empty or has a `=`",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_there, _)| *is_there) {
            return Err(rpc::Error::invalid(fault));
        }
        let mut words = params.command.into_iter();
        let path = words.next().ok_or_else(|| rpc::Error::invalid("`command` must not be empty"))?;
        let window = tty.then(|| window(params.size.unwrap_or(DEFAULT_SIZE))).transpose()?;

        let cwd = session.resolve(&params.cwd.unwrap_or_default());
        check_folder(&cwd)?;
        let config = session.config(None)?.in_folder(&cwd).map_err(rpc::Error::invalid)?;
        let mut settings = config.settings(cwd);
        if let Some(policy) = params.sandbox_policy {
            settings.sandbox = overrides::sandbox_of(policy)?;
        } else if let Some(profile) = params.permission_profile {
            settings.sandbox = config.sandbox(permissions::profile(&profile)?);
        }
        config.permits(&settings).map_err(rpc::Error::invalid)?;
        Ok(Self {
            program: Program { path, arguments: words.collect(), variables, window },
            settings,
            environment: config.environment(),
            takes_input,
            streams_as: params.process_id.filter(|_| streams),
            timeout: if is_endless {
                Duration::MAX
            } else {
                params.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis)
            },
            cap: if is_uncapped { u64::MAX } else { params.output_bytes_cap.unwrap_or(DEFAULT_CAP) },
        })
    }
}

pub fn window(TerminalSize { rows, cols }: TerminalSize) -> Result<Window, rpc::Error> {
    let window = (rows > 0 && cols > 0).then_some(Window { rows, columns: cols });
    window.ok_or_else(|| rpc::Error::invalid("`size` needs at least one row and one column"))
}
