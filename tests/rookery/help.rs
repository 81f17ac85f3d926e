//! `--help` and `rookery completion`.

use crate::kit::*;

#[tokio::test]
async fn every_command_and_flag_is_explained() {
    let world = World::new().await;
    let mut commands = vec![Vec::<String>::new()];
    while let Some(command) = commands.pop() {
        let help = world.succeed(&command.iter().map(String::as_str).chain(["-h"]).collect::<Vec<_>>()).await;
        for (heading, list) in help.split("\n\n").filter_map(|section| section.split_once(":\n")) {
            if !["Commands", "Arguments", "Options"].contains(&heading) {
                continue;
            }
            // A long entry has its words on the next line.
            for entry in list.replace("\n          ", "  ").lines().map(str::trim) {
                let explained = entry.split_once("  ").filter(|(_, words)| !words.trim_start().starts_with('['));
                let (name, _) = explained.unwrap_or_else(|| panic!("{command:?} does not explain {entry}"));
                if heading == "Commands" && name != "help" {
                    commands.push([&command[..], &[name.to_owned()]].concat());
                }
            }
        }
    }
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let world = World::new().await;
    world.write("completion.bash", world.succeed(&["completion", "bash"]).await);
    let complete = "source completion.bash; COMP_WORDS=(rookery exec resume --la); COMP_CWORD=3
        _rookery rookery --la resume; echo ${COMPREPLY[@]}";
    let ran = std::process::Command::new("bash").args(["-c", complete]).current_dir(&world.work).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "--last\n");
    assert!(world.hosts().is_empty());
}
