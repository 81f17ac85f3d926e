//! What hits the host, and when.

use std::{fmt, iter, time::Duration};

use fastrand::Rng;

/// One blow in this many hits a store that is being created.
const BLOWS_PER_NEW_HOME: usize = 25;
pub const LONGEST_WORK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Blow {
    pub cuts_power: bool,
    pub moment: Moment,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Creation,
    StartUp,
    /// Clients are catching up and retrying, and turns are being continued.
    Recovery,
    Work,
    /// Every turn has been given time to end, so that the next restart cannot hide one that hangs.
    Rest,
}

/// How long each phase last took, so that blows fall inside it on any machine.
#[derive(Default)]
pub struct Timings {
    pub creation: Duration,
    pub start_up: Duration,
    pub recovery: Duration,
}

/// The blows for each home. The first home takes most of them, and the others are hit while they are made.
pub fn plan(kills: usize, power_cuts: usize, rng: &mut Rng) -> Vec<Vec<Blow>> {
    let mut kinds: Vec<bool> = iter::repeat_n(false, kills).chain(iter::repeat_n(true, power_cuts)).collect();
    rng.shuffle(&mut kinds);
    let for_new_homes = kinds.split_off(kinds.len() - 2 * (kinds.len() / BLOWS_PER_NEW_HOME));
    let at_any_moment = |cuts_power| {
        let moment = match rng.u8(..100) {
            0..15 => Moment::StartUp,
            15..35 => Moment::Recovery,
            35..97 => Moment::Work,
            _ => Moment::Rest,
        };
        Blow { cuts_power, moment }
    };
    let new_home = |kinds: &[bool]| {
        let moments = [Moment::Creation, Moment::Work];
        iter::zip(kinds, moments).map(|(&cuts_power, moment)| Blow { cuts_power, moment }).collect()
    };
    iter::once(kinds.into_iter().map(at_any_moment).collect()).chain(for_new_homes.chunks(2).map(new_home)).collect()
}

impl Blow {
    pub fn kind(self) -> &'static str {
        if self.cuts_power { "power cut" } else { "kill" }
    }
}

impl fmt::Display for Blow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = match self.moment {
            Moment::Creation => "during a home's first start-up",
            Moment::StartUp => "during start-up",
            Moment::Recovery => "during recovery",
            Moment::Work => "during work",
            Moment::Rest => "at rest",
        };
        write!(formatter, "{} {moment}", self.kind())
    }
}
