//! One home with its agents, through one life of its host after another.

use std::{ffi::OsString, fs, path::PathBuf, process::Command, time::Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use rookery_client::{Client, Host};
use rookery_protocol::{VERSION, attach::Hello};

use crate::{
    agent::{Agent, Depth, Session},
    blow::{Blow, LONGEST_WORK, Moment, Timings},
    disk::Disk,
    effects::Effects,
    failure::{Failure, Outcome, require, require_same},
    figures::Figures,
    host::HostProcess,
    script::Load,
};

const BLOWS_PER_PROGRESS_LINE: usize = 100;
/// Folders whose content shows that a blow hit a narrow window.
const DEBRIS: [(&str, &str); 2] = [
    ("rookery/store.new", "blows that left a half-made store"),
    ("rookery/patches", "blows that left a patch's journal"),
];

/// What all homes share.
pub struct Surroundings<'a> {
    pub server: PathBuf,
    pub model_url: String,
    /// Off the disk whose power is cut.
    pub folder: PathBuf,
    pub figures: &'a Figures,
}

pub struct Site<'a> {
    around: &'a Surroundings<'a>,
    disk: &'a mut Disk,
    timings: &'a mut Timings,
    rng: Rng,
    home: PathBuf,
    /// Where commands note that they ran. No power cut can hide a run from it.
    witnesses: PathBuf,
    agents: Vec<Agent>,
}

impl<'a> Site<'a> {
    pub fn new(
        number: usize,
        agents: usize,
        around: &'a Surroundings,
        disk: &'a mut Disk,
        timings: &'a mut Timings,
        mut rng: Rng,
    ) -> Outcome<Self> {
        let (home, witnesses) = (disk.root.join(format!("home-{number}")), around.folder.join(format!("ran-{number}")));
        fs::create_dir(&witnesses)?;
        let agent = |index| {
            let workspace = disk.root.join(format!("work-{number}-{index}"));
            Ok(Agent::new(index, Effects::new(workspace, witnesses.join(index.to_string()))?, rng.fork()))
        };
        let agents = (0..agents).map(agent).collect::<Outcome<_>>()?;
        Ok(Self { around, disk, timings, rng, home, witnesses, agents })
    }

    pub async fn endure(mut self, blows: &[Blow]) -> Outcome {
        let mut last = "no blow".to_owned();
        for (number, &blow) in (1..).zip(blows) {
            let struck = self.suffer(blow).await.map_err(|failure| failure.within(format_args!("after {last}")))?;
            self.around.figures.count(&format!("blows: {}", struck.kind()));
            self.around.figures.count(&format!("blows: {struck}"));
            last = format!("blow {number} on {}, a {struck}", self.home.display());
            if number % BLOWS_PER_PROGRESS_LINE == 0 {
                eprintln!("{number} of {} blows on this home", blows.len());
            }
        }
        self.finish().await.map_err(|failure| failure.within(format_args!("at the end, after {last}")))
    }

    /// Returns the blow as it fell, which may be in a later phase than planned.
    async fn suffer(&mut self, blow: Blow) -> Outcome<Blow> {
        if blow.cuts_power {
            self.disk.plant_canary()?;
        }
        let load = if blow.cuts_power && self.rng.bool() { Load::ShortMessages } else { Load::Mixed };
        let is_new = !self.home.join("rookery/store").exists();
        let mut host = HostProcess::start(&self.around.server, &self.home)?;
        let moment = self.live(&mut host, blow.moment, load, is_new).await?;
        host.bury()?;
        if blow.cuts_power {
            self.disk.cut_power()?;
        }
        for (folder, what) in DEBRIS {
            if fs::read_dir(self.home.join(folder)).is_ok_and(|mut entries| entries.next().is_some()) {
                self.around.figures.count(what);
            }
        }
        // Lets a signal be noticed.
        tokio::task::yield_now().await;
        Ok(Blow { moment, ..blow })
    }

