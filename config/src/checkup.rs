//! What `rookery doctor` says of the configuration's files. It needs no host.

use std::{path::Path, sync::Arc};

use rookery_protocol::{Finding, Verdict};

use crate::{
    Config, ConfigError, FolderSetup, Source,
    audit::{Audit, Ignored},
    layer::Node,
    project::{self, ProjectFile},
    requirements::{approval_name, sandbox_name},
    stack::Stack,
};

/// Keys of Codex's that a shared file may well hold, and that are no mistake.
const CODEX_KEYS: &str = "allow_login_shell analytics apps audio auto_review background_terminal_max_timeout \
    browser_use check_for_update_on_startup cli_auth_credentials_store compact_prompt computer_use default_permissions \
    desktop disable_paste_burst disable_response_storage feedback file_opener forced_chatgpt_workspace_id \
    forced_login_method ghost_snapshot goals hide_agent_reasoning history hooks log_dir marketplaces mcp_servers \
    memories model_catalog_json model_supports_reasoning_summaries notice notify oss_provider otel permissions \
    personality plan_mode_reasoning_effort plugins preferred_auth_method project_doc_fallback_filenames \
    project_doc_max_bytes project_root_markers realtime review_model show_raw_agent_reasoning skills sqlite_home \
    suppress_unstable_features_warning tool_output_token_limit tool_suggest tools tui web_search windows";
const CODEX_PREFIXES: &[&str] = &["experimental_", "include_", "js_repl_", "mcp_"];
/// Tables in which Codex has names that Rookery lacks.
const CODEX_TABLES: &[&str] = &["agents", "features"];
const CODEX_NESTED_KEYS: &[&str] = &["name", "supports_websockets", "experimental_use_profile"];

const LEAST_LIKENESS: f64 = 0.7;

impl Source {
    /// Blocks.
    pub fn examine(&self, cwd: &Path) -> Vec<Finding> {
        let stack = match self.stack() {
            Ok(stack) => stack,
            Err(error) => return vec![fault(&error)],
        };
        let mut findings = examine_layer(&stack.file, &stack, false);
        if !has_fault(&findings) {
            let state = if self.config_path.exists() { "is valid" } else { "does not exist, so the defaults hold" };
            findings.insert(0, Finding::ok(format!("{} {state}", self.config_path.display())));
        }
        findings.extend(examine_layer(&stack.flags, &stack, false));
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
}

fn examine_layer(layer: &Node, stack: &Stack, is_project: bool) -> Vec<Finding> {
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
    let (of_codex, unknown): (Vec<_>, Vec<_>) = ignored.iter().partition(|key| is_of_codex(key));
    findings.extend(unknown.into_iter().map(|key| unknown_key(key, is_project)));
    if !of_codex.is_empty() {
        let keys: Vec<String> = of_codex.iter().map(|key| key.path.join(".")).collect();
        findings.push(Finding::ok(format!("these keys are Codex's, and have no effect here: {}", keys.join(", "))));
    }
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
    findings.extend(examine_layer(&node, stack, true));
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
    let model = settings.origin();
    findings.push(Finding::ok(format!("a thread here gets {model}, the {sandbox} sandbox and {approval} approvals")));
    findings
}

fn is_of_codex(key: &Ignored) -> bool {
    match without_profile(&key.path) {
        [name] => CODEX_KEYS.split(' ').any(|it| it == name) || CODEX_PREFIXES.iter().any(|it| name.starts_with(it)),
        [table, _] if CODEX_TABLES.contains(&table.as_str()) => {
            likeliest(key).is_none_or(|(_, likeness)| likeness < 0.8)
        }
        [.., name] => CODEX_NESTED_KEYS.contains(&name.as_str()),
        [] => false,
    }
}

fn unknown_key(key: &Ignored, is_project: bool) -> Finding {
    let path = without_profile(&key.path);
    let fix = match (path, likeliest(key)) {
        ([_, .., name], _) if project::is_open(name) || (name == "model_provider" && !is_project) => {
            "move it up, above the first [table]".to_owned()
        }
        (_, Some((name, _))) => format!("did you mean `{name}`?"),
        _ => "remove it, unless another program reads it".to_owned(),
    };
    Finding::warning(format!("{}: `{}` is unknown, and is ignored", key.origin, key.path.join(".")), fix)
}

fn likeliest(key: &Ignored) -> Option<(&str, f64)> {
    let name = key.path.last()?.to_lowercase();
    let at_top = ["profile", "profiles"].into_iter().chain(CODEX_KEYS.split(' ')).filter(|_| key.path.len() == 1);
    let candidates = key.neighbours.iter().map(String::as_str).chain(at_top);
    let rated = candidates.map(|known| (known, strsim::normalized_damerau_levenshtein(&name, known)));
    rated.filter(|(_, likeness)| *likeness >= LEAST_LIKENESS).max_by(|one, other| one.1.total_cmp(&other.1))
}

fn without_profile(path: &[String]) -> &[String] {
    match path {
        [table, _, rest @ ..] if table == "profiles" => rest,
        _ => path,
    }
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
