//! The arguments of `exec`, which are Codex's.

use std::path::{Path, PathBuf};

use rookery_protocol::{ReviewTarget, SandboxMode};

use crate::{
    dial,
    flags::{folder, sandbox_modes},
    prompt::{self, PromptError},
};

#[derive(Debug, clap::Args)]
#[command(disable_help_subcommand = true, args_override_self = true, after_help = EXAMPLES)]
pub struct Args {
    /// What the agent is to do. What is piped to stdin is added, and - reads only that
    pub(super) prompt: Option<String>,
    #[command(flatten)]
    pub(super) images: Images,
    /// Another folder that workspace-write may change. May be repeated
    #[arg(long, value_name = "FOLDER")]
    pub(super) add_dir: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) options: Options,
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub server: dial::Args,
    #[command(flatten)]
    unserved: Unserved,
    /// Print the version
    #[arg(short = 'V', long)]
    pub version: bool,
    #[command(subcommand)]
    pub(super) command: Option<Command>,
}

const EXAMPLES: &str = "\
Examples:
  rookery exec -s workspace-write \"fix the failing test\"
  git diff | rookery exec --json \"summarise this\"
  rookery exec resume --last \"now add a test\"
  rookery exec --remote ws://127.0.0.1:7665 \"run the tests\"
  rookery exec review --base main";

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Run the turn in an earlier thread, or without a prompt continue its unfinished one
    Resume {
        /// The thread's id, a unique start of that, or its name
        #[arg(required_unless_present = "last")]
        thread: Option<String>,
        /// What the agent is to do next. What is piped to stdin is added
        #[arg(conflicts_with = "last")]
        prompt: Option<String>,
        /// Take the thread that was last used in this folder. The one argument is then the prompt
        #[arg(long)]
        last: bool,
        /// With --last, look in every folder
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        images: Images,
    },
    /// Run the turn in a fork of an earlier thread, or without a prompt only make the fork
    Fork {
        /// The thread's id, a unique start of that, or its name
        thread: String,
        /// What the agent is to do in the fork. What is piped to stdin is added
        prompt: Option<String>,
        #[command(flatten)]
        images: Images,
    },
    /// Review changes to the repository, and change nothing
    Review {
        #[command(flatten)]
        subject: Subject,
        /// The commit's title, to show with the review
        #[arg(long, requires = "commit")]
        title: Option<String>,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Images {
    /// An image to show the model, or several with spaces or commas between. May be repeated
    #[arg(id = "image", short, long, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Subject {
    /// What to review, in your own words, or - to read them from stdin
    prompt: Option<String>,
    /// Review what is staged, unstaged or untracked
    #[arg(long)]
    uncommitted: bool,
    /// Review what this branch changes, compared with BRANCH
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Review one commit
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// The model, in place of the configured one
    #[arg(short, long, global = true)]
    pub model: Option<String>,
    /// The provider, in place of the configured one
    #[arg(long, value_name = "ID", alias = "local-provider", global = true)]
    pub provider: Option<String>,
    /// Use a local server: the one that `oss_provider` names, or else one that is running
    #[arg(long, global = true)]
    pub oss: bool,
    /// Use the table [profiles.NAME] of config.toml
    #[arg(short, long, value_name = "NAME", global = true)]
    pub profile: Option<String>,
    /// What commands and patches may touch. Nobody is asked for more
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes(), global = true)]
    pub sandbox: Option<SandboxMode>,
    /// Work under workspace-write, and let a model decide when the agent asks for more
    #[arg(long, global = true)]
    pub approve_for_me: bool,
    /// Run everything unasked and with no sandbox. Only for a machine that is itself confined
    #[arg(long = "dangerously-bypass-approvals-and-sandbox", alias = "yolo", global = true)]
    pub unconfined: bool,
    /// The folder to work in
    #[arg(short = 'C', long, value_name = "FOLDER", global = true)]
    pub cd: Option<PathBuf>,
    /// Work in a copy of the folder, which leaves the folder itself as it is
    #[arg(long, global = true)]
    pub worktree: bool,
    /// Keep nothing of the turn
    #[arg(long, global = true)]
    pub ephemeral: bool,
    /// A label of your own for a new thread
    #[arg(long, value_name = "LABEL", global = true)]
    pub thread_source: Option<String>,
    /// A JSON Schema that the answer must follow
    #[arg(long, value_name = "FILE", global = true)]
    pub output_schema: Option<PathBuf>,
    /// Also write the answer to this file
    #[arg(short, long, value_name = "FILE", global = true)]
    pub output_last_message: Option<PathBuf>,
    /// Print events as JSON lines, in place of the progress and the answer
    #[arg(long, alias = "experimental-json", global = true)]
    pub json: bool,
    /// Scripts pass this to Codex. Rookery works in any folder
    #[arg(long = "skip-git-repo-check", hide = true, global = true)]
    _anywhere: bool,
    /// Scripts pass this to Codex. Rookery's progress has no colours
    #[arg(long = "color", value_parser = ["always", "never", "auto"], hide = true, global = true)]
    _color: Option<String>,
}

