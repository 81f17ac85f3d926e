//! The history that a model is sent, derived from the log.
//!
//! Entries are only ever appended, so each request starts with the one before and prompt caches hit. Every prefix
//! of the log after which the model is called gives a valid request: each call has its result, and no message is empty.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use crate::{
    Action, CallFormat, Ending, Entry, Event, GET_GOAL, Injection, ItemId, KEPT_OUTPUT_BYTES, Lender, LentTool, Mode,
    Output, Part, Recent, Record, Seq, Settings, Text, ToolCall, ToolSpec, UPDATE_GOAL, UserContent, UserMessage,
    prompt,
};

/// Most threads have the same tools, and each reads its own copy from its log.
static TOOLS: Recent<Arc<[ToolSpec]>> = Recent::new();
static LOANS: Recent<Arc<[LentTool]>> = Recent::new();

/// Holds only what is not yet known to belong in the history.
#[derive(Debug, Clone, Default)]
pub struct Conversation {
    settings: Option<Arc<Settings>>,
    own_tools: Arc<[ToolSpec]>,
    loans: BTreeMap<Lender, Arc<[LentTool]>>,
    /// What the model was last told of its surroundings.
    told: Option<Text>,
    told_mode: Mode,
    /// These wait for a place where they do not part a call from its result.
    notes: Vec<Text>,
    /// The topics on which the model has had word, and the word that waits like the notes.
    topics: BTreeSet<crate::Topic>,
    guides: Vec<Entry>,
    /// What tools have returned besides text, and how the user's commands went. These wait too.
    exhibits: Vec<UserContent>,
    /// The scripts of the user's commands that are running.
    user_commands: HashMap<ItemId, Text>,
    injections: Vec<Injection>,
    objective: Option<Text>,
    goal_tools: Arc<[ToolSpec]>,
    queued_input: HashMap<Seq, Arc<UserMessage>>,
    response: Vec<Output>,
    calls: HashMap<ItemId, AwaitedResult>,
}

#[derive(Debug, Clone)]
struct AwaitedResult {
    call_id: String,
    format: CallFormat,
    output_limit: usize,
    is_about_goal: bool,
}

