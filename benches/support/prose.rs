//! Filler for prompts and replies.

const VOCABULARY: u64 = 4000;

/// Made-up words that compress about as well as English does. Each seed gives another text.
pub fn prose(bytes: usize, seed: u64) -> String {
    let (mut text, mut pick) = (String::with_capacity(bytes + 10), fastrand::Rng::with_seed(seed));
    while text.len() < bytes {
        let mut word = fastrand::Rng::with_seed(pick.u64(..VOCABULARY));
        text.extend((0..word.usize(2..10)).map(|_| word.lowercase()).chain([' ']));
    }
    text.truncate(bytes);
    text
}
