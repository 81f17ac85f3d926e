//! A thread's terminals, and the user's own commands. The log says which terminals there may be: any other is killed.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use rookery_config::Config;
use rookery_domain::{
    Closure, Command, ItemId, Killed, MAX_TERMINALS, Session, TerminalId, Text, TurnId, Typing, machine::Input,
};
use rookery_persistence::timeline;
use rookery_protocol::{
    BackgroundTerminal, Empty, Notification, TerminalInteractionNotification, TerminalTerminateResponse,
    TerminalsListResponse, rpc,
};
use rookery_tools::Site;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use super::{Fault, Thread, requests::Served};
use crate::{
    Caller,
    activity::Writing,
    check_folder,
    work::{Order, Terminal, Visiting},
};

/// A process that became another user's cannot be killed, and must not hold up its thread.
const DEATH_PATIENCE: Duration = Duration::from_secs(2);
/// How many terminals that have exited keep their output for the model.
const MAX_UNREAD: usize = 16;

pub enum TerminalRequest {
    List { from: TerminalId, limit: Option<u32> },
    Terminate(Option<TerminalId>),
    Clean,
    RunForUser { script: Text, timeout_ms: u64, config: Arc<Config> },
}

/// Dropping it kills the terminal.
pub struct Handle {
    id: TerminalId,
    script: Text,
    orders: mpsc::UnboundedSender<Order>,
    seats: Arc<Semaphore>,
    alive: watch::Receiver<()>,
}

impl Handle {
    fn is_running(&self) -> bool {
        self.alive.has_changed().is_ok()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Kill(Killed::Stopped));
    }
}

impl Thread {
    /// Gives the call's visit, which starts the command.
    pub(super) async fn open_terminal(
        &mut self,
        (item, stop): (ItemId, oneshot::Receiver<()>),
        (command, Session { id, yield_ms, .. }): (Command, Session),
        (site, confined): (Site, bool),
        writing: Option<Writing>,
    ) -> Result<Visiting, Fault> {
        let unread = self.terminals.iter().rev().filter(|it| !it.is_running() && !it.orders.is_closed());
        let forgotten: Vec<_> = unread.skip(MAX_UNREAD).map(|it| it.id).collect();
        if !forgotten.is_empty() {
            self.note(Input::CloseTerminals { terminals: forgotten, why: Closure::Unread });
        }
        let seats = self.terminals.first().map_or_else(|| Semaphore::new(MAX_TERMINALS).into(), |it| it.seats.clone());
        let ((orders, inbox), (living, alive)) = (mpsc::unbounded_channel(), watch::channel(()));
        let handle = Handle { id, script: command.script.clone(), orders: orders.clone(), seats: seats.clone(), alive };
        Terminal { id, command, site, confined, orders: inbox, seats, alive: (living, writing) }
            .spawn(&self.me)
            .await?;
        self.terminals.push(handle);
        Ok(Visiting { item, orders, chars: Text::default(), yield_ms, kills: false, drives: true, stop })
    }

    pub(super) fn visit(&self, turn_id: TurnId, item: ItemId, typing: Typing, stop: oneshot::Receiver<()>) -> Visiting {
        let Typing { terminal, chars, kills, yield_ms, .. } = typing;
        let handle = self.terminals.iter().find(|handle| handle.id == terminal.id);
        // The user may have stopped it while the call waited for approval. Then nobody takes the order.
        let orders = handle.map_or_else(|| mpsc::unbounded_channel().0, |handle| handle.orders.clone());
        self.me.loaded.feed.lock().notify(&Notification::TerminalInteraction(TerminalInteractionNotification {
            thread_id: self.me.loaded.id(),
            turn_id,
            item_id: item,
            process_id: terminal.id.to_string(),
            stdin: chars.clone(),
        }));
        let drives = self.state.terminal(terminal.id).is_some_and(|terminal| terminal.driven_by == turn_id);
        Visiting { item, orders, chars, yield_ms, kills, drives, stop }
    }

    /// Returns when the processes of those that the log has closed are gone.
    pub(super) async fn drop_closed_terminals(&mut self) {
        let state = &self.state;
        bury(self.terminals.extract_if(.., |handle| state.terminal(handle.id).is_none()).collect()).await;
    }

