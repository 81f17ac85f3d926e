//! What `rookery doctor` says of the configuration's files. It needs no host.

mod unknown_keys;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_protocol::{Finding, Verdict};

use crate::{
    Config, ConfigError, CredentialFiles, FolderSetup, Source,
    audit::Audit,
    layer::Node,
    project::{self, ProjectFile},
    redact,
    requirements::{approval_name, sandbox_name},
    stack::Stack,
};

impl Source {
    /// Blocks.
    pub fn examine(&self, cwd: &Path) -> Vec<Finding> {
        let stack = match self.stack() {
            Ok(stack) => stack,
            Err(error) => return vec![fault(&error)],
        };
        let mut findings = examine_layer(&stack.file, &stack);
        if !has_fault(&findings) {
            let state = if self.config_path.exists() { "is valid" } else { "does not exist, so the defaults hold" };
            findings.insert(0, Finding::ok(format!("{} {state}", self.config_path.display())));
        }
        findings.extend(examine_layer(&stack.flags, &stack));
        let outcome = stack.config().and_then(|config| {
            config.project_files(cwd).iter().for_each(|file| findings.extend(examine_project(file, &stack)));
            config.in_folder(cwd)
        });
        match outcome {
            Ok(config) => findings.extend(examine_outcome(&config, cwd)),
            Err(error) if !has_fault(&findings) => findings.push(fault(&error)),
            Err(_) => {}
        }
        findings
    }

    /// A line for each key that neither Rookery nor Codex knows, in the layers that count in `cwd`. Blocks.
    pub fn unknown_keys(&self, cwd: &Path) -> Result<Vec<String>, ConfigError> {
        let stack = self.stack()?;
        let files = stack.config()?.project_files(cwd);
        let projects = files.iter().filter(|file| file.is_trusted).map(ProjectFile::parse);
        let projects: Vec<Node> = projects.collect::<Result<_, _>>()?;
        let layers = [&*stack.file].into_iter().chain(&projects).chain([&*stack.flags]);
        Ok(layers.flat_map(|layer| unknown_keys::mistakes(Audit::of(layer, &stack).ignored, layer)).collect())
    }

    /// Whether other users can get at the files that hold secrets.
    pub fn examine_privacy(&self) -> Vec<Finding> {
        let values = self.stack().map(|stack| stack.file.to_json()).unwrap_or_default();
        let config = (redact::shown(&[], &values) != values).then(|| self.config_path.clone());
        let judge = |path: PathBuf| {
            let mode = rookery_os::files::mode(&path.metadata().ok()?)?;
            let (name, fix) = (path.display(), format!("chmod 600 {path:?}"));
            Some(match mode & 0o077 {
                0 => Finding::ok(format!("only you can read {name}")),
                _ if path == self.config_path => {
                    Finding::warning(format!("{name} may hold secrets, and has mode {mode:o}"), fix)
                }
                _ => Finding::fault(format!("{name} is open to other users, with mode {mode:o}"), fix),
            })
        };
        CredentialFiles::in_home(&self.connection.home).paths().into_iter().chain(config).filter_map(judge).collect()
    }
}

fn examine_layer(layer: &Node, stack: &Stack) -> Vec<Finding> {
    let Audit { faults, ignored } = Audit::of(layer, stack);
    let chosen = stack.profile().ok().flatten().map(|(name, _)| name);
    let mut findings: Vec<Finding> = (faults.iter())
        .map(|it| match &it.path[..] {
            [table, name, ..] if table == "profiles" && Some(name) != chosen.as_ref() => {
                Finding::warning(&it.error, format!("correct it before you choose the profile `{name}`"))
            }
            _ => fault(&it.error),
        })
        .collect();
    findings.extend(unknown_keys::explain(ignored, layer));
    findings
}

