//! From content to rows of styled text. All text reaches the screen through [`Rows`] or [`clip`], which make it printable.

mod diff;
mod document;
mod entries;
mod markdown;
mod rows;

pub use document::{Block, Document};
pub use entries::{Context, entry, plan};
use ratatui::style::{Color, Modifier, Style};
pub use rows::{Rows, clip, span, spread};

// Only the terminal's own colours are used, so that light and dark themes both work.
pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().add_modifier(Modifier::DIM);
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const CHOSEN: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const WARNING: Style = Style::new().fg(Color::Yellow);
/// Kept for what waits for a person.
pub const URGENT: Style = WARNING.add_modifier(Modifier::BOLD);