    async fn live(&mut self, host: &mut HostProcess, moment: Moment, load: Load, is_new: bool) -> Outcome<Moment> {
        let (started, share) = (Instant::now(), self.rng.f64());
        let start_up = if is_new { &mut self.timings.creation } else { &mut self.timings.start_up };
        if matches!(moment, Moment::Creation | Moment::StartUp) {
            let delay = start_up.mul_f64(share);
            host.kill_after(delay);
            host.await_start()?;
            let was_starting = started.elapsed() >= delay;
            return Ok(if was_starting { moment } else { Moment::Rest });
        }
        host.await_start()?;
        *start_up = started.elapsed();

        let recovery = self.timings.recovery;
        let mut sessions = self.connect().await?;
        if moment == Moment::Recovery {
            host.kill_after(recovery.mul_f64(share));
        }
        let started = Instant::now();
        match all(sessions.iter_mut().map(|session| session.recover(Depth::Recent))).await {
            Err(Failure::HostGone) if moment == Moment::Recovery => return Ok(moment),
            recovered => recovered?,
        }
        let recovery = started.elapsed();

        let moment = if moment == Moment::Rest {
            all(sessions.iter_mut().map(Session::finish_turn)).await?;
            Moment::Rest
        } else {
            host.kill_after(LONGEST_WORK.mul_f64(share));
            match all(sessions.iter_mut().map(|session| session.work(load))).await {
                Ok(()) | Err(Failure::HostGone) => Moment::Work,
                Err(failure) => return Err(failure),
            }
        };
        drop(sessions);
        self.timings.recovery = recovery;
        self.around.figures.count("checks: restarts on which every agent finished its checks");
        Ok(moment)
    }

    /// A last life, in which every turn must end and all that was ever acknowledged is checked.
    async fn finish(&mut self) -> Outcome {
        let (mut host, around) = (HostProcess::start(&self.around.server, &self.home)?, self.around);
        host.await_start()?;
        let mut verify = Command::new(&around.server);
        verify.args(["store", "verify"]).env_clear().env("ROOKERY_HOME", &self.home);
        let mut sessions = self.connect().await?;
        let conclude = async |session: &mut Session<'_>| {
            session.recover(Depth::Everything).await?;
            session.finish_turn().await?;
            session.audit(Depth::Recent).await
        };
        all(sessions.iter_mut().map(conclude)).await?;
        let verified = verify.output()?;
        let said = [verified.stdout, verified.stderr].concat();
        require!(verified.status.success(), "`store verify` fails: {}", String::from_utf8_lossy(&said));
        around.figures.count("checks: homes that pass `store verify`");
        let stored = match sessions.first_mut() {
            Some(session) => session.count_stored_threads().await?,
            None => 0,
        };
        drop(sessions);
        host.bury()?;
        let known = self.agents.iter().flat_map(Agent::ledgers).count();
        require_same("how many threads the store has", &(known as u64), &stored)?;
        self.agents.iter_mut().try_for_each(|agent| agent.effects.check())
    }

    /// Files are checked first: the host has settled its patches by now, and nothing runs before a client asks.
    async fn connect(&mut self) -> Outcome<Vec<Session<'_>>> {
        self.agents.iter_mut().try_for_each(|agent| agent.effects.check())?;
        let (host, hello) = (Host { home: self.home.clone(), program: self.around.server.clone() }, self.hello());
        let mut sessions = Vec::new();
        for agent in &mut self.agents {
            let stream = host.attach(&hello, None).map_err(|cause| Failure::Violation(cause.to_string()))?;
            sessions.push(Session::new(agent, Client::over(stream)?, self.around.figures));
        }
        all(sessions.iter_mut().map(|session| session.initialize())).await?;
        Ok(sessions)
    }

    fn hello(&self) -> Hello {
        let variables: [(&str, OsString); 4] = [
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ("SHELL", "/bin/sh".into()),
            ("OPENAI_BASE_URL", self.around.model_url.clone().into()),
            ("OPENAI_API_KEY", "sk-scripted".into()),
        ];
        Hello {
            version: VERSION.into(),
            cwd: self.witnesses.clone(),
            env: variables.map(|(name, value)| (OsString::from(name).into(), value.into())).into(),
            overrides: vec![format!("sandbox_workspace_write.writable_roots={}", serde_json::json!([self.witnesses]))],
            ..Hello::default()
        }
    }
}

/// Runs each to its end, so that no acknowledgement goes unheard. A violation outranks the host's going away.
async fn all(tasks: impl Iterator<Item = impl Future<Output = Outcome>>) -> Outcome {
    let failures = join_all(tasks).await.into_iter().filter_map(Result::err);
    failures.min_by_key(|failure| matches!(failure, Failure::HostGone)).map_or(Ok(()), Err)
}
