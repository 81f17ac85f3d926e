//! The life of isolated folders: making one ready for work, and removing it once nobody needs it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_config::Config;
use rookery_domain::{
    Checkpoint, Command, Environment, Exit, Isolation, Outcome, Sandbox, Settings, Summary, Text, ThreadId, Workspace,
    prompt,
};
use rookery_persistence::Error;
use rookery_protocol::rpc;
use rookery_tools::{Site, workspace::Folder};

use crate::services::{Services, blocking};

const SETUP_TIMEOUT_MS: u64 = 30 * 60 * 1000;
const NOTED_OUTPUT_BYTES: usize = 2000;

/// A thread in an isolated folder that has its name.
pub struct Tenant<'a> {
    pub thread: ThreadId,
    pub settings: &'a Settings,
    pub config: &'a Arc<Config>,
}

impl Tenant<'_> {
    fn environment(&self) -> Result<Arc<Environment>, String> {
        Ok(self.config.for_thread(self.settings).map_err(|cause| cause.to_string())?.environment())
    }
}

impl Services {
    /// `settings`, moved into the folder of `thread`. `root` is that of the project which they are in now.
    pub fn isolate(&self, settings: Settings, root: &Path, thread: ThreadId) -> Result<Settings, String> {
        let cwd = settings.cwd.canonicalize().map_err(|cause| format!("cannot copy {:?}: {cause}", settings.cwd))?;
        let below_root = cwd.strip_prefix(root).unwrap_or("".as_ref());
        Ok(settings.isolated(root, below_root, self.tools.workspaces.folder(thread).path().to_owned()))
    }

    /// Refuses to work in a folder that is removed, or is that of the home which the thread was exported from.
    pub fn check_own_folder(&self, settings: &Settings) -> Result<(), rpc::Error> {
        match &settings.isolation {
            Some(Isolation { folder, .. })
                if !self.tools.workspaces.folder_at(folder).is_some_and(|it| it.is_ready()) =>
            {
                let remedy = "fork it with a `cwd`, or into a new isolated folder";
                Err(rpc::Error::invalid(format!("this home does not have the thread's folder {folder:?}: {remedy}")))
            }
            _ => Ok(()),
        }
    }

