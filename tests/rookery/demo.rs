//! `rookery demo`.

use std::fs;

use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::kit::*;

/// With no key, a proxy that would fail every call, and a git configuration that would fail every commit.
fn demo(world: &World) -> Command {
    world.write("../.gitconfig", "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n");
    let mut command = world.command(&["demo"]);
    command.env_remove("OPENAI_API_KEY").env("http_proxy", world.model.base_url());
    command
}

async fn assert_left_nothing(world: &World) {
    for (folder, entries) in [(&world.temporary, 0), (&world.work, 0), (&world.home, 1)] {
        assert_eq!(fs::read_dir(folder).unwrap().count(), entries, "in {folder:?}");
    }
    let is_the_demos = |argument: &str| std::path::Path::new(argument).starts_with(&world.temporary);
    eventually("the demo's host to exit", async || processes_where(is_the_demos).is_empty()).await;
    assert_eq!(world.model.connections(), 0);
}

#[tokio::test]
async fn it_passes_in_both_modes_of_the_sandbox_and_leaves_nothing() {
    let world = World::new().await;
    let (mut first, mut second) = (demo(&world), demo(&world));
    let (usual, fallback) = (first.spawn().unwrap(), without_namespaces(|| second.spawn().unwrap()));
    let (usual, fallback) = tokio::join!(Ran::wait_for(usual), Ran::wait_for(fallback));
    assert_has(&fallback.stdout, "Landlock");
    for ran in [usual, fallback] {
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
        for part in ["model is scripted", "not 12.05", "kill -9", "changed tests", "ok  the test passes"] {
            assert_has(&ran.stdout, part);
        }
    }
    assert_left_nothing(&world).await;
}

#[tokio::test]
async fn a_signal_leaves_nothing_either() {
    let world = World::new().await;
    let mut child = demo(&world).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    while !within_patience("the crash", lines.next_line()).await.unwrap().unwrap().contains("kill -9") {}
    send_signal(child.id().unwrap(), Signal::INT);
    assert_eq!(Ran::wait_for(child).await.code, Some(130));
    assert_left_nothing(&world).await;
}

#[tokio::test]
async fn without_git_it_fails_and_says_so() {
    let world = World::new().await;
    let ran = Ran::of(demo(&world).env("PATH", &world.outside)).await;
    assert_eq!(ran.code, Some(1));
    assert_has(ran.stderr, "git");
    assert_left_nothing(&world).await;
}
