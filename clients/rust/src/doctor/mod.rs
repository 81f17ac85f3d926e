//! `rookery doctor`: what is wrong with a set-up, and how to fix it.

mod host;
mod providers;

use std::{io, path::Path, process::ExitCode};

use rookery_protocol::{Finding, Verdict};
use serde::Serialize;

use crate::{
    Client, ClientError,
    terminal::{show, show_json},
    units::count,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Do not read the whole store, which takes a while if it is large
    #[arg(long)]
    quick: bool,
}

/// The caller fills in what it can tell from the files alone, so that this is known even without a host.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub configuration: Vec<Finding>,
    pub credentials: Vec<Finding>,
    pub providers: Vec<Finding>,
    pub host: Vec<Finding>,
    pub sandbox: Vec<Finding>,
    pub store: Vec<Finding>,
}

impl Report {
    /// `client` has not shaken hands yet.
    pub async fn ask_host(&mut self, args: &Args, client: Client, cwd: &Path) -> Result<(), ClientError> {
        client.initialize("rookery_doctor").await?;
        host::examine(self, &client, args.quick).await?;
        match providers::examine(self, &client, cwd).await {
            Err(ClientError::Refused(_)) if has_fault(&self.configuration) => {
                self.providers.push(Finding::skipped("not checked, since the configuration has a fault"));
            }
            Err(ClientError::Refused(cause)) => self.providers.push(Finding::fault(cause, host::RESTART)),
            outcome => outcome?,
        }
        Ok(())
    }

    pub fn note_lost_host(&mut self, cause: &str, home: &Path) {
        self.host.push(host::failure(cause, home));
        for area in [&mut self.providers, &mut self.sandbox, &mut self.store].into_iter().filter(|it| it.is_empty()) {
            area.push(Finding::skipped("not checked, for want of a host"));
        }
    }

    /// Fails if there is a fault.
    pub fn print(&self, args: &Args) -> io::Result<ExitCode> {
        #[derive(Serialize)]
        struct Summary<'a> {
            ok: bool,
            #[serde(flatten)]
            areas: &'a Report,
        }
        let ok = self.number_of(Verdict::Fault) == 0;
        if args.json {
            show_json(&Summary { ok, areas: self })?;
        } else {
            show(&self.draw())?;
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn areas(&self) -> [(&str, &[Finding]); 6] {
        [
            ("Configuration", &self.configuration),
            ("Credentials", &self.credentials),
            ("Providers", &self.providers),
            ("Host", &self.host),
            ("Sandbox", &self.sandbox),
            ("Store", &self.store),
        ]
    }

    fn number_of(&self, verdict: Verdict) -> u64 {
        self.areas().iter().flat_map(|(_, findings)| *findings).filter(|it| it.verdict == verdict).count() as u64
    }

    fn draw(&self) -> String {
        let mut lines = Vec::new();
        for (title, findings) in self.areas().into_iter().filter(|(_, findings)| !findings.is_empty()) {
            lines.push(title.to_owned());
            for Finding { verdict, message, fix } in findings {
                let label = match verdict {
                    Verdict::Ok => "ok",
                    Verdict::Skipped => "skipped",
                    Verdict::Warning => "warning",
                    Verdict::Fault => "FAULT",
                };
                lines.push(format!("  {label:<8} {message}"));
                lines.extend(fix.iter().map(|fix| format!("  {:<8} fix: {fix}", "")));
            }
        }
        let (faults, warnings) = (self.number_of(Verdict::Fault), self.number_of(Verdict::Warning));
        format!("{}\n\n{}, {}", lines.join("\n"), count(faults, "fault"), count(warnings, "warning"))
    }
}

fn has_fault(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.verdict == Verdict::Fault)
}