fn examine_project(file: &ProjectFile, stack: &Stack) -> Vec<Finding> {
    let path = file.path.display();
    if !file.is_trusted {
        return examine_untrusted(file, stack);
    }
    let mut node = match file.parse() {
        Ok(node) => node,
        Err(error) => return vec![fault(&error)],
    };
    let unknown = Audit::of(&node, stack).ignored;
    let is_closed = |key: &String| !project::is_open(key) && !unknown.iter().any(|it| it.path == [key.as_str()]);
    let mut findings = Vec::new();
    for key in node.entries().map(|(key, _)| key.clone()).filter(is_closed).collect::<Vec<_>>() {
        let Some(Node { origin, .. }) = node.remove(&[&key]) else { continue };
        let message = format!("{origin}: `{key}` is ignored, since no project may set it");
        findings.push(Finding::warning(message, format!("move it to {}", stack.file_path().display())));
    }
    for key in ["copy", "setup"].into_iter().filter(|_| !file.sets_up_folders()) {
        let Some(Node { origin, .. }) = node.remove(&["workspace", key]) else { continue };
        let fix = format!("move it to {}", file.root.join(crate::PROJECT_FILE).display());
        findings.push(Finding::warning(format!("{origin}: `workspace.{key}` is ignored in this file"), fix));
    }
    findings.extend(examine_layer(&node, stack));
    if !has_fault(&findings) {
        findings.insert(0, Finding::ok(format!("{path} is valid and trusted")));
    }
    findings
}

fn examine_untrusted(file: &ProjectFile, stack: &Stack) -> Vec<Finding> {
    let path = file.path.display();
    if file.sets_up_folders() {
        if let Err(error) = FolderSetup::default().with_project(&file.root) {
            return vec![Finding::warning(error, "correct it: until then, no isolated folder can be made here")];
        }
        if file.parse().is_ok_and(|node| node.entries().all(|(key, _)| key == "workspace")) {
            return vec![Finding::ok(format!("{path} sets up isolated folders"))];
        }
    }
    let message = format!("the settings in {path} are ignored, since the project is not trusted");
    vec![Finding::warning(message, format!("if you trust it, {}", stack.how_to_trust(file)))]
}

fn examine_outcome(config: &Arc<Config>, cwd: &Path) -> Vec<Finding> {
    let settings = config.settings(cwd.to_owned());
    let errors = [config.has_provider(&settings.provider).err(), config.instructions().err()];
    let mut findings: Vec<Finding> = errors.iter().flatten().map(fault).collect();

    let projects = config.stack.file.at(&["projects"]).into_iter().flat_map(Node::entries);
    findings.extend(projects.filter(|(path, _)| Path::new(path).is_relative()).map(|(path, entry)| {
        Finding::warning(format!("{}: `{path}` matches no project", entry.origin), "give its absolute path")
    }));
    let requirements = &config.stack.requirements;
    findings.extend(requirements.files.iter().map(|path| Finding::ok(format!("{} bounds threads", path.display()))));
    findings.extend(config.overruled(cwd).into_iter().map(|note| Finding::warning(note, "choose an allowed value")));
    if !requirements.unenforced.is_empty() {
        let message = format!("Rookery does not enforce these requirements: {}", requirements.unenforced.join(", "));
        findings.push(Finding::warning(message, "ask whoever set them whether Rookery may be used here"));
    }
    let (sandbox, approval) = (sandbox_name(&settings.sandbox), approval_name(settings.approval));
    findings.push(Finding::ok(format!("a new thread here gets the {sandbox} sandbox and {approval} approvals")));
    findings
}

fn fault(error: &ConfigError) -> Finding {
    let fix = match error {
        ConfigError::Unreadable { .. } => "make that a UTF-8 file which you can read, or do without it",
        ConfigError::Syntax { .. } => "correct that line; text needs straight quotes, and a key may stand only once",
        ConfigError::UnknownProvider { .. } => {
            "set `model_provider` to one of them, or add a [model_providers.ID] table"
        }
        _ => "correct that value, or remove it to get the default",
    };
    Finding::fault(error, fix)
}

fn has_fault(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.verdict == Verdict::Fault)
}
