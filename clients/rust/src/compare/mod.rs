//! `rookery compare`: several approaches at once, judged by a command.

mod board;
mod follow;
pub mod report;
mod start;
mod variants;

use std::{path::Path, process::ExitCode};

use rookery_protocol::{
    Comparison, ComparisonCancelParams, ComparisonCheckParams, ComparisonDiffParams, ComparisonDiscardParams,
    ComparisonId, ComparisonListParams, ComparisonPromoteParams, ComparisonReadParams, ComparisonStatus,
};

pub use self::{
    follow::{follow, resume},
    report::{has_passed, ranked, ranking},
    variants::Variants,
};
pub(crate) use self::{report::state, start::Start, variants::Sketch};
use crate::{
    Client, ClientError, CommandError,
    ids::{Ids, all_pages},
    layout::changed_files,
    stopping::{Ended, Stopper},
    terminal::{print_exactly, show, show_json, tell},
};

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "rookery compare [OPTIONS] [PROMPT]\n       rookery compare <COMMAND>",
    after_help = "Any unique start of an id will do. Exits with 0 if a variant passed.

Examples:
  rookery compare -n 4 --check 'cargo test' 'fix the bug'
  rookery compare -m MODEL -m OTHER --check 'npm test' 'fix the bug'
  rookery compare -v 'label=lock,prompt=Use a mutex' -v 'label=queue,prompt=Use a channel' 'fix the race'"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    start: start::Start,
    /// Print the host's comparison object as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List comparisons, the newest first
    List,
    /// Show a comparison's ranking, or one variant with all of its check's output
    Show {
        /// The comparison's id, or a unique start of it
        id: String,
        /// Only this variant
        label: Option<String>,
    },
    /// Print what a variant changed, as a patch
    Diff {
        /// The comparison's id, or a unique start of it
        id: String,
        /// The variant
        label: String,
        /// Print what changed during its last check, and was put back
        #[arg(long)]
        undone: bool,
    },
    /// Merge a variant's changes into the folder that the comparison started from
    Promote {
        /// The comparison's id, or a unique start of it
        id: String,
        /// The variant
        label: String,
    },
    /// Remove the folder of one variant, or of all
    Discard {
        /// The comparison's id, or a unique start of it
        id: String,
        /// Only this variant
        label: Option<String>,
    },
    /// Run the check again, in one variant or in all
    Check {
        /// The comparison's id, or a unique start of it
        id: String,
        /// Only this variant
        label: Option<String>,
    },
    /// Stop a comparison. What its variants have done is kept
    Cancel {
        /// The comparison's id, or a unique start of it
        id: String,
    },
    /// Continue a comparison that was parked, as by a crash
    Resume {
        /// The comparison's id, or a unique start of it
        id: String,
    },
}

/// `client` has not shaken hands yet. Relative paths in `args` start at `cwd`.
pub async fn run(Args { command, start, json }: Args, client: Client, cwd: &Path) -> Result<ExitCode, CommandError> {
    client.initialize("rookery_compare").await?;
    let session = Session { client: &client, json };
    match command {
        Some(command) if start == <_>::default() => session.run(command).await,
        Some(_) => Err(CommandError::Usage("a subcommand takes neither a prompt nor a new comparison's flags".into())),
        None => {
            let plan = start.plan()?;
            session.see_through(plan.begin(&client, cwd)).await
        }
    }
}

struct Session<'a> {
    client: &'a Client,
    json: bool,
}

