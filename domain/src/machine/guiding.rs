//! Logging each guide that differs from the one that holds.

use super::Draft;
use crate::{Event, Guidance, Guide, Part, Topic};

impl Draft<'_> {
    /// Within the turn, so that reverting the turn takes its news back too.
    pub(super) fn guide(&mut self, Guidance { instructions, skills, context }: Guidance) {
        let mut topics = vec![(Topic::Instructions, instructions), (Topic::Skills, skills)];
        if let Some(context) = context {
            let is_dropped = |topic: &&Topic| matches!(topic, Topic::Context(key) if !context.contains_key(key));
            let known = self.state().guides.iter().map(|(topic, _)| topic);
            topics.extend(known.filter(is_dropped).map(|topic| (topic.clone(), None)));
            topics.extend(context.into_iter().map(|(key, guide)| (Topic::Context(key), Some(guide))));
        }
        for (topic, guide) in topics {
            self.news(topic, guide).into_iter().for_each(|event| self.emit_in_turn(event));
        }
    }

    pub(super) fn guide_mode(&mut self, text: &str) {
        let guide = (!text.is_empty()).then(|| Guide::new(text.to_owned(), true));
        self.news(Topic::Mode, guide).into_iter().for_each(|event| self.emit(event));
    }

    /// A goal's turns have no message to carry its skills, and would all carry the same.
    pub(super) fn guide_goal(&mut self, objective: &[Part]) {
        let skills: Vec<_> = objective
            .iter()
            .filter_map(|it| if let Part::SkillText(text) = it { Some(&**text) } else { None })
            .collect();
        let guide = (!skills.is_empty()).then(|| Guide::new(skills.join("\n\n"), false));
        self.news(Topic::GoalSkills, guide).into_iter().for_each(|event| self.emit_in_turn(event));
    }

    fn news(&self, topic: Topic, guide: Option<Guide>) -> Option<Event> {
        let known = self.state().guides.iter().find(|(other, _)| *other == topic).map(|(_, digest)| *digest);
        (guide.as_ref().map(|guide| guide.digest) != known).then_some(Event::Guided { topic, guide })
    }
}