impl Conversation {
    /// Takes the log's next record, and gives `add` the entries that follow from it.
    pub fn push(&mut self, record: &Record, add: &mut impl FnMut(Entry)) {
        match &record.event {
            Event::Opened { summary, .. } => self.settings = Some(summary.settings.clone()),
            Event::Configured(settings) => self.settings = Some(settings.clone()),
            Event::Instructed(text) => add(Entry::Instructions(text.clone())),
            Event::Equipped(tools) => {
                self.own_tools = TOOLS.share(tools.clone());
                add(self.tools());
            }
            Event::Lent { lender, tools } => {
                self.loans.insert(*lender, LOANS.share(tools.clone()));
                add(self.tools());
            }
            Event::Briefed(text) if !text.trim().is_empty() => self.notes.push(text.clone()),
            Event::Unlinked { promoted: Some(promotion), .. } => self.notes.push(promotion.note.clone()),
            Event::Guided { topic, guide } => {
                let is_known = self.topics.remove(topic);
                self.topics.extend(guide.as_ref().map(|_| topic.clone()));
                self.guides.extend(prompt::guided(topic, guide.as_ref(), is_known));
            }
            Event::FilesRestored(_) => self.notes.push(prompt::FILES_RESTORED.into()),
            Event::Injected(injections) => self.injections.extend_from_slice(injections),
            Event::GoalStated { objective, tools } => {
                (self.objective, self.goal_tools) = (Some(objective.clone()), tools.clone());
                self.notes.retain(|note| &**note != prompt::GOAL_CLEARED);
                add(self.tools());
            }
            Event::GoalCleared => {
                (self.objective, self.goal_tools) = <_>::default();
                self.notes.push(prompt::GOAL_CLEARED.into());
                add(self.tools());
            }
            Event::GoalPursued { tokens_left } => {
                self.make_way_for_user(add);
                let task = self.objective.as_ref().map(|objective| prompt::pursue(objective, *tokens_left));
                task.into_iter().for_each(|task| add(Entry::User(vec![UserContent::Text(task)])));
            }
            Event::UserSaid(message) => self.add_user_message(message, add),
            Event::InputQueued(message) => drop(self.queued_input.insert(record.seq, message.clone())),
            Event::InputDelivered { queued } => {
                if let Some(message) = self.queued_input.remove(queued) {
                    self.add_user_message(&message, add);
                }
            }
            Event::AgentSaid { message, .. } if !message.text.trim().is_empty() => {
                self.response.push(Output::Message(message.as_written()));
            }
            Event::AgentThought { reasoning, .. } => self.response.push(Output::Reasoning(reasoning.clone())),
            Event::Searched(search) => self.response.push(Output::Search(search.clone())),
            Event::ToolCalled(call) => self.response.push(Output::Call(ToolCall::clone(call))),
            Event::ModelFinished(_) => self.add_response(add),
            Event::ModelFailed { will_retry: true, .. } => self.response.clear(),
            Event::CompactionStarted { .. } => {
                self.response.clear();
                self.make_way_for_user(add);
            }
            Event::TurnContinued { .. } => {
                self.response.clear();
                self.add_notes(add);
            }
            Event::ToolPlanned { item, action } => match (self.calls.get_mut(item), &**action) {
                (Some(awaited), Action::Command(command)) => awaited.output_limit = command.output_limit,
                (Some(awaited), Action::Typing(typing)) => awaited.output_limit = typing.output_limit,
                (None, Action::Command(command)) if command.by_user => {
                    self.user_commands.insert(*item, command.script.clone());
                }
                _ => {}
            },
            Event::TerminalsClosed { terminals, why } => self.notes.push(prompt::terminals_closed(terminals, *why)),
            Event::ToolFinished { item, outcome, .. } => {
                let script = self.user_commands.remove(item);
                self.exhibits.extend(script.map(|script| UserContent::Text(prompt::user_ran(&script, outcome))));
                if let Some(AwaitedResult { call_id, format, output_limit, is_about_goal }) = self.calls.remove(item) {
                    let images = outcome.images();
                    self.exhibits.extend(images.first().map(|_| UserContent::Text(prompt::images_of(&call_id))));
                    self.exhibits
                        .extend(images.into_iter().map(|url| UserContent::Image { url: url.clone(), detail: None }));
                    let mut output = prompt::result(outcome, output_limit);
                    if let Some(objective) = self.objective.as_ref().filter(|_| is_about_goal) {
                        output = prompt::with_objective(&output, objective);
                    }
                    add(Entry::Result { call_id, format, output });
                    self.add_notes(add);
                }
            }
            Event::TurnEnded { ending, .. } => {
                self.add_cut_off_text(add);
                if *ending == Ending::Interrupted {
                    self.notes.push(prompt::INTERRUPTED.into());
                }
            }
            _ => {}
        }
    }

    /// Takes a record that a compaction keeps.
    pub fn push_kept(&mut self, record: &Record, clip: usize, add: &mut impl FnMut(Entry)) {
        let clipped = |content| match content {
            UserContent::Text(text) => UserContent::Text(prompt::head_and_tail(&text, clip).into()),
            image => image,
        };
        let Some(message) = record.event.user_message() else { return self.push(record, add) };
        // Guides are kept whole.
        self.add_notes(add);
        self.add_user_message(message, &mut |entry| match entry {
            Entry::User(content) => add(Entry::User(content.into_iter().map(clipped).collect())),
            note => add(note),
        });
    }

    pub fn push_summary(&mut self, summary: &str, add: &mut impl FnMut(Entry)) {
        self.add_notes(add);
        add(Entry::User(vec![UserContent::Text(format!("{}\n\n{summary}", prompt::SUMMARY_FOLLOWS).into())]));
    }

    fn tools(&self) -> Entry {
        if self.loans.is_empty() && self.goal_tools.is_empty() {
            return Entry::Tools(self.own_tools.clone());
        }
        let lent = self.loans.values().flat_map(|tools| tools.iter().map(|tool| &tool.spec));
        Entry::Tools(TOOLS.share(self.own_tools.iter().chain(lent).chain(&*self.goal_tools).cloned().collect()))
    }

