//! What a process takes from its starter. Windows has no umask, and no limit on open files.

use std::ffi::OsString;

pub fn umask() -> Option<u32> {
    None
}

pub fn with_umask<T: Send>(_mask: Option<u32>, work: impl FnOnce() -> T + Send) -> T {
    work()
}

/// A low priority or a job's limits are not looked for.
pub fn is_restricted() -> bool {
    false
}

pub fn allow_many_files() {}

pub fn file_limit() -> Option<u64> {
    None
}

/// Windows ignores the case of names, and writes `Path` and `USERPROFILE` where the rest of us read `PATH` and `HOME`.
pub fn variables(given: impl Iterator<Item = (OsString, OsString)>) -> Vec<(OsString, OsString)> {
    let mut variables: Vec<_> = given.map(|(name, value)| (name.to_ascii_uppercase(), value)).collect();
    let value_of = |wanted: &str| variables.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    if let (None, Some(profile)) = (value_of("HOME"), value_of("USERPROFILE")) {
        variables.push(("HOME".into(), profile));
    }
    variables
}
