//! Taking the terminal over, and giving it back.

use std::{
    io::{self, BufWriter, Stdout},
    panic,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use crossterm::{
    cursor,
    event::{self, Event, KeyEventKind, KeyboardEnhancementFlags, MouseEventKind},
    execute, queue, terminal,
};
use ratatui::{Frame, Terminal};
use ratatui_crossterm::CrosstermBackend;
use tokio::sync::mpsc;

const MAX_UNTAKEN_EVENTS: usize = 256;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it restores the terminal, and so does a panic on any thread, before its message is printed.
pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    wants_mouse: bool,
}

impl Screen {
    pub fn open(wants_mouse: bool) -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let screen =
            Self { terminal: Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?, wants_mouse };
        screen.take()?;
        Ok(screen)
    }

    fn take(&self) -> io::Result<()> {
        IS_TAKEN.store(true, Ordering::Relaxed);
        terminal::enable_raw_mode()?;
        let mut out = io::stdout();
        execute!(out, terminal::EnterAlternateScreen, terminal::Clear(terminal::ClearType::All))?;
        // Older Windows consoles lack these two. The second tells Shift-Enter from Enter.
        let _ = execute!(out, event::EnableBracketedPaste);
        let _ = execute!(out, event::PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES));
        if self.wants_mouse { execute!(out, event::EnableMouseCapture) } else { Ok(()) }
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::Relaxed) {
            return Err(io::Error::other("a background task has panicked"));
        }
        queue!(self.terminal.backend_mut(), terminal::BeginSynchronizedUpdate)?;
        self.terminal.draw(draw)?;
        execute!(self.terminal.backend_mut(), terminal::EndSynchronizedUpdate)
    }

    pub fn ring(&mut self) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), crossterm::style::Print('\x07'))
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.terminal.clear()
    }

    /// Returns to the shell, as Ctrl-Z does elsewhere.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        rookery_os::job::suspend()?;
        self.take()?;
        self.clear()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Each step is tried whatever came of the others.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        let mut out = io::stdout();
        let _ = execute!(out, event::PopKeyboardEnhancementFlags);
        let _ = execute!(out, event::DisableBracketedPaste);
        let _ = execute!(out, event::DisableMouseCapture);
        let _ = execute!(out, terminal::EndSynchronizedUpdate, terminal::LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// What the user does. It ends when the terminal has gone.
pub fn events() -> mpsc::Receiver<Event> {
    let matters = |event: &Event| match event {
        Event::Key(key) => key.kind != KeyEventKind::Release,
        Event::Mouse(mouse) => matches!(mouse.kind, MouseEventKind::ScrollUp | MouseEventKind::ScrollDown),
        _ => true,
    };
    let (sender, events) = mpsc::channel(MAX_UNTAKEN_EVENTS);
    let read = std::iter::from_fn(|| event::read().ok());
    thread::spawn(move || read.filter(matters).try_for_each(|event| sender.blocking_send(event)));
    events
}
