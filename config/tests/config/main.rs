#![cfg(test)]

mod credentials;
mod environment;
mod errors;
mod layers;
mod presets;
mod projects;
mod providers;
mod writing;

use std::{fs, path::PathBuf, sync::Arc};

use rookery_config::{Config, ConfigError, Source};
use serde_json::Value;
use tempfile::TempDir;

struct Home(TempDir);

impl Home {
    fn with(config: &str) -> Self {
        let home = Self(TempDir::new().unwrap());
        home.write("config.toml", config);
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn try_source(&self, env: &[(&str, &str)], flags: &[&str]) -> Result<Source, ConfigError> {
        let env = env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Source::new(self.path(""), env, None, &flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>())
    }

    fn source(&self, env: &[(&str, &str)], flags: &[&str]) -> Source {
        self.try_source(env, flags).unwrap()
    }

    fn load(&self, env: &[(&str, &str)]) -> Arc<Config> {
        self.source(env, &[]).load(None).unwrap()
    }

    fn request(&self, flags: &[&str], map: Value) -> Result<Arc<Config>, ConfigError> {
        self.try_source(&[], flags)?.load(map.as_object())
    }
}
