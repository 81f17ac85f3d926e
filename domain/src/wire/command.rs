//! What a command does, for a client to show in place of its text.

use std::path::PathBuf;

use rookery_protocol::CommandAction;

use crate::{
    Command, Text,
    shell::{Purpose, Script, purpose},
};

const MAX_ACTIONS: usize = 32;

/// A command is described only if all of it can be, so that a description never hides a part.
pub fn command_actions(command: &Command) -> Vec<CommandAction> {
    let described = Script::parse_if_read_only(&command.script).and_then(|script| describe(&script, command));
    let unknown = || vec![CommandAction::Unknown { command: command.script.clone() }];
    described.filter(|actions| !actions.is_empty()).unwrap_or_else(unknown)
}

fn describe(script: &Script, command: &Command) -> Option<Vec<CommandAction>> {
    let (mut actions, mut cwd) = (Vec::new(), command.cwd.clone());
    let literal = |path| Some(path).filter(|path: &&str| !path.contains(['*', '?', '[']) && !path.starts_with('~'));
    for call in &script.calls {
        let command = Text::from(call.source);
        match purpose(call)? {
            Purpose::Read(files) => {
                for file in files {
                    let path: PathBuf = cwd.join(literal(file)?).components().collect();
                    let name = path.file_name()?.to_string_lossy().into_owned();
                    actions.push(CommandAction::Read { command: command.clone(), name, path });
                }
            }
            Purpose::List(path) => actions.push(CommandAction::ListFiles { command, path: path.map(Into::into) }),
            Purpose::Search { query, path } => actions.push(CommandAction::Search {
                command,
                query: query.map(Into::into),
                path: path.map(Into::into),
            }),
            Purpose::Enter(folder) => cwd.push(literal(folder)?),
            Purpose::Format => {}
        }
    }
    // Each of a call's files repeats its text.
    (actions.len() <= MAX_ACTIONS).then_some(actions)
}
