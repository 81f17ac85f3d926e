//! The flags that override the configuration. They may follow every word of a command, and all of them count. Of
//! clap's global flags, only those after the last word would.

use std::iter;

use clap::{Arg, ArgAction, ArgMatches, Command};

/// These read no configuration.
const WITHOUT: [&str; 5] = ["completion", "demo", "import", "status", "store"];

pub fn accept(command: Command) -> Command {
    let flag = |name, value, help| Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append);
    let flags = [
        flag("config", "KEY=VALUE", "Override a key of config.toml. The value is TOML, or plain text").short('c'),
        flag("enable", "NAME", "Short for -c features.NAME=true"),
        flag("disable", "NAME", "Short for -c features.NAME=false"),
    ];
    let is_root = command.get_name() == "rookery";
    let command = command.next_help_heading("Configuration").args(flags);
    command.mut_subcommands(|below| if is_root && WITHOUT.contains(&below.get_name()) { below } else { accept(below) })
}

/// As `key=value`, the outermost first.
pub fn given(matches: &ArgMatches) -> Vec<String> {
    let levels = iter::successors(Some(matches), |level| Some(level.subcommand()?.1));
    let of_level = |level: &ArgMatches| -> Vec<String> {
        let values = |flag| level.try_get_many::<String>(flag).ok().flatten().into_iter().flatten();
        let switches = |flag, is_on| values(flag).map(move |name| format!("features.{name}={is_on}"));
        values("config").cloned().chain(switches("enable", true)).chain(switches("disable", false)).collect()
    };
    levels.flat_map(of_level).collect()
}
