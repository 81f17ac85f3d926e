//! Random turns for the scripted model to play.

use std::time::Duration;

use fastrand::Rng;
use rookery_scripted::{Step, script};

use crate::effects::Effects;

/// Past what the store keeps inline, so that such a text goes to a payload file.
const LARGE_BYTES: std::ops::Range<usize> = 5_000..30_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Mixed,
    /// Syncing a patch or a payload file commits all of ext4's journal, which would hide a sync that the log lacks.
    ShortMessages,
}

/// A prompt that carries its script, and the answer with which its turn must end.
pub fn turn(load: Load, effects: &mut Effects, rng: &mut Rng) -> (String, String) {
    let tool_steps = if load == Load::Mixed { rng.usize(..4) } else { 0 };
    let mut steps: Vec<Step> = (0..tool_steps).map(|_| tools(effects, rng)).collect();
    let answer = text(load, rng);
    steps.push(streamed(&answer, rng));
    (script(&steps), answer)
}

pub fn text(load: Load, rng: &mut Rng) -> String {
    let bytes = if load == Load::Mixed && rng.u8(..100) < 8 { rng.usize(LARGE_BYTES) } else { rng.usize(10..200) };
    let word = format!("{:x} é€ ", rng.u64(..));
    word.repeat(bytes.div_ceil(word.len()))
}

fn streamed(text: &str, rng: &mut Rng) -> Step {
    Step::say(text).chunks(rng.usize(1..8)).gap(Duration::from_millis(rng.u64(..4)))
}

fn tools(effects: &mut Effects, rng: &mut Rng) -> Step {
    match rng.u8(..100) {
        0..25 => Step::patch(effects.new_patch()),
        25..35 => command(effects, rng).and(Step::patch(effects.new_patch())),
        35..45 => command(effects, rng).and(command(effects, rng)),
        45..60 => streamed(&text(Load::Mixed, rng), rng).and(command(effects, rng)),
        60..70 => command(effects, rng).thinking(text(Load::Mixed, rng)),
        _ => command(effects, rng),
    }
}

fn command(effects: &mut Effects, rng: &mut Rng) -> Step {
    let needs_approval = rng.u8(..100) < 25;
    let mark = effects.new_command(needs_approval);
    let command = match rng.u8(..100) {
        0..20 => format!("{mark}; sleep 0.03"),
        // It would still be there long after the host's death, unless the server ends it.
        20..35 => format!("setsid sleep 600 >/dev/null 2>&1 & {mark}; sleep 0.02"),
        35..45 => format!("{mark}; seq 3000"),
        _ => mark,
    };
    if needs_approval { Step::escalated(command, "to be asked") } else { Step::sh(command) }
}
