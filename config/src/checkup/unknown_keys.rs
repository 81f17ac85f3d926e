//! What a user may have meant by a key that nothing reads.

use rookery_protocol::Finding;

use crate::{audit::Ignored, layer::Node, project, report::leaves};

/// Keys of Codex's that a shared file may well hold, and that are no mistake.
const CODEX_KEYS: &str = "allow_login_shell analytics apps audio background_terminal_max_timeout \
    browser_use check_for_update_on_startup compact_prompt computer_use default_permissions \
    desktop disable_paste_burst disable_response_storage feedback file_opener \
    ghost_snapshot goals hide_agent_reasoning history hooks log_dir marketplaces \
    memories model_catalog_json model_supports_reasoning_summaries notice notify oss_provider otel permissions \
    personality plugins preferred_auth_method realtime show_raw_agent_reasoning sqlite_home \
    suppress_unstable_features_warning tool_output_token_limit tool_suggest tools tui windows";
const CODEX_PREFIXES: &[&str] = &["experimental_", "include_", "js_repl_", "mcp_"];
/// Tables in which Codex has names that Rookery lacks.
const CODEX_TABLES: &[&str] = &["agents", "features", "skills"];
const CODEX_NESTED_KEYS: &[&str] = &["name", "supports_websockets", "experimental_use_profile"];

/// Tables of Codex's that often end a file, and so swallow a line that is added to it.
const TRAILING_TABLES: &[&str] = &["history", "notice", "plugins", "tools", "tui"];

const LEAST_LIKENESS: f64 = 0.7;

pub fn explain(ignored: Vec<Ignored>, layer: &Node) -> Vec<Finding> {
    let (of_codex, unknown) = sort(ignored, layer);
    let warn = |key| Finding::warning(format!("{}, and is ignored", complaint(key)), remedy(key));
    let mut findings: Vec<Finding> = unknown.iter().map(warn).collect();
    if !of_codex.is_empty() {
        let keys: Vec<String> = of_codex.iter().map(|key| key.path.join(".")).collect();
        findings.push(Finding::ok(format!("these keys are Codex's, and have no effect here: {}", keys.join(", "))));
    }
    findings
}

/// A line for each key that is a mistake.
pub fn mistakes(ignored: Vec<Ignored>, layer: &Node) -> Vec<String> {
    sort(ignored, layer).1.iter().map(|key| format!("{}: {}", complaint(key), remedy(key))).collect()
}

/// Codex's keys, and the unknown ones.
fn sort(ignored: Vec<Ignored>, layer: &Node) -> (Vec<Ignored>, Vec<Ignored>) {
    let (of_codex, mut unknown): (Vec<_>, Vec<_>) =
        ignored.into_iter().partition(|key| !is_misplaced(key) && is_of_codex(key));
    unknown.extend(of_codex.iter().flat_map(|table| swallowed_by(table, layer)));
    (of_codex, unknown)
}

fn swallowed_by(table: &Ignored, layer: &Node) -> Vec<Ignored> {
    let is_trailing = table.path.last().is_some_and(|name| TRAILING_TABLES.contains(&name.as_str()));
    let Some(node) = layer.at(&table.path).filter(|_| is_trailing) else { return Vec::new() };
    let key = |leaf: Vec<String>| {
        let origin = node.at(&leaf)?.origin.clone();
        Some(Ignored { path: [&table.path[..], &leaf].concat(), origin, neighbours: Vec::new() })
    };
    leaves(&node.to_json()).into_iter().filter_map(key).filter(is_misplaced).collect()
}

fn is_misplaced(key: &Ignored) -> bool {
    let belongs_at_top = |name: &str| project::is_open(name) || ["model_provider", "profile"].contains(&name);
    matches!(without_profile(&key.path), [_, .., name] if belongs_at_top(name))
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

fn complaint(key: &Ignored) -> String {
    format!("{}: `{}` is unknown", key.origin, key.path.join("."))
}

fn remedy(key: &Ignored) -> String {
    match likeliest(key) {
        _ if is_misplaced(key) => "move it up, above the first [table]".to_owned(),
        Some((name, _)) => format!("did you mean `{name}`?"),
        None => "remove it, unless another program reads it".to_owned(),
    }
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