    fn add_user_message(&mut self, message: &UserMessage, add: &mut impl FnMut(Entry)) {
        self.make_way_for_user(add);
        let content: Vec<UserContent> = message.parts.iter().filter_map(user_content).collect();
        if !content.is_empty() {
            add(Entry::User(content));
        }
    }

    fn make_way_for_user(&mut self, add: &mut impl FnMut(Entry)) {
        self.add_cut_off_text(add);
        self.add_notes(add);
        self.add_injections(add);
    }

    fn add_injections(&mut self, add: &mut impl FnMut(Entry)) {
        for injection in mem::take(&mut self.injections) {
            match injection {
                Injection::Note(text) => add(Entry::Note(text)),
                Injection::User(parts) => add(Entry::User(parts.iter().filter_map(user_content).collect())),
                Injection::Agent(message) => add(Entry::Output(Output::Message(message))),
                Injection::Exchange { call, result } => {
                    let (call_id, format) = (call.call_id.clone(), call.format);
                    let output = prompt::result(&crate::Outcome::Returned(crate::Returned::text(result)), 0);
                    add(Entry::Output(Output::Call(call)));
                    add(Entry::Result { call_id, format, output });
                }
            }
        }
    }

    fn add_response(&mut self, add: &mut impl FnMut(Entry)) {
        // Providers refuse reasoning that leads to nothing.
        while self.response.pop_if(|output| matches!(output, Output::Reasoning(_))).is_some() {}
        for output in mem::take(&mut self.response) {
            if let Output::Call(ToolCall { id, call_id, format, name, .. }) = &output {
                let is_about_goal = [GET_GOAL, UPDATE_GOAL].contains(&&**name);
                let awaited = AwaitedResult {
                    call_id: call_id.clone(),
                    format: *format,
                    output_limit: KEPT_OUTPUT_BYTES,
                    is_about_goal,
                };
                self.calls.insert(*id, awaited);
            }
            add(Entry::Output(output));
        }
    }

    /// Of a response that will not be asked for again, the model keeps what the user read.
    fn add_cut_off_text(&mut self, add: &mut impl FnMut(Entry)) {
        self.response.retain(|output| matches!(output, Output::Message(_)));
        self.add_response(add);
    }

    fn add_notes(&mut self, add: &mut impl FnMut(Entry)) {
        if !self.calls.is_empty() {
            return;
        }
        if !self.exhibits.is_empty() {
            add(Entry::User(mem::take(&mut self.exhibits)));
        }
        let settings = self.settings.take();
        let surroundings = settings.as_deref().map(|settings| Text::from(prompt::surroundings(settings)));
        if let Some(surroundings) = surroundings.filter(|now| Some(now) != self.told.as_ref()) {
            add(Entry::Note(self.told.insert(surroundings).clone()));
        }
        if let Some(settings) = settings {
            prompt::mode_change(&self.told_mode, &settings.mode).into_iter().for_each(|it| add(Entry::Note(it.into())));
            self.told_mode = settings.mode.clone();
        }
        self.notes.drain(..).map(Entry::Note).chain(self.guides.drain(..)).for_each(&mut *add);
        // A request may end here, so words put into the model's mouth wait for the user's next message.
        if !self.injections.iter().any(Injection::is_output) {
            self.add_injections(add);
        }
    }
}

fn user_content(part: &Part) -> Option<UserContent> {
    match part {
        Part::Text { text, .. } => (!text.trim().is_empty()).then(|| UserContent::Text(text.clone())),
        Part::Image { url, detail, .. } => Some(UserContent::Image { url: url.clone(), detail: detail.clone() }),
        Part::Skill { name, path } => Some(UserContent::Text(format!("Use the skill {name}, at {path}").into())),
        Part::SkillText(text) => Some(UserContent::Text(text.clone())),
        Part::Mention { name, path } => Some(UserContent::Text(format!("{name} refers to {path}").into())),
    }
}
