//! A terminal's actor, which outlasts calls and turns, and the job by which a call visits it.

use std::{sync::Arc, time::Duration};

use ractor::{Actor, ActorProcessingErr, ActorRef};
use rookery_domain::{
    Channel, Command, ItemId, Killed, Outcome, TerminalId, Text, Yield, machine::Input, prompt::TERMINAL_GONE,
};
use rookery_tools::Site;
use tokio::{
    sync::{Semaphore, mpsc, oneshot, watch},
    time::{Instant, sleep_until},
};

use super::{Job, Parent};
use crate::{
    activity::Writing,
    faults::{self, Place},
};

/// One call visits at a time, and gives three of these at most.
pub enum Order {
    Visit(Visit),
    /// Ends the visit early.
    Leave,
    Kill(Killed),
}

pub struct Visit {
    item: ItemId,
    chars: Text,
    began: Instant,
    until: Instant,
    answer: oneshot::Sender<Outcome>,
}

/// Its first visit starts the command. The command dies with it, and it stops once a visit has learnt of the end.
pub struct Terminal {
    pub id: TerminalId,
    pub command: Command,
    pub site: Site,
    pub confined: bool,
    pub orders: mpsc::UnboundedReceiver<Order>,
    /// The thread's places for commands that run on between calls.
    pub seats: Arc<Semaphore>,
    /// Held for as long as a process may run.
    pub alive: (watch::Sender<()>, Option<Writing>),
}

struct TerminalActor(Parent);

impl Actor for TerminalActor {
    type Msg = Terminal;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Terminal>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, myself: ActorRef<Terminal>, it: Terminal, (): &mut ()) -> Result<(), ActorProcessingErr> {
        if let Some((visit, outcome)) = it.live(&self.0).await {
            let _ = visit.answer.send(outcome);
        }
        myself.stop(None);
        Ok(())
    }
}

impl Terminal {
    pub async fn spawn(self, parent: &Parent) -> Result<(), ActorProcessingErr> {
        let (actor, _) = Actor::spawn_linked(None, TerminalActor(parent.clone()), (), parent.actor.get_cell()).await?;
        Ok(actor.send_message(self).map_err(|_| "a new actor took no message")?)
    }

    /// Gives the last visit, and its answer.
    async fn live(self, Parent { services, loaded, .. }: &Parent) -> Option<(Visit, Outcome)> {
        let Self { id, command, site, confined, mut orders, seats, alive } = self;
        let show = |item, text: &str| {
            loaded.feed.lock().extend(item, Channel::CommandOutput, text);
            faults::pass(site.thread, Place::Tool);
        };
        let Order::Visit(first) = orders.recv().await? else { return None };
        let mut running = match services.tools.start_command(&command, &site, confined, orders.recv()).await {
            Ok(running) => running,
            Err(outcome) => return Some((first, outcome)),
        };
        // The wait for a slot is not the command's time.
        let first = Visit { until: Instant::now() + (first.until - first.began), ..first };
        let (mut visit, mut seat, mut is_wanted) = (Some(first), None, true);
        let followed = loop {
            let until = visit.as_ref().filter(|_| !running.is_killed()).map(|visit| visit.until);
            let stream = visit.as_ref().map(|&Visit { item, .. }| move |text: &str| show(item, text));
            tokio::select! {
                biased;
                order = orders.recv(), if is_wanted => match order {
                    Some(Order::Visit(next)) => {
                        show(next.item, &running.attend(&next.chars));
                        visit = Some(next);
                    }
                    Some(Order::Leave) => visit.iter_mut().for_each(|visit| visit.until = Instant::now()),
                    Some(Order::Kill(why)) => running.kill(why),
                    None => {
                        is_wanted = false;
                        running.kill(Killed::Stopped);
                    }
                },
                () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => {
                    let take_seat = || seats.try_acquire().ok().filter(|_| services.tools.move_to_background(&mut running));
                    seat = seat.or_else(take_seat);
                    match visit.take_if(|_| seat.is_some()) {
                        Some(Visit { began, answer, .. }) => {
                            let ((output, untyped), duration_ms) = (running.leave(), began.elapsed().as_millis() as u64);
                            let _ = answer.send(Outcome::Yielded(Yield { terminal: id, output: output.into(), duration_ms, untyped }));
                        }
                        None => running.kill(Killed::NoRoom),
                    }
                }
                followed = running.follow(stream) => break followed,
            }
        };
        let outcome = running.finish(followed).await;
        drop((seat, alive));
        while visit.is_none() {
            if let Order::Visit(late) = orders.recv().await? {
                if let Outcome::Exited(exit) = &outcome {
                    show(late.item, &exit.output);
                }
                visit = Some(late);
            }
        }
        Some((visit?, outcome))
    }
}

/// A call that waits for a terminal, for a while.
pub struct Visiting {
    pub item: ItemId,
    pub orders: mpsc::UnboundedSender<Order>,
    pub chars: Text,
    pub yield_ms: u64,
    pub kills: bool,
    /// Whether the turn's stop ends the terminal, and not just the wait.
    pub drives: bool,
    pub stop: oneshot::Receiver<()>,
}

impl Job for Visiting {
    async fn run(self, _: &Parent) -> Input {
        let Self { item, orders, chars, yield_ms, kills, drives, stop } = self;
        let (began, (answer, mut answered)) = (Instant::now(), oneshot::channel());
        let visit = Visit { item, chars, began, until: began + Duration::from_millis(yield_ms), answer };
        if orders.send(Order::Visit(visit)).is_err() {
            return Input::ToolDone { item, outcome: Outcome::Failed(TERMINAL_GONE.into()) };
        }
        if kills {
            let _ = orders.send(Order::Kill(Killed::Stopped));
        }
        let outcome = tokio::select! {
            biased;
            outcome = &mut answered => outcome,
            _ = stop => {
                let _ = orders.send(if drives { Order::Kill(Killed::TurnStopped) } else { Order::Leave });
                answered.await
            }
        };
        Input::ToolDone { item, outcome: outcome.unwrap_or(Outcome::Unknown) }
    }
}
