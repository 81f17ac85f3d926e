//! The binary in a tmux of its own.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::process::{Child, Command};

use crate::kit::*;

/// Notes the terminal's modes and the client's pid, and stays to show how it ended.
const WRAPPER: &str = r#"before=$(stty -g); sh -c 'echo $$ > ../pid; exec "$@"' - "$@"; code=$?
    [ "$before" = "$(stty -g)" ] && echo "ended with $code, modes restored"; read line"#;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Pane<'a> {
    world: &'a World,
    _server: Child,
}

fn tmux(world: &World, arguments: &[&str]) -> Command {
    world.command_after(r#"exec tmux -u -f /dev/null -S ../tmux "$@""#, arguments)
}

impl<'a> Pane<'a> {
    pub async fn open(world: &'a World, variables: &[(&str, &str)], arguments: &[&str]) -> Self {
        let socket = world.work.join("../tmux");
        let _ = std::fs::remove_file(&socket);
        let pane = Self { world, _server: tmux(world, &["-D"]).envs(variables.iter().copied()).spawn().unwrap() };
        eventually("tmux to listen", async || {
            tmux(world, &["-N", "list-sessions"]).output().await.unwrap().status.success()
        })
        .await;
        let session =
            ["new-session", "-d", "-x", "100", "-y", "36", "sh", "-c", WRAPPER, "-", env!("CARGO_BIN_EXE_rookery")];
        pane.tmux(&[&session, arguments].concat()).await;
        pane
    }

    pub async fn tmux(&self, arguments: &[&str]) -> String {
        let ran = Ran::of(&mut tmux(self.world, arguments)).await;
        assert_eq!(ran.code, Some(0), "tmux {arguments:?}: {}", ran.stderr);
        ran.stdout
    }

    /// By tmux's names, with spaces between.
    pub async fn press(&self, keys: &str) {
        self.tmux(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>()).await;
    }

    pub async fn write(&self, text: &str) {
        self.tmux(&["send-keys", "-l", "--", text]).await;
    }

    pub async fn enter(&self, text: &str) {
        self.write(text).await;
        self.press("Enter").await;
    }

    /// Sends a message that the model answers with these steps.
    pub async fn prompt(&self, text: &str, steps: &[Step]) {
        self.world.model.teach(text, steps.to_vec());
        self.enter(text).await;
    }

    pub async fn paste(&self, text: &str) {
        self.tmux(&["set-buffer", text, ";", "paste-buffer", "-p"]).await;
    }

    pub async fn resize(&self, columns: u16, rows: u16) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]).await;
    }

    /// Waits for a screen with all of these parts, and none of those that start with `!`.
    pub async fn see(&self, parts: &[&str]) -> String {
        let started = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]).await;
            if parts.iter().all(|part| part.strip_prefix('!').map_or(screen.contains(part), |it| !screen.contains(it)))
            {
                println!("{parts:?}\n{screen}");
                return screen;
            }
            assert!(started.elapsed() < PATIENCE, "the screen does not match {parts:?}:\n{screen}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.world.read("../pid").unwrap().trim().parse().unwrap(), signal);
    }

    /// The client has ended so, and has left the terminal as it found it.
    pub async fn see_end(&self, code: u8) -> String {
        let screen = self.see(&[&format!("ended with {code}, modes restored")]).await;
        let modes = self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"]).await;
        assert_eq!(modes, "0 1 0\n");
        screen
    }
}
