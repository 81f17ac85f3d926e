//! Optional parts of a request that a model has refused. Sent again, they would fail every later turn too.

use std::{collections::BTreeSet, sync::Arc};

use rookery_domain::ErrorKind;

use crate::Failure;

/// Past this many, all are forgotten. That costs each thread that had one a retry.
const MAX_FINGERPRINTS: usize = 16_384;

const NO_IMAGES: &[&str] = &[
    "image input is not supported",
    "support image",
    "support multimodal",
    "not a multimodal model",
    "required for image input",
    "unknown variant `image_url`",
    "image_url is only supported",
];
const BAD_IMAGE: &[&str] = &[
    ".image.source",
    "invalid image",
    "unsupported image",
    "process image",
    "process input image",
    "image dimensions",
];
const BAD_THINKING: &[&str] = &["`signature` in `thinking`", "`data` in `redacted_thinking`"];
const NO_SEARCH: &[&str] =
    &["web_search", "web search", "external_web_access", "tool type", "type of tool", "hosted tool"];
const BAD_EFFORT: &[&str] = &[
    "reasoning_effort",
    "reasoning.effort",
    "reasoning effort",
    "support thinking",
    "thinking is not supported",
    "thinking level",
    "think value",
];

/// Stands for one entry of one history.
pub type Fingerprint = u64;

/// The entries that a history can be sent without.
#[derive(Clone, Default)]
pub struct Dispensable {
    pub images: Vec<Fingerprint>,
    pub reasoning: Vec<Fingerprint>,
}

pub enum Refusal<'a> {
    AllImages,
    /// Servers do not reliably say which one, so these are all that the request had.
    Images(&'a [Fingerprint]),
    Reasoning(&'a [Fingerprint]),
    Effort(&'a str),
    WebSearch,
}

impl<'a> Refusal<'a> {
    /// Only a part that was sent can be refused, so no retry repeats the request.
    pub fn of(failure: &Failure, sent: &'a Dispensable, effort: Option<&'a str>, searches: bool) -> Option<Self> {
        let message = failure.error.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match failure.error.kind {
            _ if !sent.images.is_empty() && says(NO_IMAGES) => Some(Self::AllImages),
            ErrorKind::BadRequest if !sent.images.is_empty() && says(BAD_IMAGE) => Some(Self::Images(&sent.images)),
            ErrorKind::BadRequest if !sent.reasoning.is_empty() && says(BAD_THINKING) => {
                Some(Self::Reasoning(&sent.reasoning))
            }
            // Before efforts, since some rule out a search.
            ErrorKind::BadRequest if searches && says(NO_SEARCH) => Some(Self::WebSearch),
            ErrorKind::BadRequest if says(BAD_EFFORT) => effort.map(Self::Effort),
            _ => None,
        }
    }

    /// Makes the failure one to retry, and has it tell the user what the model will lack.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        let part = match self {
            Self::AllImages => "images",
            Self::Images(_) => "this thread's images so far",
            Self::Reasoning(_) => "this thread's reasoning so far",
            Self::Effort(_) => "this reasoning effort",
            Self::WebSearch => "web search",
        };
        failure.error.message += &format!(" (left out from now on: {part})");
        Failure { retryable: true, ..failure }
    }
}

/// What one model is no longer sent.
#[derive(Clone, Default)]
pub struct Refused {
    pub history: Omissions,
    pub efforts: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Omissions {
    pub all_images: bool,
    pub web_search: bool,
    pub entries: Arc<BTreeSet<Fingerprint>>,
}

impl Refused {
    pub fn add(&mut self, refusal: &Refusal<'_>) {
        match *refusal {
            Refusal::AllImages => self.history.all_images = true,
            Refusal::Images(fingerprints) | Refusal::Reasoning(fingerprints) => {
                let entries = Arc::make_mut(&mut self.history.entries);
                if entries.len() > MAX_FINGERPRINTS {
                    entries.clear();
                }
                entries.extend(fingerprints);
            }
            Refusal::WebSearch => self.history.web_search = true,
            Refusal::Effort(effort) => self.efforts.extend([effort.to_owned()]),
        }
    }
}
