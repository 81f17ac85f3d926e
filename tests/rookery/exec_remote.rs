//! `rookery exec --remote`, from a home and a folder that the server knows nothing of.

use rustix::process::Signal;
use tokio::process::Command;

use crate::{kit::*, serving::Server};

struct Pair {
    there: World,
    here: World,
    server: Server,
}

impl Pair {
    async fn new() -> Self {
        let (there, here) = (World::new().await, World::new().await);
        there.configure("model = 'theirs'\nmodel_reasoning_effort = 'low'\nsandbox_mode = 'workspace-write'\n");
        here.configure("model = 'ours'");
        let server = Server::start_with(&there, &["--port", "0"]).await;
        Self { there, here, server }
    }

    fn exec(&self, arguments: &[&str]) -> Command {
        let url = format!("ws://{}", self.server.address);
        let mut command = self.here.command(&[&["exec", "--remote", &url], arguments].concat());
        command.args(["--remote-auth-token-env", "TOKEN"]);
        command.env("TOKEN", self.there.read("../home/rookery/host/token").unwrap());
        command
    }

    async fn succeed(&self, arguments: &[&str]) -> String {
        let ran = Ran::of(&mut self.exec(arguments)).await;
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout
    }
}

#[tokio::test]
async fn omitted_settings_are_the_servers_and_named_ones_stay_with_the_thread() {
    let pair = Pair::new().await;
    let Pair { there, here, .. } = &pair;
    let used =
        |model, effort| assert_like(&there.last_request(), json!({"model": model, "reasoning": {"effort": effort}}));
    assert_eq!(pair.succeed(&["-o", "last", &script(&[add_file("made")])]).await, "done\n");
    used("theirs", "low");
    assert!(there.read("made").is_some() && here.read("last").is_some());

    pair.succeed(&["-m", "named", "-c", "model_reasoning_effort=high", "resume", "--last", "two"]).await;
    used("named", "high");
    there.write("below/file", "");
    let echo = script(&[Step::sh("echo $PWD $MARK")]);
    pair.succeed(&["-C", "below", "-c", "shell_environment_policy.set.MARK=set", &echo]).await;
    assert_has(&there.tool_results()[0], &format!("{}/below set", there.work.display()));
    pair.succeed(&["resume", "--last", "three"]).await;
    used("named", "high");
    assert_eq!(column(&there.user_messages(), "/0/text")[1..], ["two", "three"]);
    assert!(here.hosts().is_empty() && here.model.requests().is_empty());
}

#[tokio::test]
async fn images_are_read_here() {
    let pair = Pair::new().await;
    pair.here.write("shot.png", PNG);
    pair.here.write("notes.png", "words");
    pair.succeed(&["-i", "shot.png", "look"]).await;
    assert_eq!(pair.there.user_messages()[0][1]["image_url"], PNG_URL);
    for name in ["notes.png", "absent.png", "."] {
        assert_has(Ran::of(&mut pair.exec(&["-i", name, "look"])).await.stderr, "cannot read the image");
    }
}

#[tokio::test]
async fn a_signal_interrupts_the_turn_and_a_lost_server_is_reported() {
    let pair = Pair::new().await;
    let there = &pair.there;
    let begin = async || {
        let child = pair.exec(&[&script(&[there.endless_command()])]).spawn().unwrap();
        eventually("the command to start", async || there.is_endless_command_running()).await;
        child
    };
    let child = begin().await;
    send_signal(child.id().unwrap(), Signal::INT);
    assert_eq!(Ran::wait_for(child).await.code, Some(130));
    eventually("the command to end", async || !there.is_endless_command_running()).await;

    let child = begin().await;
    send_signal(pair.server.child.id().unwrap(), Signal::KILL);
    let ran = Ran::wait_for(child).await;
    assert_eq!(ran.code, Some(1));
    assert_has(ran.stderr, &format!("rookery exec --remote ws://{} resume 0", pair.server.address));
}

#[tokio::test]
async fn what_cannot_reach_the_server_is_refused() {
    let pair = Pair::new().await;
    for flag in ["--trust", "--strict-config", "--ignore-user-config", "--ignore-rules"] {
        assert_has(Ran::of(&mut pair.exec(&["resume", "--last", flag, "hi"])).await.stderr, "its own configuration");
    }
    assert_has(Ran::of(&mut pair.exec(&["--add-dir", "below", "hi"])).await.stderr, "not absolute");
    assert_has(Ran::of(pair.exec(&["hi"]).env("TOKEN", "wrong")).await.stderr, "refuses the token");
    assert_has(pair.here.fail(&["exec", "--remote-auth-token-env", "TOKEN", "hi"]).await, "need --remote");
    assert!(pair.there.model.requests().is_empty());
}
