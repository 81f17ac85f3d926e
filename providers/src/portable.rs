//! Makes what one model wrote, or was shown, acceptable to another.

use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use rookery_domain::{CallFormat, Entry, Output, Reasoning, Text, ToolCall, UserContent, WireApi};
use serde_json::json;

use crate::{
    Form,
    refusal::{Dispensable, Fingerprint},
    tools,
};

const CHAT_CALL_ID_BYTES: usize = 40;
const MISTRAL_CALL_ID_BYTES: usize = 9;
const NAME_CHARS: usize = 64;
const NO_IMAGE: &str = "[An image was left out here, since this model takes none.]";
const REFUSED_IMAGE: &str = "[An image was left out here, since the provider refused a request that had it.]";

/// The same entries always give the same results, so that a history that is encoded again has the same bytes.
#[derive(Clone, Default)]
pub struct Adapter {
    /// Hashes of the call ids so far. Some servers count from 0 in each response, and others refuse a repeat.
    used_ids: Arc<HashSet<u64>>,
    /// The old and the new id of each renamed call that awaits its result.
    renamed: Vec<(String, String)>,
    entries_seen: usize,
    pub dispensable: Arc<Dispensable>,
}

impl Adapter {
    pub fn adapt<'a>(&mut self, entry: &'a Entry, form: &Form) -> Cow<'a, Entry> {
        self.entries_seen += 1;
        Cow::Owned(match entry {
            Entry::Note(text) if !form.takes_developer_role() => Entry::User(vec![note(text)]),
            Entry::User(content) if form.omissions.all_images => without_images(content, NO_IMAGE),
            Entry::User(content) if content.iter().any(|part| matches!(part, UserContent::Image { .. })) => {
                let fingerprint = self.fingerprint(content.iter().map(text_or_url).collect::<Vec<_>>());
                if !form.omissions.entries.contains(&fingerprint) {
                    Arc::make_mut(&mut self.dispensable).images.push(fingerprint);
                    return Cow::Borrowed(entry);
                }
                without_images(content, REFUSED_IMAGE)
            }
            Entry::Output(Output::Reasoning(reasoning)) if form.unseal(&reasoning.sealed).is_some() => {
                let fingerprint = self.fingerprint(reasoning.id.as_bytes());
                if !form.omissions.entries.contains(&fingerprint) {
                    Arc::make_mut(&mut self.dispensable).reasoning.push(fingerprint);
                    return Cow::Borrowed(entry);
                }
                Entry::Output(Output::Reasoning(Reasoning { sealed: None, ..reasoning.clone() }))
            }
            Entry::Output(Output::Call(call)) => Entry::Output(Output::Call(self.call(call, form))),
            Entry::Result { call_id, format, output } => {
                let Some(at) = self.renamed.iter().position(|(old, _)| old == call_id) else {
                    return Cow::Borrowed(entry);
                };
                Entry::Result { call_id: self.renamed.remove(at).1, format: *format, output: output.clone() }
            }
            _ => return Cow::Borrowed(entry),
        })
    }

    /// Its place counts too, so that an image which was refused along with another can be attached again.
    fn fingerprint(&self, content: impl Hash) -> Fingerprint {
        hash((self.entries_seen, content))
    }

    fn call(&mut self, call: &ToolCall, form: &Form) -> ToolCall {
        let (format, input) = match call.format {
            CallFormat::Freeform if form.takes_custom_tools() => (CallFormat::Freeform, call.input.clone()),
            CallFormat::Freeform => (CallFormat::Json, json!({ "input": call.input }).to_string().into()),
            CallFormat::Json => (CallFormat::Json, valid_arguments(&call.input)),
        };
        let name = call.name.chars().take(NAME_CHARS).map(|it| if is_plain(it) { it } else { '_' }).collect();
        ToolCall { id: call.id, call_id: self.call_id(call, form), name, format, input }
    }

    fn call_id(&mut self, call: &ToolCall, form: &Form) -> String {
        let id = &call.call_id;
        let is_well_formed = match form.api {
            _ if form.is_mistral() => {
                id.len() == MISTRAL_CALL_ID_BYTES && id.chars().all(|it| it.is_ascii_alphanumeric())
            }
            WireApi::Responses => true,
            WireApi::Chat => id.len() <= CHAT_CALL_ID_BYTES,
            WireApi::Messages => id.chars().all(is_plain),
        };
        if is_well_formed && Arc::make_mut(&mut self.used_ids).insert(hash(id)) {
            return id.clone();
        }
        let number = hash(call.id.as_bytes());
        let digit = |place| char::from_digit((number / 36u64.pow(place) % 36) as u32, 36);
        let new: String = (0..MISTRAL_CALL_ID_BYTES as u32).filter_map(digit).collect();
        self.renamed.push((id.clone(), new.clone()));
        new
    }
}

fn note(text: &str) -> UserContent {
    UserContent::Text(format!("<developer_note>\n{text}\n</developer_note>").into())
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn text_or_url(part: &UserContent) -> &str {
    match part {
        UserContent::Text(text) => text,
        UserContent::Image { url, .. } => url,
    }
}

fn without_images(content: &[UserContent], placeholder: &str) -> Entry {
    let replace = |part: &UserContent| match part {
        UserContent::Image { .. } => UserContent::Text(placeholder.into()),
        UserContent::Text(_) => part.clone(),
    };
    Entry::User(content.iter().map(replace).collect())
}

/// Servers parse the arguments of past calls, so one that was cut off would fail every later request.
fn valid_arguments(written: &Text) -> Text {
    match written.trim() {
        "" => "{}".into(),
        text if tools::is_object(text) => written.clone(),
        text => json!({ "invalid_json": text }).to_string().into(),
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}