impl Session<'_> {
    async fn run(&self, command: Command) -> Result<ExitCode, CommandError> {
        let client = self.client;
        match command {
            Command::List => match self.all().await? {
                all if self.json => show_json(&all)?,
                all if all.is_empty() => tell("no comparisons"),
                all => show(&report::list(&all, &ids(&all)))?,
            },
            Command::Show { id, label: None } => self.report(&read(client, self.find(&id).await?).await?).await?,
            Command::Show { id, label: Some(label) } => {
                let comparison = read(client, self.find(&id).await?).await?;
                let variant = comparison.variants.iter().find(|variant| variant.label == label).ok_or_else(|| {
                    CommandError::Usage(format!("no variant is {label:?}: there are {}", comparison.ranking.join(", ")))
                })?;
                self.print(variant, &report::variant(variant))?;
            }
            Command::Diff { id, label, undone } => {
                let answer = client
                    .request(ComparisonDiffParams { comparison_id: self.find(&id).await?, label, undone })
                    .await?;
                if self.json { show_json(&answer) } else { print_exactly(&answer.diff) }?;
            }
            Command::Promote { id, label } => {
                let params = ComparisonPromoteParams { comparison_id: self.find(&id).await?, label: label.clone() };
                let promoted = client.request(params).await?;
                let rest = format!("This removes the variants' folders:\n  rookery compare discard {id}");
                let text = format!("promoted {label}, which changed {}\n{rest}", changed_files(&promoted.files));
                self.print(&promoted.comparison, &text)?;
            }
            Command::Discard { id, label } => {
                let text = format!("discarded {}", label.as_deref().unwrap_or("every variant"));
                let params = ComparisonDiscardParams { comparison_id: self.find(&id).await?, label };
                self.print(&client.request(params).await?.comparison, &text)?;
            }
            Command::Cancel { id } => {
                let params = ComparisonCancelParams { comparison_id: self.find(&id).await? };
                self.report(&client.request(params).await?.comparison).await?;
            }
            Command::Check { id, label } => {
                let params = ComparisonCheckParams { comparison_id: self.find(&id).await?, label };
                return self.see_through(async { Ok(client.request(params).await?.comparison) }).await;
            }
            Command::Resume { id } => {
                let id = self.find(&id).await?;
                return self.see_through(async { Ok(resume(client, id).await?) }).await;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Sets a comparison going, follows it to its end, and reports it. A signal cancels it.
    async fn see_through(
        &self,
        begin: impl Future<Output = Result<Comparison, CommandError>>,
    ) -> Result<ExitCode, CommandError> {
        let stopper = Stopper::new()?;
        let comparison = begin.await?;
        let comparison_id = comparison.id;
        tell(&format!("comparison {comparison_id}"));
        let cancel = self.client.request(ComparisonCancelParams { comparison_id });
        let (end, signalled) = match stopper.run(follow(self.client, comparison), cancel).await {
            Ended::ByItself(end) => (end, None),
            Ended::Stopped(code, Some(end)) => (end, Some(code)),
            Ended::Stopped(code, None) => return Ok(code),
        };
        let ended = end.map_err(|error| error.continued_by(format!("rookery compare resume {comparison_id}")))?;
        self.report(&ended).await?;
        let verdict = if report::successes(&ended).next().is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        Ok(signalled.unwrap_or(verdict))
    }

    async fn report(&self, comparison: &Comparison) -> Result<(), CommandError> {
        if self.json {
            return Ok(show_json(comparison)?);
        }
        let id = ids(&self.all().await?).short(comparison.id);
        let is_running = comparison.status == ComparisonStatus::Running;
        let steps = if is_running { report::steps_while_running(&id) } else { report::next_steps(comparison, &id) };
        Ok(show(&format!("{}\n\n{steps}", ranking(comparison)))?)
    }

    fn print(&self, value: &impl serde::Serialize, text: &str) -> std::io::Result<()> {
        if self.json { show_json(value) } else { show(text) }
    }

    async fn all(&self) -> Result<Vec<Comparison>, ClientError> {
        all_pages(self.client, |cursor| ComparisonListParams { cursor, ..<_>::default() }).await
    }

    async fn find(&self, prefix: &str) -> Result<ComparisonId, CommandError> {
        match prefix.parse() {
            Ok(id) => Ok(id),
            Err(_) => ids(&self.all().await?).find(prefix),
        }
    }
}

fn ids(comparisons: &[Comparison]) -> Ids {
    Ids::new("comparison", comparisons.iter().map(|comparison| (comparison.id, &*comparison.preview)))
}

async fn read(client: &Client, comparison_id: ComparisonId) -> Result<Comparison, ClientError> {
    Ok(client.request(ComparisonReadParams { comparison_id }).await?.comparison)
}
