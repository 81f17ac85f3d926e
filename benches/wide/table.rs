//! Runs each row at both sizes, and prints it in Markdown.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use futures_util::future::LocalBoxFuture;

use crate::{Outcome, ensure, meter::Cost, site::Site};

const FACTOR: usize = 10;
/// Ten times the work, with room for caches that it outgrows.
const MAX_GROWTH: f64 = 15.0;
/// What an interrupt may take.
const MAX_STALL: Duration = Duration::from_millis(100);
const ROUNDS: usize = 3;
/// A row that has taken this long gets no further round.
const ROUNDS_WITHIN: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(120);

type Work = dyn for<'a> Fn(&'a Site<'a>, usize) -> LocalBoxFuture<'a, Outcome<Cost>>;

pub struct Row {
    pub name: String,
    usual: usize,
    unit: &'static str,
    /// What this machine lacks to run it.
    lack: Option<&'static str>,
    work: Box<Work>,
}

impl Row {
    pub fn new(
        name: impl Into<String>,
        (usual, unit): (usize, &'static str),
        work: impl AsyncFn(&Site, usize) -> Outcome<Cost> + Copy + 'static,
    ) -> Self {
        let work: Box<Work> = Box::new(move |site, size| Box::pin(async move { work(site, size).await }));
        Self { name: name.into(), usual, unit, lack: None, work }
    }

    pub fn unless(self, lack: Option<&'static str>) -> Self {
        Self { lack, ..self }
    }

    /// The quickest round. Each has a home and a host of its own.
    async fn cost(&self, server: &Path, size: usize) -> Outcome<Cost> {
        let (began, mut costs) = (Instant::now(), Vec::new());
        while costs.is_empty() || (costs.len() < ROUNDS && began.elapsed() < ROUNDS_WITHIN) {
            let work = async |site: &Site<'_>| tokio::time::timeout(PATIENCE, (self.work)(site, size)).await?;
            costs.push(Site::with(server, work).await?);
        }
        Ok(costs.into_iter().min_by_key(|cost| cost.time).ok_or("no round ran")?)
    }

    /// The cells from the first time on, and whether the targets were met.
    async fn figures(&self, server: &Path, size: usize) -> Outcome<(String, bool)> {
        let (small, large) = (self.cost(server, size).await?, self.cost(server, size * FACTOR).await?);
        let growth = large.time.div_duration_f64(small.time);
        let is_met = growth <= MAX_GROWTH && large.stall <= MAX_STALL;
        let [small, time, cpu, stall] = [small.time, large.time, large.cpu, large.stall].map(milliseconds);
        let verdict = if is_met { "yes" } else { "**no**" };
        Ok((format!("{small} | {time} | {growth:.1}x | {cpu} | {stall} | {verdict}"), is_met))
    }
}

pub async fn print(rows: &[Row], server: &Path, scale: usize) -> Outcome {
    ensure(!rows.is_empty(), "no row has such a name")?;
    println!("| work | size | ms | ms at {FACTOR}x | growth | CPU, ms | longest stall, ms | met |");
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    let (mut met, mut missed, mut failed) = (0, 0, 0);
    for row in rows {
        let size = row.usual * scale;
        let cells = match row.lack {
            Some(lack) => format!("| | | | | not run: {lack}"),
            None => match row.figures(server, size).await {
                Ok((cells, is_met)) => {
                    *if is_met { &mut met } else { &mut missed } += 1;
                    cells
                }
                Err(cause) if cause.to_string() == "interrupted" => return Err(cause),
                Err(cause) => {
                    failed += 1;
                    format!("| | | | | **failed**: {}", cause.to_string().escape_debug())
                }
            },
        };
        println!("| {} | {size} {} | {cells} |", row.name, row.unit);
    }
    println!(
        "\nTargets: a growth of {MAX_GROWTH}x and a stall of {MAX_STALL:?} at most. Met: {met}. Missed: {missed}."
    );
    ensure(failed == 0, format!("{failed} rows failed"))
}

fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    format!("{milliseconds:.*}", usize::from(milliseconds < 10.0))
}
