//! A project's own files: where they lie, and what they may say once the user trusts it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_domain::Settings;
use serde_json::Value;

use crate::{
    Config, ConfigError, PROJECT_FILE, Source,
    connection::Connection,
    file::{read_protected_text, unreadable},
    layer::{Content, Node},
    stack::Stack,
    trust::checkout_of,
};

/// In one folder, the later overrides the earlier.
const FILES: [&str; 2] = [".codex/config.toml", PROJECT_FILE];

/// Trust is given once, and a project's files change with every pull. So they never say whom to trust, or where keys
/// and code are sent, and a new key is closed to them until it is listed here.
const OPEN_KEYS: &[&str] = &[
    "agents",
    "approval_policy",
    "approvals_reviewer",
    "budget",
    "compact_prompt",
    "developer_instructions",
    "features",
    "instructions",
    "mcp_servers",
    "model",
    "model_auto_compact_token_limit",
    "model_context_window",
    "model_instructions_file",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "plan_mode_reasoning_effort",
    "project_doc_fallback_filenames",
    "project_doc_max_bytes",
    "recovery",
    "review_model",
    "sandbox_mode",
    "sandbox_workspace_write",
    "service_tier",
    "shell_environment_policy",
    "web_search",
    "workspace",
];

/// How many projects' configurations are kept with the one that they were made from.
const REMEMBERED: usize = 16;

/// A file that exists, and may count in a cwd.
#[derive(Clone, PartialEq)]
pub struct ProjectFile {
    pub path: PathBuf,
    pub root: PathBuf,
    pub is_trusted: bool,
}

pub struct ProjectLayer {
    pub file: ProjectFile,
    text: String,
    pub node: Node,
    /// The keys that no project may set.
    pub closed: Vec<String>,
}

impl ProjectFile {
    pub fn read(&self) -> Result<String, ConfigError> {
        // An error may quote the file, and a model may get to read that.
        if !self.is_trusted && self.path.canonicalize().is_ok_and(|real| !real.starts_with(&self.root)) {
            return Err(unreadable(&self.path, "it is a link that leads out of the project"));
        }
        Ok(read_protected_text(&self.path)?.unwrap_or_default())
    }

    pub fn parse(&self) -> Result<Node, ConfigError> {
        Node::from_file(&self.path, &self.read()?)
    }

    /// The `.codex` or `.rookery` that holds it.
    pub fn dot_folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.root)
    }

    /// Whether this is the one file whose `workspace.copy` and `workspace.setup` count.
    pub fn sets_up_folders(&self) -> bool {
        self.path == self.root.join(PROJECT_FILE)
    }
}

impl ProjectLayer {
    pub fn new(file: ProjectFile, text: String, connection: &Connection) -> Result<Self, ConfigError> {
        let mut node = Node::from_file(&file.path, &text)?;
        let closed: Vec<String> = node.entries().map(|(key, _)| key).filter(|key| !is_open(key)).cloned().collect();
        closed.iter().for_each(|key| drop(node.remove(&[key])));
        // These two have rules of their own, which hold for an untrusted project too.
        ["copy", "setup"].into_iter().for_each(|key| drop(node.remove(&["workspace", key])));
        for key in [&["model_instructions_file"][..], &["sandbox_workspace_write", "writable_roots"]] {
            if let Some(Node { content: Content::Plain(paths), .. }) = node.at_mut(key) {
                anchor(paths, file.dot_folder(), connection);
            }
        }
        Ok(Self { file, text, node, closed })
    }
}

impl Config {
    /// With the layers of the thread's project. For an isolated thread that is never its copy, which agents write.
    pub fn for_thread(self: &Arc<Self>, settings: &Settings) -> Result<Arc<Self>, ConfigError> {
        self.in_folder(&folder_in_project(settings))
    }

    /// The entries by these names that count for a thread, as its project's files do.
    pub(crate) fn trusted_around(&self, settings: &Settings, names: [&str; 2]) -> impl Iterator<Item = PathBuf> {
        let cwd = folder_in_project(settings);
        let found = if self.trusts(&cwd) { self.files_around(&cwd, true, names) } else { Vec::new() };
        found.into_iter().filter(|file| file.is_trusted).map(|file| file.path)
    }