    pub(super) async fn kill_terminals(&mut self) {
        bury(std::mem::take(&mut self.terminals)).await;
    }

    pub(super) fn closing_all_terminals(&self, why: Closure) -> Option<Input> {
        let terminals: Vec<_> = self.state.terminals.iter().map(|terminal| terminal.id).collect();
        (!terminals.is_empty()).then_some(Input::CloseTerminals { terminals, why })
    }

    /// What a sub-agent or a variant hands back must not go on changing.
    pub(super) fn closing_of_a_wards_terminals(&self) -> Option<Input> {
        self.closing_all_terminals(Closure::TaskDone).filter(|_| self.me.loaded.feed.lock().has_guardian())
    }

    pub(super) async fn close_all_terminals(&mut self, why: Closure) -> Result<(), rpc::Error> {
        match self.closing_all_terminals(why) {
            Some(closing) => self.close_terminals(closing).await,
            None => Ok(()),
        }
    }

    async fn close_terminals(&mut self, closing: Input) -> Result<(), rpc::Error> {
        let committed = self.accept(closing).await?;
        self.carry_out(committed, None).await.map_err(rpc::Error::internal)
    }

    pub(super) async fn serve_terminals(&mut self, asked: TerminalRequest, caller: &Caller) -> Served {
        match asked {
            TerminalRequest::List { from, limit } => caller.reply.send(&self.list_terminals(from, limit)),
            TerminalRequest::Terminate(id) => {
                let id = id.filter(|id| self.terminals.iter().any(|handle| handle.id == *id && handle.is_running()));
                if let Some(id) = id {
                    self.close_terminals(Input::CloseTerminals { terminals: vec![id], why: Closure::ByUser }).await?;
                }
                caller.reply.send(&TerminalTerminateResponse { terminated: id.is_some() });
            }
            TerminalRequest::Clean => {
                self.close_all_terminals(Closure::ByUser).await?;
                caller.reply.send(&Empty {});
            }
            TerminalRequest::RunForUser { script, timeout_ms, config } => {
                return self.run_for_user(script, timeout_ms, &config, caller).await;
            }
        }
        Ok(None)
    }

    fn list_terminals(&self, from: TerminalId, limit: Option<u32>) -> TerminalsListResponse {
        let mut running: Vec<_> = self.terminals.iter().filter(|it| it.id >= from && it.is_running()).collect();
        running.sort_by_key(|handle| handle.id);
        let entry = |handle: &Handle| {
            let terminal = self.state.terminal(handle.id)?;
            let entry = BackgroundTerminal {
                item_id: terminal.item,
                process_id: handle.id.to_string(),
                command: handle.script.clone(),
                cwd: terminal.cwd.clone(),
                os_pid: None,
                cpu_percent: None,
                rss_kb: None,
            };
            Some((handle.id, entry))
        };
        let page = timeline::page(running.into_iter().filter_map(entry).collect(), timeline::page_size(limit));
        TerminalsListResponse { data: page.data, next_cursor: page.next_cursor }
    }

    async fn run_for_user(&mut self, script: Text, timeout_ms: u64, config: &Arc<Config>, caller: &Caller) -> Served {
        let cwd = self.state.settings.cwd.clone();
        check_folder(&cwd)?;
        if !self.state.is_busy() {
            let runner = self.take_charge(&caller.peer, config, &self.state.settings)?;
            self.open_purse(&runner.config).await?;
        }
        let shell = self.site().map_err(rpc::Error::internal)?.environment.shell.clone();
        let command = Box::new(Command::plain(script, cwd, shell, timeout_ms));
        let (turn, item) = (TurnId::generate(), ItemId::generate());
        let committed = self.accept(Input::RunForUser { turn, item, command }).await?;
        caller.reply.send(&Empty {});
        self.me.loaded.feed.lock().subscribe(&caller.peer);
        Ok(Some(committed))
    }
}

async fn bury(handles: Vec<Handle>) {
    let mut dying: Vec<_> = handles.into_iter().filter(Handle::is_running).map(|it| it.alive.clone()).collect();
    if !dying.is_empty() {
        let _ = tokio::time::timeout(DEATH_PATIENCE, join_all(dying.iter_mut().map(watch::Receiver::changed))).await;
    }
}
