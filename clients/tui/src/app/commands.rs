//! What starts with a slash.

use rookery_protocol::{
    CollaborationMode, CollaborationSettings, ForkWorkspace, ModeKind, ModelListParams, ReviewStartParams,
    ReviewTarget, ShellCommandParams, ThreadArchiveParams, ThreadCompactParams, ThreadForkParams, ThreadId,
    ThreadSetNameParams, ThreadSettingsParams, TurnOverrides,
};
use serde_json::Value;

use super::{App, View, keys::KEYS, messages::fresh_key};
use crate::{
    dialog::{Choice, Dialog, Field, some_words},
    show::{Block, Document, PLAIN, STRONG},
};

/// A complaint puts the command back in the composer.
type Done = Result<(), &'static str>;

pub struct Command {
    pub usage: &'static str,
    pub meaning: &'static str,
    run: fn(&mut App, &str) -> Done,
}

const fn command(usage: &'static str, meaning: &'static str, run: fn(&mut App, &str) -> Done) -> Command {
    Command { usage, meaning, run }
}

static COMMANDS: [Command; 14] = [
    command("/compare [TASK]", "Try several approaches at once, and keep the best", App::set_up_comparison),
    command("/fork [isolated]", "Go on in a copy of this thread; an isolated one has its own files", App::fork),
    command("/threads", "Find and resume a thread", |app, _| always(app, App::show_board)),
    command("/new", "Start a new thread", |app, _| always(app, |app| app.show(None))),
    command("/diff", "What the last turn changed", App::show_diff),
    command("/model [NAME [EFFORT]]", "Choose the model", App::choose_model),
    command("/sandbox", "Choose what the agent may touch", App::choose_sandbox),
    command("/plan", "Turn plan mode on or off", App::toggle_planning),
    command("/review [WHAT]", "Review the uncommitted changes, or what you describe", App::review),
    command("/compact", "Summarise the conversation, to free context", App::compact),
    command("/rename NAME", "Name this thread", App::rename),
    command("/archive", "Archive this thread", App::archive),
    command("/help", "Keys and commands", App::show_help),
    command("/quit", "Leave", |app, _| always(app, App::quit)),
];

fn always(app: &mut App, deed: fn(&mut App)) -> Done {
    deed(app);
    Ok(())
}

impl Command {
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }
}

/// The commands that start with this text.
pub fn completions(text: &str) -> Vec<&'static Command> {
    COMMANDS.iter().filter(|command| !text.is_empty() && command.name().starts_with(text)).collect()
}

impl App {
    /// A first word such as `/etc/hosts` is no command.
    pub(super) fn submit(&mut self, text: String) {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
        let is_command = word.strip_prefix('/').is_some_and(|name| name.chars().all(|it| it.is_ascii_alphabetic()));
        let done = match (text.strip_prefix('!'), &completions(word)[..]) {
            (Some(script), _) => self.run_shell(script.trim()),
            _ if !is_command => return self.send(text),
            (_, [command]) => (command.run)(self, rest.trim()),
            (_, []) => Err("There is no such command: see /help. To send it as a message, start with a space"),
            _ => Err("Several commands start like that"),
        };
        if let Err(problem) = done {
            self.shown_mut().draft.give_back(&text);
            self.complain(problem);
        }
    }

