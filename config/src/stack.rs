//! The layers of one configuration, and their order.

use std::{path::PathBuf, sync::Arc};

use crate::{
    Config, ConfigError,
    connection::Connection,
    credentials::Stored,
    layer::{Content, Node},
    lookup::Lookup,
    project::ProjectLayer,
    requirements::Requirements,
};

pub const FILE_NAME: &str = "config.toml";

/// All that a [`Config`] is made from. The layers are listed from the lowest up.
#[derive(Clone)]
pub struct Stack {
    pub connection: Arc<Connection>,
    pub skips_rules: bool,
    pub stored: Arc<Stored>,
    pub requirements: Arc<Requirements>,
    /// The user's file if the connection does without it. It is no layer.
    pub skipped_file: Option<Arc<Node>>,
    /// The user's file, which holds the profiles too.
    pub file: Arc<Node>,
    pub projects: Arc<[ProjectLayer]>,
    pub flags: Arc<Node>,
    pub request: Arc<Node>,
}

impl Stack {
    pub fn file_path(&self) -> PathBuf {
        self.connection.home.join(FILE_NAME)
    }

    /// The variables that a skipped file names still hold keys.
    pub fn skipped_key_variables(&self) -> Vec<&str> {
        let Some(file) = &self.skipped_file else { return Vec::new() };
        let mut names: Vec<&Node> = Vec::new();
        for (_, provider) in file.at(&["model_providers"]).into_iter().flat_map(Node::entries) {
            names.extend(provider.at(&["env_key"]));
            names.extend(provider.at(&["env_http_headers"]).into_iter().flat_map(Node::entries).map(|(_, name)| name));
        }
        for (_, server) in file.at(&["mcp_servers"]).into_iter().flat_map(Node::entries) {
            names.extend(server.at(&["bearer_token_env_var"]));
        }
        let names = names.into_iter().filter_map(|name| match &name.content {
            Content::Plain(value) => value.as_str(),
            Content::Table(_) => None,
        });
        names.map(str::trim).collect()
    }

    pub fn config(&self) -> Result<Arc<Config>, ConfigError> {
        let profile = self.profile()?.map(|(_, profile)| profile);
        let is_requested = self.request.at(&["profile"]).is_some();
        let requested = Node::merged(profile.iter().filter(|_| is_requested).chain([&*self.request]));
        Config::read(&Lookup::root(&self.merged(profile.as_ref())), &Lookup::root(&requested), self).map(Arc::new)
    }

    /// A profile ranks just above the file, whichever layer chooses or defines it.
    pub fn merged(&self, profile: Option<&Node>) -> Node {
        let projects = self.projects.iter().map(|project| &project.node);
        Node::merged([&*self.file].into_iter().chain(profile).chain(projects).chain([&*self.flags, &*self.request]))
    }

    /// The chosen profile, and its name.
    pub fn profile(&self) -> Result<Option<(String, Node)>, ConfigError> {
        if [&self.file, &self.flags, &self.request].iter().all(|layer| layer.at(&["profile"]).is_none()) {
            return Ok(None);
        }
        let all = self.merged(None);
        let root = Lookup::root(&all);
        let choice = root.get("profile");
        let Some(name) = choice.text()? else { return Ok(None) };
        if let Some(profile) = root.get("profiles").get(&name).table()?.node() {
            return Ok(Some((name, profile.clone())));
        }
        let known: Vec<&str> = root.get("profiles").entries()?.into_iter().map(|(name, _)| name).collect();
        let known = if known.is_empty() { "there is none".to_owned() } else { known.join(", ") };
        Err(choice.wrong(format!("the name of a [profiles.NAME] table ({known}), which `{name:.100}` is not")))
    }
}
