//! Which terminals a thread has, and the commands that its user runs in it.

use std::sync::Arc;

use super::{Draft, Effect, Refusal};
use crate::{
    Action, Budget, Closure, Command, Event, ItemId, Outcome, Phase, Reach, Settings, Terminal, TerminalId, Text,
    TurnId, policy, prompt,
};

const MAX_USER_COMMANDS: usize = 8;

impl Draft<'_> {
    /// A call that is planned again keeps the id that clients have seen.
    pub(super) fn terminal_id_for(&self, item: ItemId) -> TerminalId {
        let earlier = self.state().call(item).and_then(|open| open.plan.as_ref()?.1.session());
        earlier.map_or(self.state().last_terminal.saturating_add(1), |session| session.id)
    }

    pub(super) fn open_terminal(&mut self, item: ItemId, action: &Action, confined: bool) {
        let (Action::Command(command), Some(session), Some(turn)) = (action, action.session(), &self.state().turn)
        else {
            return;
        };
        self.emit_in_turn(Event::TerminalOpened(Box::new(Terminal {
            id: session.id,
            item,
            title: prompt::title_of(&command.script),
            cwd: command.cwd.clone(),
            tty: session.tty,
            reach: confined.then(|| Reach::of(&policy::bounds_of(action, self.state()))),
            driven_by: turn.id,
        })));
    }

    pub(super) fn close_terminals(&mut self, why: Closure, is_over: impl Fn(&Terminal) -> bool) {
        let terminals: Vec<_> = self.state().terminals.iter().filter(|it| is_over(it)).map(|it| it.id).collect();
        if !terminals.is_empty() {
            self.emit_in_turn(Event::TerminalsClosed { terminals, why });
        }
    }

    /// Runs beside the model's work, in the turn that there is or else in one of its own. It is not judged.
    pub(super) fn run_for_user(&mut self, turn: TurnId, item: ItemId, command: Command) -> Result<(), Refusal> {
        self.prepare_turn(Settings::clone(&self.state().settings))?;
        match &self.state().turn {
            None => self.start_turn(turn, None, Budget::default()),
            Some(turn) if turn.phase != Phase::Running => return Err(Refusal::Parked),
            Some(turn) if turn.user_commands.len() >= MAX_USER_COMMANDS => {
                return Err(Refusal::TooManyCommands(MAX_USER_COMMANDS));
            }
            Some(_) => {}
        }
        let action = Arc::new(Action::Command(Command { by_user: true, ..command }));
        self.emit_in_turn(Event::ToolPlanned { item, action: action.clone() });
        self.effect(Effect::RunTool { item, input: Text::default(), action, confined: false });
        Ok(())
    }

    pub(super) fn user_command_done(&mut self, item: ItemId, outcome: Outcome) {
        self.finish_user_commands(&outcome, |other| other == item);
        // Otherwise the model's work is under way, and takes the next step itself.
        if self.state().turn.as_ref().is_some_and(|turn| {
            turn.phase != Phase::Running || (turn.calls.is_empty() && !turn.owes_answer && turn.compacting.is_none())
        }) {
            self.advance();
        }
    }

    /// For a turn that cannot wait for them.
    pub(super) fn abandon_user_commands(&mut self) {
        if self.state().turn.as_ref().is_some_and(|turn| !turn.user_commands.is_empty()) {
            self.effect(Effect::StopWork);
            self.finish_user_commands(&Outcome::Unknown, |_| true);
        }
    }

    fn finish_user_commands(&mut self, outcome: &Outcome, is_over: impl Fn(ItemId) -> bool) {
        let running: Vec<_> = self.state().turn.iter().flat_map(|turn| turn.user_commands.clone()).collect();
        for (item, planned) in running.into_iter().filter(|(item, _)| is_over(*item)) {
            self.emit_in_turn(Event::ToolFinished { item, planned: Some(planned), outcome: outcome.clone() });
        }
    }
}