    /// With the trusted files that count in `cwd`, in place of any others. Untrusted ones are not even opened.
    pub fn in_folder(self: &Arc<Self>, cwd: &Path) -> Result<Arc<Self>, ConfigError> {
        let files = if self.trusts(cwd) { self.files_around(cwd, true, FILES) } else { Vec::new() };
        let trusted = files.into_iter().filter(|file| file.is_trusted);
        let texts: Vec<_> = trusted.map(|file| Ok((file.read()?, file))).collect::<Result<_, ConfigError>>()?;
        let is_current = |config: &&Arc<Self>| {
            let known = config.stack.projects.iter().map(|layer| (&layer.text, &layer.file));
            known.eq(texts.iter().map(|(text, file)| (text, file)))
        };
        if let Some(known) = [self].into_iter().chain(self.in_projects.lock().iter()).find(is_current) {
            return Ok(known.clone());
        }
        let layers = texts.into_iter().map(|(text, file)| ProjectLayer::new(file, text, &self.stack.connection));
        let config = Stack { projects: layers.collect::<Result<_, _>>()?, ..self.stack.clone() }.config()?;
        let mut known = self.in_projects.lock();
        known.push_front(config.clone());
        known.truncate(REMEMBERED);
        Ok(config)
    }

    /// Tells a user who expects a project's file to choose the provider that it does not.
    pub fn closed_keys(&self) -> impl Iterator<Item = String> {
        self.stack.projects.iter().filter(|layer| !layer.closed.is_empty()).map(|layer| {
            let (path, keys) = (layer.file.path.display(), layer.closed.join(", "));
            format!("These keys have no effect in a project's file, and are ignored in {path}: {keys:.1000}")
        })
    }

    pub(crate) fn project_files(&self, cwd: &Path) -> Vec<ProjectFile> {
        self.files_around(cwd, self.trusts(cwd), FILES)
    }

    /// From the root of the checkout down to `cwd`. Outside a checkout, `cwd` is the root.
    fn files_around(&self, cwd: &Path, trusts_cwd: bool, names: [&str; 2]) -> Vec<ProjectFile> {
        let connection = &self.stack.connection;
        let real = |path: &Path| path.canonicalize().ok();
        let Some(real_cwd) = real(cwd) else { return Vec::new() };
        let (root, folders) = up_to_root(&real_cwd);
        let is_users_own = |folder: &Path, path: &Path| {
            let in_home = |home: PathBuf| path.parent() == Some(&home) || path.starts_with(home.join("rookery"));
            real(&connection.home).is_some_and(in_home)
                || connection.variable("HOME").and_then(|it| real(it.as_ref())).is_some_and(|it| it == folder)
        };
        (folders.into_iter().rev())
            .flat_map(|folder| names.map(|name| (folder, folder.join(name))))
            .filter(|(folder, path)| path.exists() && !is_users_own(folder, path))
            .map(|(folder, path)| {
                let is_trusted = trusts_cwd && (folder == real_cwd || self.trusts(folder));
                ProjectFile { path, root: root.to_owned(), is_trusted }
            })
            .collect()
    }
}

impl Source {
    /// Where the `config.toml` files that count in `cwd` are, or would be.
    pub fn files_for(&self, cwd: &Path) -> Vec<PathBuf> {
        let real_cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let in_project = up_to_root(&real_cwd).1.into_iter().flat_map(|folder| FILES.map(|name| folder.join(name)));
        in_project.chain([self.config_path.clone()]).collect()
    }
}

/// The checkout's root, and the folders from `real_cwd` up to it.
fn up_to_root(real_cwd: &Path) -> (&Path, Vec<&Path>) {
    let root = checkout_of(real_cwd).unwrap_or(real_cwd);
    (root, real_cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect())
}

fn folder_in_project(settings: &Settings) -> PathBuf {
    let Some(isolation) = &settings.isolation else { return settings.cwd.clone() };
    let original = isolation.project.join(settings.cwd.strip_prefix(&isolation.folder).unwrap_or("".as_ref()));
    let mut folders = original.ancestors().take_while(|folder| folder.starts_with(&isolation.project));
    folders.find(|folder| folder.is_dir()).unwrap_or(&isolation.project).to_owned()
}

pub fn is_open(key: &str) -> bool {
    OPEN_KEYS.contains(&key)
}

/// Starts each relative path at `folder`. A wrong value is left for its reader to refuse.
fn anchor(paths: &mut Value, folder: &Path, connection: &Connection) {
    match paths {
        Value::Array(paths) => paths.iter_mut().for_each(|path| anchor(path, folder, connection)),
        Value::String(path) if !path.trim().is_empty() => {
            let (folder, rest) = folder.parent().zip(path.strip_prefix("../")).unwrap_or((folder, path));
            *path = connection.resolve_from(folder, rest).to_string_lossy().into_owned();
        }
        _ => {}
    }
}
