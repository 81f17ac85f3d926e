//! What the user can choose for a session: its mode, model and reasoning effort.

use agent_client_protocol_schema::v1 as acp;
use rookery_protocol::{
    CollaborationMode, CollaborationSettings, ModeKind, Model, SandboxPolicy, ThreadOpenResponse, ThreadSettings,
    TurnOverrides,
};

use super::errors::invalid;

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";

#[derive(PartialEq)]
struct Mode {
    id: &'static str,
    name: &'static str,
    description: &'static str,
}

const READ_ONLY: Mode =
    Mode { id: "read-only", name: "Read only", description: "Reads files. Any change needs permission" };
const WORKSPACE: Mode = Mode {
    id: "workspace",
    name: "Workspace",
    description: "Changes files in the project. Other folders and the network need permission",
};
const FULL_ACCESS: Mode =
    Mode { id: "danger-full-access", name: "Full access", description: "Runs commands without a sandbox" };
const PLAN: Mode = Mode { id: "plan", name: "Plan", description: "Looks around and proposes a plan. Changes nothing" };
const MODES: [&Mode; 4] = [&READ_ONLY, &WORKSPACE, &FULL_ACCESS, &PLAN];

#[derive(Clone, PartialEq)]
pub struct Choices {
    mode: &'static Mode,
    model: String,
    effort: Option<String>,
    models: Vec<Model>,
}

impl Choices {
    pub fn new(opened: &ThreadOpenResponse, models: Vec<Model>) -> Self {
        let mode = mode_of(opened.collaboration_mode.as_ref(), &opened.sandbox);
        Self { mode, model: opened.model.clone(), effort: opened.reasoning_effort.clone(), models }
    }

    pub fn as_opened(&self, opened: &ThreadOpenResponse) -> Self {
        Self::new(opened, self.models.clone())
    }

    pub fn as_in(&self, settings: &ThreadSettings) -> Self {
        let mode = mode_of(Some(&settings.collaboration_mode), &settings.sandbox_policy);
        Self { mode, model: settings.model.clone(), effort: settings.effort.clone(), models: self.models.clone() }
    }

    /// What to ask of the host, and the choices once it has agreed.
    pub fn choose(&self, option: &str, value: &str) -> acp::Result<(TurnOverrides, Self)> {
        let (mut overrides, mut chosen) = (TurnOverrides::default(), self.clone());
        match option {
            MODE => {
                let known = || MODES.map(|mode| mode.id).join(", ");
                let mode = MODES.into_iter().find(|mode| mode.id == value);
                chosen.mode = mode.ok_or_else(|| invalid(format!("no mode is {value:?}: there are {}", known())))?;
                let mode = if *chosen.mode == PLAN { ModeKind::Plan } else { ModeKind::Default };
                // The other modes are named after the host's permission profiles.
                overrides.permissions = (*chosen.mode != PLAN).then(|| format!(":{value}"));
                let (model, reasoning_effort) = (Some(self.model.clone()), self.effort.clone());
                let settings = CollaborationSettings { model, reasoning_effort, developer_instructions: None };
                overrides.collaboration_mode = Some(CollaborationMode { mode, settings });
            }
            MODEL => (overrides.model, chosen.model) = (Some(value.into()), value.into()),
            EFFORT => (overrides.effort, chosen.effort) = (Some(value.into()), Some(value.into())),
            _ => return Err(invalid(format!("no option is {option:?}: there are {MODE}, {MODEL} and {EFFORT}"))),
        }
        Ok((overrides, chosen))
    }

    /// For editors that know no options yet.
    pub fn modes(&self) -> acp::SessionModeState {
        let modes =
            MODES.map(|mode| acp::SessionMode::new(mode.id, mode.name).description(mode.description.to_owned()));
        acp::SessionModeState::new(self.mode.id, modes.into())
    }

    pub fn options(&self) -> Vec<acp::SessionConfigOption> {
        use acp::SessionConfigOptionCategory as Category;

        let modes = MODES.map(|mode| value(mode.id, mode.name, mode.description));
        let listed = self.models.iter().filter(|model| !model.hidden);
        let models = listed.map(|model| value(&model.model, &model.display_name, &model.description));
        let mut options = vec![
            select(MODE, "Mode", self.mode.id, modes.into()).category(Category::Mode),
            select(MODEL, "Model", &self.model, models.collect()).category(Category::Model),
        ];
        if let Some(model) = self.models.iter().find(|model| model.model == self.model)
            && !model.supported_reasoning_efforts.is_empty()
        {
            let efforts = model.supported_reasoning_efforts.iter();
            let efforts = efforts.map(|it| value(&it.reasoning_effort, &it.reasoning_effort, &it.description));
            let current = self.effort.as_ref().unwrap_or(&model.default_reasoning_effort);
            options.push(select(EFFORT, "Reasoning", current, efforts.collect()).category(Category::ThoughtLevel));
        }
        options
    }
}

fn mode_of(collaboration: Option<&CollaborationMode>, sandbox: &SandboxPolicy) -> &'static Mode {
    match sandbox {
        _ if collaboration.is_some_and(|it| it.mode == ModeKind::Plan) => &PLAN,
        SandboxPolicy::ReadOnly { .. } => &READ_ONLY,
        SandboxPolicy::WorkspaceWrite { .. } => &WORKSPACE,
        SandboxPolicy::ExternalSandbox { .. } | SandboxPolicy::DangerFullAccess => &FULL_ACCESS,
    }
}

fn value(id: &str, name: &str, description: &str) -> acp::SessionConfigSelectOption {
    let description = (!description.is_empty()).then(|| description.to_owned());
    acp::SessionConfigSelectOption::new(id.to_owned(), name).description(description)
}

/// The current value is always among those offered, even a model that no list has.
fn select(
    id: &'static str,
    name: &str,
    current: &str,
    mut values: Vec<acp::SessionConfigSelectOption>,
) -> acp::SessionConfigOption {
    if !values.iter().any(|it| *it.value.0 == *current) {
        values.insert(0, value(current, current, ""));
    }
    acp::SessionConfigOption::select(id, name, current.to_owned(), values)
}
