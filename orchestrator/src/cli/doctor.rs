//! `rookery doctor`. The files are examined here, so that there is a report even if no host can start.

use rookery_client::doctor::{Args, Report};
use rookery_protocol::Finding;

use super::{Outcome, invocation::Invocation};

pub fn run(args: &Args, mut invocation: Invocation) -> Outcome {
    let mut report = Report::default();
    if let Err(error) = invocation.source() {
        report.configuration.push(Finding::fault(error, "correct that flag; all else is checked without the flags"));
        invocation.hello.overrides.clear();
    }
    let (source, cwd) = (invocation.source()?, &invocation.hello.cwd);
    report.configuration.extend(source.examine(cwd));
    report.credentials.extend(source.examine_privacy());
    if let Err(cause) = invocation.with_client(|client| report.ask_host(args, client, cwd)) {
        report.note_lost_host(&cause.to_string(), &invocation.host.home);
    }
    Ok(report.print(args)?)
}
