//! A plan in Seatbelt's language. Paths are parameters, so no name on the disk can become a rule.

use std::ffi::OsString;
use std::path::Path;

use crate::process::plan::{Access, Plan};

/// What holds for a path: the name of its parameter, the verdict, and how much of the path it covers.
struct Rule(&'static str, &'static str, &'static str);

const WRITABLE: Rule = Rule("WRITABLE", "allow file-write*", "subpath");
const READ_ONLY: Rule = Rule("READ_ONLY", "deny file-write*", "subpath");
const HIDDEN: Rule = Rule("HIDDEN", "deny file-read* file-write*", "subpath");
const PINNED: Rule = Rule("PINNED", "deny file-write-unlink", "literal");

pub struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    pub fn of(plan: &Plan) -> Self {
        let mut profile = Self { text: include_str!("base.sb").into(), parameters: Vec::new() };
        if plan.network {
            profile.text.push_str(include_str!("network.sb"));
        }
        // The last rule that matches decides, and outer zones come first.
        for (path, access) in plan.zones.iter() {
            match access {
                Access::Writable => profile.add(WRITABLE, path),
                Access::ReadOnly => profile.add(READ_ONLY, path),
                Access::Hidden => {}
            }
        }
        plan.watched.keys().for_each(|path| profile.add(READ_ONLY, path));
        plan.zones.with(Access::Hidden).for_each(|path| profile.add(HIDDEN, path));
        // A rename would take what is below out of its rule, and a link in a root's place would move the next sandbox.
        let pinned = plan.pinned.iter().map(|path| &**path).chain(plan.zones.with(Access::Writable));
        pinned.for_each(|path| profile.add(PINNED, path));
        profile
    }

    /// For `sandbox-exec`.
    pub fn into_arguments(self) -> Vec<OsString> {
        let parameters = self.parameters.into_iter().flat_map(|parameter| ["-D".into(), parameter]);
        ["-p".into(), self.text.into()].into_iter().chain(parameters).collect()
    }

    fn add(&mut self, Rule(kind, verdict, extent): Rule, path: &Path) {
        let name = format!("{kind}_{}", self.parameters.len());
        self.text.push_str(&format!("({verdict} ({extent} (param \"{name}\")))\n"));
        let mut parameter = OsString::from(name + "=");
        parameter.push(path);
        self.parameters.push(parameter);
    }
}