    fn thread(&self) -> Result<ThreadId, &'static str> {
        self.current.ok_or("This thread has not begun yet")
    }

    fn run_shell(&mut self, script: &str) -> Done {
        let command = Some(script).filter(|script| !script.is_empty()).ok_or("A command follows the !")?.into();
        self.with_thread(|app, thread_id| {
            app.attempt(ShellCommandParams { thread_id, command, timeout_ms: None }, |_, _| {});
        });
        Ok(())
    }

    fn fork(&mut self, kind: &str) -> Done {
        let (workspace, news) = match kind {
            "" => (ForkWorkspace::Shared, "This is a fork. It shares its folder with the original"),
            "isolated" => (ForkWorkspace::Isolated, "This is a fork, in a folder of its own"),
            _ => return Err("Say /fork, or /fork isolated"),
        };
        let params = ThreadForkParams {
            thread_id: self.thread()?,
            overrides: <_>::default(),
            last_turn_id: None,
            before_turn_id: None,
            exclude_turns: Some(true),
            ephemeral: None,
            thread_source: None,
            idempotency_key: Some(fresh_key()),
            workspace: Some(workspace),
            defer_goal_continuation: None,
        };
        self.insist(params, move |app, answer| match answer {
            Ok(fork) => {
                app.open(fork.thread.id);
                app.inform(news);
            }
            Err(cause) => app.complain(cause),
        });
        Ok(())
    }

    fn show_diff(&mut self, _: &str) -> Done {
        let diff = self.shown().diff.clone().filter(|diff| !diff.is_empty());
        let diff = diff.ok_or("No turn has changed files since this thread was opened. !git diff shows all changes")?;
        self.view = View::Reader("Changes", Document::new(vec![Block::Diff(diff)]));
        Ok(())
    }

    fn change_settings(&mut self, overrides: TurnOverrides) {
        self.with_thread(|app, thread_id| app.attempt(ThreadSettingsParams { thread_id, overrides }, |_, _| {}));
    }

    fn choose(&mut self, title: &str, field: Field, then: impl FnOnce(&mut Self, &str) + 'static) {
        let finish = |app: &mut Self, answers: Vec<Value>| then(app, answers[0].as_str().unwrap_or_default());
        self.dialog = Some((Dialog::new(title, Vec::new(), field, Vec::new()), Box::new(finish)));
    }

    fn choose_model(&mut self, words: &str) -> Done {
        let set = |app: &mut Self, words: &str| {
            let mut words = words.split_whitespace().map(str::to_owned);
            app.change_settings(TurnOverrides { model: words.next(), effort: words.next(), ..<_>::default() });
        };
        if words.is_empty() {
            self.attempt(ModelListParams::default(), move |app, models| {
                let choices = models.data.iter().map(|it| Choice::new(&it.model, &*it.model));
                app.choose("Model", Field::new("", choices).or_words("A number, or NAME [EFFORT]", some_words), set);
            });
        } else {
            set(self, words);
        }
        Ok(())
    }

    fn choose_sandbox(&mut self, _: &str) -> Done {
        let choices = [
            Choice::new("Read only: the agent asks before each change", ":read-only"),
            Choice::new("Write in the thread's folder, with no network", ":workspace"),
            Choice::new("Everything that you can, with no sandbox", ":danger-full-access"),
        ];
        self.choose("What may the agent touch?", Field::new("", choices), |app, profile| {
            app.change_settings(TurnOverrides { permissions: Some(profile.into()), ..<_>::default() });
        });
        Ok(())
    }

    fn toggle_planning(&mut self, rest: &str) -> Done {
        if !rest.is_empty() {
            return Err("/plan takes no words: send your message after it");
        }
        self.with_thread(|app, thread_id| {
            let Some(facts) = &app.conversation(thread_id).facts else { return };
            let mode = if facts.is_planning { ModeKind::Default } else { ModeKind::Plan };
            let (model, reasoning_effort) = (Some(facts.thread.model.clone()), facts.thread.reasoning_effort.clone());
            let settings = CollaborationSettings { model, reasoning_effort, developer_instructions: None };
            let overrides =
                TurnOverrides { collaboration_mode: Some(CollaborationMode { mode, settings }), ..<_>::default() };
            app.attempt(ThreadSettingsParams { thread_id, overrides }, |_, _| {});
        });
        Ok(())
    }

    fn review(&mut self, what: &str) -> Done {
        let target = match what {
            "" => ReviewTarget::UncommittedChanges,
            _ => ReviewTarget::Custom { instructions: what.into() },
        };
        self.with_thread(|app, thread_id| {
            app.conversation(thread_id).is_driven = true;
            app.attempt(ReviewStartParams { thread_id, target, delivery: None }, |_, _| {});
        });
        Ok(())
    }

    fn compact(&mut self, _: &str) -> Done {
        self.attempt(ThreadCompactParams { thread_id: self.thread()? }, |app, _| app.shown_mut().timeline.follow());
        Ok(())
    }

    fn rename(&mut self, name: &str) -> Done {
        let name = Some(name).filter(|name| !name.is_empty()).ok_or("Say /rename NAME")?.into();
        self.with_thread(|app, thread_id| app.attempt(ThreadSetNameParams { thread_id, name }, |_, _| {}));
        Ok(())
    }

    fn archive(&mut self, _: &str) -> Done {
        let thread_id = self.thread()?;
        let archive = move |app: &mut Self| app.attempt(ThreadArchiveParams { thread_id }, |_, _| {});
        let open = self.shown();
        if open.is_busy() || open.is_parked() || !open.sub_agents.is_empty() {
            let loss = Block::Text("Whatever it and its sub-agents are doing is stopped.".into(), PLAIN);
            self.confirm("Archive this thread?", vec![loss], "Stop and archive", archive);
        } else {
            archive(self);
        }
        Ok(())
    }

    fn show_help(&mut self, _: &str) -> Done {
        let mut blocks = vec![Block::Text("Keys".into(), STRONG)];
        blocks.extend(KEYS.into_iter().chain([Block::Gap, Block::Text("Commands".into(), STRONG)]));
        blocks.extend(COMMANDS.iter().map(|command| Block::Term(command.usage, command.meaning)));
        blocks.push(Block::Term("!COMMAND", "Run it yourself, with no sandbox. The agent sees its output"));
        self.view = View::Reader("Help", Document::new(blocks));
        Ok(())
    }
}
