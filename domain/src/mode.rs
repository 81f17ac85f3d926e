//! Modes in which an agent only looks: planning, and reviewing.

use serde::{Deserialize, Serialize};

use crate::{Sandbox, Settings, Text, ThreadState};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mode {
    pub plans: bool,
    /// Holds for one turn.
    pub reviews: bool,
    /// The sandbox to go back to. [`Settings::sandbox`] is the one in force, so nothing that enforces knows of modes.
    pub(crate) set_aside: Option<Sandbox>,
}

/// What a client's `collaborationMode` asks for.
#[derive(Debug, Clone, PartialEq)]
pub struct ModeChoice {
    pub plans: bool,
    /// The app's own words on the mode, if any. They are too long for settings, and are logged as a prompt.
    pub guidance: Text,
}

impl Mode {
    pub fn only_looks(&self) -> bool {
        self.plans || self.reviews
    }
}

impl ThreadState {
    /// It only looks, or may be the sub-agent of a thread that does. So no standing yes is leave for it to write.
    pub(crate) fn may_be_looking(&self) -> bool {
        self.settings.mode.only_looks() || (self.depth > 0 && matches!(self.settings.sandbox, Sandbox::ReadOnly { .. }))
    }
}

impl Settings {
    /// The sandbox that the user chose, whatever the mode makes of it.
    pub fn chosen_sandbox(&self) -> &Sandbox {
        self.mode.set_aside.as_ref().unwrap_or(&self.sandbox)
    }

    pub(crate) fn with_sandbox(mut self, chosen: Sandbox) -> Self {
        let network = match &chosen {
            Sandbox::WorkspaceWrite(workspace) => Some(workspace.network),
            Sandbox::FullAccess => Some(true),
            // Ours may not work inside the client's.
            Sandbox::ReadOnly { .. } | Sandbox::External { .. } => None,
        };
        (self.sandbox, self.mode.set_aside) = match network.filter(|_| self.mode.only_looks()) {
            Some(network) => (Sandbox::ReadOnly { network }, Some(chosen)),
            None => (chosen, None),
        };
        self
    }

    pub(crate) fn reviewing(mut self, reviews: bool) -> Self {
        self.mode.reviews = reviews;
        let chosen = self.chosen_sandbox().clone();
        self.with_sandbox(chosen)
    }

    /// A sub-agent's. It has the rights in force, and none of the mode's duties.
    pub fn handed_down(self) -> Self {
        Self { mode: Mode::default(), ..self }
    }
}
