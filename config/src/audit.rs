//! All that is wrong with one layer: every wrong value, not just the first, and every key that nothing reads.

use crate::{
    Config, ConfigError, Origin,
    layer::{Node, key_parts},
    lookup::{Asked, Lookup},
    stack::Stack,
};

#[derive(Default)]
pub struct Audit {
    pub faults: Vec<Fault>,
    pub ignored: Vec<Ignored>,
}

pub struct Fault {
    pub path: Vec<String>,
    pub error: ConfigError,
}

pub struct Ignored {
    pub path: Vec<String>,
    pub origin: Origin,
    /// The keys that are read in its table.
    pub neighbours: Vec<String>,
}

impl Audit {
    /// Of `layer` by itself, and of each profile in it.
    pub fn of(layer: &Node, stack: &Stack) -> Self {
        let (mut audit, mut layer) = (Self::default(), layer.clone());
        let root = Lookup::root(&layer);
        if let Err(error) = root.get("profile").text() {
            audit.faults.push(Fault { path: vec!["profile".into()], error });
        }
        match root.get("profiles").entries() {
            Err(error) => audit.faults.push(Fault { path: vec!["profiles".into()], error }),
            Ok(profiles) => profiles.into_iter().for_each(|(name, profile)| {
                let path = vec!["profiles".into(), name.into()];
                match profile.table() {
                    Ok(profile) => profile.node().into_iter().for_each(|it| audit.add(it.clone(), &path, stack)),
                    Err(error) => audit.faults.push(Fault { path, error }),
                }
            }),
        }
        ["profile", "profiles"].into_iter().for_each(|key| drop(layer.remove(&[key])));
        audit.add(layer, &[], stack);
        audit
    }

    /// Reads `node` as a configuration is read, and again without each wrong value, until none is left.
    fn add(&mut self, mut node: Node, prefix: &[String], stack: &Stack) {
        let asked = Asked::default();
        while let Err(error) = read(&node, &asked, stack) {
            let mut path = faulty_path(&error).unwrap_or_default();
            // A key that is required is missed once its wrong value is gone.
            let is_repeat = self.faults.last().is_some_and(|last| last.path == [prefix, &path].concat());
            // A key that is missing is the fault of its table.
            while !path.is_empty() && node.remove(&path).is_none() {
                path.pop();
            }
            self.faults.extend((!is_repeat).then(|| Fault { path: [prefix, &path].concat(), error }));
            if path.is_empty() {
                return;
            }
        }
        self.add_ignored(&Lookup::root(&node), prefix, &asked);
    }

    fn add_ignored(&mut self, table: &Lookup, path: &[String], asked: &Asked) {
        let neighbours = asked.names_in(table);
        for (name, node) in table.node().into_iter().flat_map(Node::entries) {
            let path = [path, std::slice::from_ref(name)].concat();
            if neighbours.contains(name) {
                self.add_ignored(&table.get(name), &path, asked);
            } else {
                self.ignored.push(Ignored { path, origin: node.origin.clone(), neighbours: neighbours.clone() });
            }
        }
    }
}

fn read(node: &Node, asked: &Asked, stack: &Stack) -> Result<(), ConfigError> {
    let all = Lookup::noting(node, asked);
    let config = Config::read(&all, &Lookup::root(&Node::empty()), stack)?;
    // Some of a provider's values fail only once it is used. One that is missing may come from another layer.
    let defined = node.at(&["model_providers"]).into_iter().flat_map(Node::entries).map(|(id, _)| id.as_str());
    let servers = config.mcp_servers.iter().filter_map(|entry| entry.server.as_ref().err().cloned());
    let mut errors = defined.chain(["openai"]).filter_map(|id| config.access(id).err()).chain(servers);
    errors.find(|error| faulty_path(error).is_some_and(|path| node.at(&path).is_some())).map_or(Ok(()), Err)
}

fn faulty_path(error: &ConfigError) -> Option<Vec<String>> {
    match error {
        ConfigError::WrongValue { key, .. } => key_parts(key).ok(),
        _ => None,
    }
}
