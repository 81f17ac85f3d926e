//! `rookery exec`, up to the connection: the order of its words, and the flags about this machine's configuration.

use std::{ffi::OsString, future::pending, path::Path, thread};

use clap::{Arg, Command, value_parser};
use rookery_client::{
    dial::Endpoint,
    exec::{self, Args, CLIENT_NAME, Surroundings, flag_each_image},
    terminal::tell,
};
use rookery_config::ProjectTrust;
use rookery_protocol::{ConfigValueWriteParams, MergeStrategy, attach::Skipped};

use super::{Outcome, invocation::Invocation};

const NAMES: [&str; 2] = ["exec", "e"];

/// The arguments as `grammar` takes them, if they call `exec`. Scripts written for Codex put its flags before it too.
pub fn regular_form(arguments: &[OsString], grammar: &Command, cwd: &Path) -> Option<Vec<OsString>> {
    let ((program, words), exec) = (arguments.split_first()?, grammar.find_subcommand(NAMES[0])?);
    let mut places = (0..words.len()).filter(|at| NAMES.iter().any(|name| words[*at] == *name));
    places.find_map(|at| {
        let [before, after] = [&words[..at], &words[at + 1..]].map(|words| flag_each_image(words, cwd));
        (before.is_empty() || are_flags_of(exec, &before))
            .then(|| [vec![program.clone(), NAMES[0].into()], before, after].concat())
    })
}

/// Their values are judged later.
fn are_flags_of(command: &Command, words: &[OsString]) -> bool {
    let lenient =
        |flag: Arg| if flag.get_action().takes_values() { flag.value_parser(value_parser!(OsString)) } else { flag };
    let flags = command.get_arguments().filter(|argument| !argument.is_positional()).cloned().map(lenient);
    Command::new(NAMES[0]).no_binary_name(true).args_override_self(true).args(flags).try_get_matches_from(words).is_ok()
}

pub fn run(args: Args, mut invocation: Invocation) -> Outcome {
    if let Some(objection) = args.objection() {
        return Err(objection.into());
    }
    let (setup, cwd, flags) = (args.setup, invocation.hello.cwd.clone(), invocation.source()?.flags());
    if setup.trust {
        trust(&mut invocation, &args.folder(&cwd))?;
    }
    invocation.hello.skipped = Skipped { user_config: setup.ignore_user_config, rules: setup.ignore_rules };
    if !flags.is_empty() && !args.server.is_remote() {
        // The host would blame a wrong value on the request, which repeats some of the flags.
        invocation.source()?.load(None)?;
    }
    if setup.strict_config {
        let unknown = invocation.source()?.unknown_keys(&args.folder(&cwd))?;
        if !unknown.is_empty() {
            return Err(format!("--strict-config allows no unknown key:\n  {}", unknown.join("\n  ")).into());
        }
    }

    let (endpoint, is_remote) = (Endpoint::new(&args.server, invocation.local())?, args.server.is_remote());
    let turn = async {
        let client = endpoint.connect(CLIENT_NAME).await?;
        Ok(exec::run(args, client, Surroundings { cwd, place: endpoint.place(), flags }).await?)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if !is_remote {
        return runtime.block_on(turn);
    }
    // Heartbeats must go on while this thread waits for stdin, or for the reader of stdout.
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(pending::<()>()));
    handle.block_on(turn)
}

/// The host does the writing, since it orders all writers of the file.
fn trust(invocation: &mut Invocation, folder: &Path) -> Outcome<()> {
    // Only the file says what is saved.
    let mut plain = invocation.clone();
    plain.hello.overrides.clear();
    let ProjectTrust { project, key, is_trusted } = plain.source()?.project_trust(folder)?;
    if is_trusted == Some(false) {
        tell(&format!("warning: {} is marked untrusted, and stays so", project.display()));
        return Ok(());
    }
    // This run may be doing without the file.
    invocation.hello.overrides.insert(0, format!("projects={{ {key}.trust_level = 'trusted' }}"));
    if is_trusted.is_none() {
        let write = ConfigValueWriteParams {
            key_path: format!("projects.{key}.trust_level"),
            value: "trusted".into(),
            merge_strategy: MergeStrategy::Replace,
            file_path: None,
            expected_version: None,
        };
        plain.with_client(|client| async move {
            client.initialize(CLIENT_NAME).await?;
            client.request(write).await
        })?;
        tell(&format!("{} is trusted from now on", project.display()));
    }
    Ok(())
}
