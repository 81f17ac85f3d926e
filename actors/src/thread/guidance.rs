//! Reading the instruction files and skills that hold as a message is sent.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    mem,
    sync::Arc,
};

use rookery_config::Config;
use rookery_domain::{Context, Guidance, Settings, UserMessage};
use rookery_tools::guidance::Place;

use super::Thread;
use crate::services::blocking;

const MAX_WARNINGS: usize = 10;

pub(super) struct Guided {
    /// With the texts of the skills that it calls for.
    pub message: Arc<UserMessage>,
    pub guidance: Guidance,
    pub warnings: Vec<String>,
}

/// An isolated thread goes by its project. The copy lacks ignored files, and its other paths would be news to the model.
pub(super) fn place(config: &Config, settings: &Settings) -> Place {
    let cwd = if settings.isolation.is_some() { settings.clone().in_project().cwd } else { settings.cwd.clone() };
    Place { cwd, library: config.library() }
}

impl Thread {
    /// A turn goes by its runner's configuration, whoever steers it. `config` stands in for that.
    pub(super) async fn guide(
        &mut self,
        config: &Config,
        settings: &Settings,
        message: Arc<UserMessage>,
        context: Option<Context>,
    ) -> Guided {
        let place = place(self.me.loaded.runner.lock().as_ref().map_or(config, |runner| &runner.config), settings);
        let services = self.me.services.clone();
        let known = services.tools.guides.glance(&place).filter(|it| !it.skills.may_be_called_for(&message.parts));
        let (survey, message, mut warnings) = match known {
            Some(survey) => (survey, message, Vec::new()),
            None => {
                blocking(move || {
                    let survey = services.tools.guides.survey(&place);
                    let (message, warnings) = services.tools.guides.with_skills(&survey, &message);
                    (survey, Arc::new(message), warnings)
                })
                .await
            }
        };
        // The user hears of a broken file once, and not again from each sub-agent.
        let problems = BuildHasherDefault::<DefaultHasher>::new().hash_one(&survey.problems);
        if mem::replace(&mut self.told_problems, problems) != problems && self.state.depth == 0 {
            warnings.extend(survey.problems.iter().take(MAX_WARNINGS).cloned());
        }
        warnings.truncate(MAX_WARNINGS);
        let (instructions, skills) = (survey.instructions.clone(), survey.skills.catalogue.clone());
        Guided { message, guidance: Guidance { instructions, skills, context }, warnings }
    }
}
