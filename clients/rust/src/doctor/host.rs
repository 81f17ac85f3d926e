//! The host, its sandbox and its store.

use std::{fs::File, path::Path};

use rookery_os::files::free_bytes;
use rookery_protocol::{
    Finding, SandboxKind, ServerStatusParams, ServerStatusResponse, StoreVerifyParams, StoreVerifyResponse,
    ThreadHealth, VERSION,
};

use super::Report;
use crate::{
    Client, ClientError,
    units::{count, size},
};

pub const RESTART: &str = "close the apps that use this home, so that a new host starts";
const LITTLE_ROOM: u64 = 500_000_000;

pub async fn examine(report: &mut Report, client: &Client, is_quick: bool) -> Result<(), ClientError> {
    let status = client.request(ServerStatusParams {}).await?;
    report.host = host(&status);
    report.sandbox.push(sandbox(status.sandbox));

    let free = File::open(&status.home).and_then(|home| free_bytes(&home)).ok();
    report.store.extend(free.filter(|free| *free < LITTLE_ROOM).map(|free| {
        Finding::warning(format!("its disk has only {} free", size(free)), "make room, or run `rookery store gc`")
    }));
    if let Some(failure) = status.store.failure {
        let fix = "make room on its disk, or mend that disk; waiting turns then go on";
        report.store.push(Finding::fault(format!("nothing can be written: {failure}"), fix));
    } else if is_quick {
        report.store.push(Finding::ok(format!("it is open, and takes {}", size(status.store.disk_bytes))));
    } else {
        match client.request(StoreVerifyParams { rebuild: false }).await {
            Ok(found) => report.store.extend(damage(&found, status.store.disk_bytes)),
            Err(ClientError::Refused(busy)) if busy.code == rookery_protocol::rpc::Error::OVERLOADED => {
                report.store.push(Finding::skipped(busy));
            }
            Err(ClientError::Refused(cause)) => {
                report.store.push(Finding::fault(cause, "export it, and import that into a new home"));
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

pub fn failure(cause: &str, home: &Path) -> Finding {
    let (own, home) = (home.join("rookery"), home.display());
    let fix = format!(
        "make {home} a folder that you can write, on a disk with room, or set ROOKERY_HOME to one. If the store is \
         damaged, import a backup into a new home. The host's logs are in {}",
        own.join("logs").display()
    );
    Finding::fault(cause, fix)
}

fn host(status: &ServerStatusResponse) -> Vec<Finding> {
    let running = format!("rookery {} serves {}", status.version, status.home.display());
    let mut findings = vec![if status.version == VERSION {
        Finding::ok(running)
    } else {
        Finding::warning(format!("{running}, but this program is {VERSION}"), RESTART)
    }];
    findings.extend(status.threads.iter().filter(|it| it.health == ThreadHealth::Quarantined).map(|thread| {
        let cause = thread.last_failure.as_deref().unwrap_or_default();
        Finding::warning(
            format!("thread {} is quarantined: {cause}", thread.thread_id),
            format!("fork it, or {RESTART}"),
        )
    }));
    findings
}

/// The host learnt which works by starting a command in each.
fn sandbox(kind: SandboxKind) -> Finding {
    const ALLOW_NAMESPACES: &str = "allow user namespaces (on Ubuntu, an AppArmor profile with `userns,` for this \
                                    program; in Docker, a seccomp profile that permits them)";
    match kind {
        SandboxKind::Namespaces => Finding::ok("commands run in their own namespaces"),
        SandboxKind::Landlock => Finding::warning(
            "commands run under Landlock alone: `.git` is writable, and a closed network has no loopback",
            format!("for the full sandbox, {ALLOW_NAMESPACES}"),
        ),
        SandboxKind::Seatbelt => Finding::ok("commands run under Seatbelt"),
        SandboxKind::None => Finding::fault(
            "no sandbox works here, so every command needs approval and then runs unconfined",
            match std::env::consts::OS {
                "linux" => format!("use Linux 6.2 or later with Landlock switched on, or {ALLOW_NAMESPACES}"),
                "macos" => "start the host outside any other sandbox, since Seatbelt does not nest".into(),
                _ => "run Rookery on Linux, as in WSL 2".into(),
            },
        ),
    }
}

fn damage(found: &StoreVerifyResponse, disk_bytes: u64) -> Vec<Finding> {
    let mut findings = Vec::new();
    if found.damaged > 0 {
        let fix = "`rookery store verify` names them; fork each at a turn before the damage, or import a backup";
        findings.push(Finding::fault(format!("the log of {} is damaged", count(found.damaged, "thread")), fix));
    }
    if found.index_faults > 0 {
        let message = format!("its indexes have {}", count(found.index_faults, "fault"));
        findings.push(Finding::fault(message, "run `rookery store verify --rebuild`"));
    }
    if found.damaged_pages {
        let fix = "run `rookery store export`, and import that into a new home";
        findings.push(Finding::fault("pages of its file are damaged", fix));
    }
    if findings.is_empty() {
        let (threads, records) = (count(found.threads, "thread"), count(found.records, "record"));
        findings.push(Finding::ok(format!("no damage in {threads} and {records}, {} on disk", size(disk_bytes))));
    }
    findings
}
