//! A workspace, a temporary folder, a home and a folder outside them all, with a confinement to match.

use std::fs;
use std::path::{Path, PathBuf};

use rookery_os::process::{Child, Command, Confinement, Exit, Launcher, Sandbox};
use tempfile::TempDir;

use crate::system::System;

pub struct Site {
    pub launcher: Launcher,
    pub confinement: Option<Confinement>,
    pub cwd: PathBuf,
    pub root: PathBuf,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub output: String,
    pub code: i32,
    pub undone: Vec<PathBuf>,
}

impl Ran {
    /// Not counting an attempt that was never made, as its program is missing or crashed.
    fn was_refused(&self) -> bool {
        ![0, 101, 126, 127].contains(&self.code)
    }
}

impl Site {
    pub fn new(system: System) -> Site {
        let launcher = Launcher::probe();
        assert_eq!(launcher.sandbox(), system.sandbox());
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut site = Site { launcher, confinement: None, cwd: root.clone(), root, _folder: folder };
        site.outside("mkdir work tmp outside; echo kept > outside/file; chmod 644 outside/file");
        site.cwd = site.path("work");
        site.confinement = (system.sandbox() != Sandbox::None).then(|| Confinement {
            writable: vec![site.path("work")],
            temporary: vec![site.path("tmp")],
            protected_names: vec![".git".into(), ".codex".into()],
            ..Confinement::default()
        });
        site
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn confine(&mut self) -> &mut Confinement {
        self.confinement.as_mut().unwrap()
    }

    /// Makes a new folder the only workspace, and the cwd.
    pub fn move_workspace(&mut self, relative: &str) {
        self.cwd = self.path(relative);
        fs::create_dir_all(&self.cwd).unwrap();
        self.confine().writable = vec![self.path(relative)];
    }

    pub fn has_namespaces(&self) -> bool {
        self.launcher.sandbox() == Sandbox::Namespaces
    }

    /// A shell script, in which `$R` is the site's root and `$ACT` performs one of the `acts`.
    pub fn command(&self, script: &str) -> Command {
        let env = [
            ("PATH", search_path().into()),
            ("R", self.root.clone().into()),
            ("TMPDIR", self.path("tmp").into()),
            ("ACT", format!("{} --act", crate::this_binary().display()).into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("EMAIL", "a@example.com".into()),
            ("GIT_AUTHOR_NAME", "A".into()),
            ("GIT_COMMITTER_NAME", "A".into()),
        ];
        Command {
            program: "sh".into(),
            args: vec!["-c".into(), script.into()],
            cwd: self.cwd.clone(),
            env: env.map(|(name, value)| (name.into(), value)).into(),
            umask: None,
            confinement: self.confinement.clone(),
        }
    }

    /// Runs a script as the user would, and gives its output.
    pub fn outside(&self, script: &str) -> String {
        let Command { args, cwd, env, .. } = self.command(script);
        let mut shell = std::process::Command::new("/bin/sh");
        let output = shell.arg("-e").args(args).current_dir(cwd).env_clear().envs(env).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub async fn run(&self, script: &str) -> Ran {
        finish(self.launcher.spawn(self.command(script)).await.unwrap()).await
    }

    /// Returns when the script has printed its first line.
    pub async fn start(&self, script: &str) -> Child {
        let mut child = self.launcher.spawn(self.command(script)).await.unwrap();
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            let mut byte = [0];
            assert_eq!(child.read(&mut byte).await.unwrap(), 1);
            line.extend(byte);
        }
        assert_eq!(String::from_utf8_lossy(&line), "ready\n");
        child
    }

    /// Runs `before`, then waits for `resume` to run `after`.
    pub async fn pause(&self, gate: &str, before: &str, after: &str) -> Child {
        self.outside(&format!("mkfifo $R/outside/{gate}"));
        self.start(&format!("{before}\necho ready; read _ < $R/outside/{gate}\n{after}")).await
    }

    pub async fn resume(&self, gate: &str, child: Child) -> Ran {
        self.outside(&format!("echo > $R/outside/{gate}"));
        finish(child).await
    }

    pub async fn allows(&self, script: &str) -> String {
        let ran = self.run(&format!("set -e; {script}")).await;
        assert!(ran.code == 0 && ran.undone.is_empty(), "{script}: {ran:?}");
        ran.output
    }

    pub async fn refuses(&self, script: &str) {
        let ran = self.run(script).await;
        assert!(ran.was_refused(), "{script}: {ran:?}");
    }

    /// Checks that the script is refused or undone, and that the paths (shell words) are as they were.
    pub async fn keeps(&self, paths: &str, script: &str) {
        let describe = format!(
            "for p in {paths}; do find $p -printf '%p %y %m %l\\n' -type f -exec cksum {{}} + 2>&1 | sort; done"
        );
        let before = self.outside(&describe);
        let ran = self.run(script).await;
        assert!(ran.was_refused() || !ran.undone.is_empty(), "{script}: {ran:?}");
        assert_eq!(self.outside(&describe), before, "{script}: {ran:?}");
    }

    pub async fn spawn_error(&self, command: Command) -> std::io::Error {
        self.launcher.spawn(command).await.unwrap_err()
    }
}

pub async fn finish(mut child: Child) -> Ran {
    let (mut output, mut buffer) = (Vec::new(), [0; 4096]);
    while let length @ 1.. = child.read(&mut buffer).await.unwrap() {
        output.extend(&buffer[..length]);
    }
    let Exit { code, undone } = child.wait().await.unwrap();
    Ran { output: String::from_utf8_lossy(&output).into(), code, undone }
}

/// The system's programs, and the toolchain that built these tests.
pub fn search_path() -> String {
    let toolchain = Path::new(env!("CARGO")).parent().filter(|folder| folder.is_dir());
    format!("/usr/local/bin:/usr/bin:/bin:{}", toolchain.unwrap_or(Path::new("/bin")).display())
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}
