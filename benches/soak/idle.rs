//! A host with much to look after, and nothing to do.

use std::{fs, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use crate::support::{Outcome, gateway::Gateway, processes::Runs, report::Report, site::Site};

const APPS: usize = 20;
const THREADS_OF_AN_APP: usize = 10;
const SKILLS: usize = 20;
/// Long enough for pools to let their threads go.
const SETTLING: Duration = Duration::from_secs(15);
/// Half of the least that `top` shows.
const MAX_PERCENT: f64 = 0.05;

pub async fn measure(site: &Site, gateway: &Gateway, length: Duration, report: &mut Report) -> Outcome {
    for number in 0..SKILLS {
        let folder = site.work.join(format!(".agents/skills/skill-{number}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("SKILL.md"), format!("---\nname: skill-{number}\ndescription: Does a thing.\n---\n"))?;
    }
    let mut apps = Vec::new();
    for number in 0..APPS {
        let app = if number % 2 == 0 { site.connect().await? } else { gateway.connect().await? };
        let listed = app.call("skills/list", json!({})).await?;
        if listed["data"][0]["skills"].as_array().map(Vec::len) != Some(SKILLS) {
            return Err(format!("the skills are listed as {listed}").into());
        }
        for _ in 0..THREADS_OF_AN_APP {
            app.turn(&app.thread().await?, "Hello.").await?;
        }
        apps.push(app);
    }
    sleep(SETTLING).await;
    let before = Runs::so_far();
    sleep(length).await;
    let (cpu, runs) = Runs::so_far().since(&before);
    for app in &apps {
        app.call("thread/loaded/list", json!({})).await?;
    }

    let (percent, rate) = (cpu.div_duration_f64(length) * 100.0, runs as f64 / length.as_secs_f64());
    report.target(
        format!("idle CPU, with {} threads, and {APPS} apps that follow {SKILLS} skills", APPS * THREADS_OF_AN_APP),
        format!("{percent:.3}% of a core, {rate:.1} wake-ups a second"),
        format!("under {MAX_PERCENT}%"),
        percent < MAX_PERCENT,
    );
    Ok(())
}