    /// Fills the folder and sets it up, unless that is done. Returns notes for the user, or nothing if it was stopped.
    /// A project that the user trusts is set up outside the sandbox, but only at the user's own wish.
    pub async fn prepare_folder(
        self: &Arc<Self>,
        tenant: &Tenant<'_>,
        from: Checkpoint,
        is_users_wish: bool,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Vec<String>>, String> {
        let (thread, cwd) = (tenant.thread, tenant.settings.cwd.clone());
        let project = tenant.settings.isolation.as_ref().map_or(&from.root, |isolation| &isolation.project).clone();
        let (folder, defaults) = (self.tools.workspaces.folder(thread), tenant.config.folder_setup());
        let (path, confined) = (folder.path().to_owned(), !(is_users_wish && tenant.config.trusts(&project)));
        let _writing = self.activity.write(&path, thread);
        let setup = blocking(move || defaults.with_project(&project)).await.map_err(|cause| cause.to_string())?;

        let (filled, copy) = (folder.clone(), setup.copy);
        let fill = move |_: &_| {
            filled.claim(thread)?;
            (!filled.is_ready()).then(|| filled.create(&from, &copy)).transpose()
        };
        let Some(mut notes) = self.in_folder(&path, fill).await? else { return Ok(Some(Vec::new())) };
        make_cwd(&path, &cwd)?;
        if let Some(script) = setup.command {
            let run = self.run_in_folder(tenant, script.into(), path.clone(), SETUP_TIMEOUT_MS, confined, stop);
            let Some(exit) = run.await? else { return Ok(None) };
            notes.extend((!exit.succeeded()).then(|| failed_setup(&exit, confined)));
            make_cwd(&path, &cwd)?;
        }
        let environment = tenant.environment()?;
        self.in_folder(&path, move |_| folder.finish(Some(&environment))).await?;
        Ok(Some(notes))
    }

    /// Runs a command of the user's, which may write in the folder whatever the thread may. Nothing if it was stopped.
    pub async fn run_in_folder(
        &self,
        tenant: &Tenant<'_>,
        script: Text,
        cwd: PathBuf,
        timeout_ms: u64,
        confined: bool,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Exit>, String> {
        let sandbox = match tenant.settings.sandbox.clone() {
            sandbox @ Sandbox::WorkspaceWrite(_) => sandbox,
            _ => Sandbox::WorkspaceWrite(Workspace::default()),
        };
        let root = self.tools.workspaces.folder(tenant.thread).path().to_owned();
        let _writing = self.activity.write(&root, tenant.thread);
        let settings = Arc::new(Settings { cwd: root, sandbox, ..tenant.settings.clone() });
        let site = Site { thread: tenant.thread, settings, environment: tenant.environment()? };
        let command = Command::plain(script, cwd, site.environment.shell.clone(), timeout_ms);
        match self.tools.run_command(&command, &site, confined, stop, |_| {}).await {
            Outcome::Exited(exit) => Ok((!exit.was_stopped()).then_some(exit)),
            Outcome::NotRun => Ok(None),
            outcome => Err(prompt::result(&outcome, 0)),
        }
    }

    /// Notes that a thread works in `cwd`, if that lies in an isolated folder.
    pub async fn claim_folder(self: &Arc<Self>, cwd: &Path, thread: ThreadId) -> Result<(), String> {
        let Some(folder) = self.tools.workspaces.folder_at(cwd) else { return Ok(()) };
        self.in_folder(cwd, move |_| folder.claim(thread)).await
    }

    /// Removes the folder, unless `needs_it` holds for a thread that has claimed it. Returns such a thread.
    pub async fn remove_folder(
        self: &Arc<Self>,
        folder: Folder,
        needs_it: impl Fn(&Summary) -> bool + Send + 'static,
    ) -> Result<Option<ThreadId>, String> {
        let (services, path) = (self.clone(), folder.path().to_owned());
        let remove = move |_: &_| {
            let keeps_it = |user: &ThreadId| match services.log(*user).summary() {
                Ok(summary) => needs_it(&summary),
                Err(error) => !matches!(error, Error::NoThread(_)),
            };
            match folder.users()?.into_iter().find(keeps_it) {
                None => folder.remove().map(|()| None),
                user => Ok(user),
            }
        };
        let keeper = self.in_folder(&path, remove).await?;
        if keeper.is_none() {
            self.mcp.release_folder(&path);
        }
        Ok(keeper)
    }

    pub async fn holds_work(self: &Arc<Self>, folder: &Folder) -> Result<bool, String> {
        let judged = folder.clone();
        self.in_folder(folder.path(), move |all| all.holds_work(&judged)).await
    }
}

/// The cwd may have held no recorded file. A link in its place would open the sandbox to wherever it leads.
fn make_cwd(folder: &Path, cwd: &Path) -> Result<(), String> {
    if cwd.ancestors().take_while(|path| *path != folder).any(Path::is_symlink) {
        return Err(format!("cannot work in {cwd:?}, since a link lies on the way to it"));
    }
    fs::create_dir_all(cwd).map_err(|cause| format!("cannot make {cwd:?}: {cause}"))
}

fn failed_setup(exit: &Exit, confined: bool) -> String {
    let advice = " It ran in the sandbox, which has no network unless allowed. In a trusted project it runs outside.";
    format!(
        "The set-up command failed. {}{}\n{}",
        prompt::exit_line(exit),
        if confined { advice } else { "" },
        prompt::head_and_tail(exit.output.trim_end(), NOTED_OUTPUT_BYTES)
    )
}