/// What is to be done about this machine's configuration before the turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::Args)]
pub struct Setup {
    /// Trust this project from now on, unless it is marked untrusted. Its MCP servers then run outside the sandbox
    #[arg(long, global = true)]
    pub trust: bool,
    /// Fail if the configuration has an unknown key
    #[arg(long, global = true)]
    pub strict_config: bool,
    /// Do without the home's config.toml. Stored logins and requirements.toml still count
    #[arg(long, global = true)]
    pub ignore_user_config: bool,
    /// Do without your and the project's .rules files. The rules in requirements.toml still count
    #[arg(long, global = true)]
    pub ignore_rules: bool,
}

/// Codex's flags for what Rookery lacks. They are read so that the refusal can say why.
#[derive(Debug, clap::Args)]
struct Unserved {
    /// Codex's hosted service
    #[arg(long, hide = true, global = true)]
    cloud: bool,
    /// An environment of that service
    #[arg(long, hide = true, global = true)]
    env: Option<String>,
    /// A programme of OpenAI's
    #[arg(long, hide = true, global = true)]
    cyber_access_program: Option<String>,
    /// Codex's hooks
    #[arg(long, hide = true, global = true)]
    dangerously_bypass_hook_trust: bool,
}

impl Args {
    /// Why these flags cannot be served, if they cannot.
    pub fn objection(&self) -> Option<&'static str> {
        let Self { unserved, options, .. } = self;
        let objections = [
            (
                unserved.cloud || unserved.env.is_some(),
                "--cloud and --env need Codex's hosted service. --remote reaches a server of your own",
            ),
            (unserved.cyber_access_program.is_some(), "Rookery cannot ask OpenAI for a --cyber-access-program"),
            (
                unserved.dangerously_bypass_hook_trust,
                "Rookery runs no hooks: leave out --dangerously-bypass-hook-trust",
            ),
            (
                self.server.is_remote() && self.setup != Setup::default(),
                "a --remote server has its own configuration, which --trust, --strict-config, --ignore-user-config \
                 and --ignore-rules cannot reach",
            ),
            (
                options.worktree && options.ephemeral,
                "--ephemeral would lose the files of --worktree: give only one of them",
            ),
        ];
        objections.into_iter().find_map(|(holds, objection)| holds.then_some(objection))
    }

    /// The folder that -C names, or else `cwd`.
    pub fn folder(&self, cwd: &Path) -> PathBuf {
        folder(cwd, self.options.cd.as_deref())
    }
}

impl Subject {
    pub fn target(self, title: Option<String>) -> Result<ReviewTarget, PromptError> {
        Ok(match self {
            Self { uncommitted: true, .. } => ReviewTarget::UncommittedChanges,
            Self { base: Some(branch), .. } => ReviewTarget::BaseBranch { branch },
            Self { commit: Some(sha), .. } => ReviewTarget::Commit { sha, title },
            Self { prompt, .. } => {
                ReviewTarget::Custom { instructions: prompt::read(prompt)?.ok_or(PromptError::Missing)? }
            }
        })
    }
}
