//! From a request's input to a stored message. What no model would take is refused here, since a message stays in
//! its thread's every later request.

use std::sync::Arc;

use rookery_domain::{Context, ItemId, Part, Span, UserMessage, prompt, wire};
use rookery_protocol::{AdditionalContext, ContextEntry, ContextKind, TextElement, UserInput, rpc};
use rookery_tools::images::{checked_data_url, data_url};

use super::{blocking, short};
use crate::connection::Session;

const MAX_PARTS: usize = 1024;
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// As `data:` URLs, which are a third larger than their files.
const MAX_IMAGE_BYTES: usize = 96 << 20;
const MAX_CONTEXT_ENTRIES: usize = 64;
const MAX_CONTEXT_BYTES: usize = 1 << 20;

pub async fn message(
    session: &Session,
    input: Vec<UserInput>,
    client_id: Option<String>,
) -> Result<Arc<UserMessage>, rpc::Error> {
    if input.iter().all(|part| matches!(part, UserInput::Text { text, .. } if text.trim().is_empty())) {
        return Err(rpc::Error::invalid("`input` is empty: give some text or an image"));
    }
    if input.len() > MAX_PARTS {
        return Err(rpc::Error::invalid(format!("`input` may have {MAX_PARTS} parts at most")));
    }
    let (mut parts, mut text_bytes, mut image_bytes) = (Vec::with_capacity(input.len()), 0, 0);
    for input in input {
        let part = part(session, input).await?;
        match &part {
            Part::Text { text, .. } | Part::SkillText(text) => text_bytes += text.len(),
            Part::Image { url, .. } => image_bytes += url.len(),
            Part::Skill { name, path } | Part::Mention { name, path } => text_bytes += name.len() + path.len(),
        }
        for (what, bytes, limit) in [("text", text_bytes, MAX_TEXT_BYTES), ("images", image_bytes, MAX_IMAGE_BYTES)] {
            if bytes > limit {
                return Err(rpc::Error::invalid(format!("`input` may hold {} MiB of {what} at most", limit >> 20)));
            }
        }
        parts.push(part);
    }
    Ok(Arc::new(UserMessage { id: ItemId::generate(), client_id: client_id.filter(|id| !id.is_empty()), parts }))
}

/// A blank entry counts as not given.
pub fn context(entries: AdditionalContext) -> Result<Context, rpc::Error> {
    if entries.len() > MAX_CONTEXT_ENTRIES
        || entries.values().map(|it| it.value.len()).sum::<usize>() > MAX_CONTEXT_BYTES
    {
        return Err(rpc::Error::invalid(format!(
            "`additionalContext` may have {MAX_CONTEXT_ENTRIES} entries and {} MiB of text at most",
            MAX_CONTEXT_BYTES >> 20
        )));
    }
    let guide = |(key, ContextEntry { kind, value, name })| {
        let key = short("a key of additionalContext", Some(key))?.unwrap_or_default();
        let name = short("name", name.filter(|name| !name.trim().is_empty()))?;
        let guide = match kind {
            ContextKind::Application => prompt::app_context(&key, &value),
            ContextKind::Untrusted => prompt::untrusted_context(name.as_ref().unwrap_or(&key), &value),
        };
        Ok((key, guide))
    };
    entries.into_iter().filter(|(_, entry)| !entry.value.trim().is_empty()).map(guide).collect()
}

async fn part(session: &Session, input: UserInput) -> Result<Part, rpc::Error> {
    let span =
        |TextElement { byte_range, placeholder }| Span { start: byte_range.start, end: byte_range.end, placeholder };
    Ok(match input {
        UserInput::Text { text, text_elements } => {
            Part::Text { text, spans: text_elements.into_iter().map(span).collect() }
        }
        UserInput::Image { url, detail } => {
            let url = match url {
                _ if url.starts_with("https://") || url.starts_with("http://") => url,
                _ if url.starts_with("data:image/") => {
                    let unreadable = |cause| rpc::Error::invalid(format!("cannot read an image's data: URL: {cause}"));
                    blocking(|| checked_data_url(url)).await?.map_err(unreadable)?
                }
                _ => {
                    return Err(rpc::Error::invalid(
                        "an image's `url` must start with data:image/, https:// or http://",
                    ));
                }
            };
            Part::Image { url, path: None, detail: detail.and_then(wire::name_of) }
        }
        UserInput::LocalImage { path, detail } => {
            let file = session.resolve(&path);
            let url = blocking(move || data_url(&file, MAX_IMAGE_BYTES)).await?;
            let unreadable = |cause| format!("cannot read the image {:.1000}: {cause}", path.display().to_string());
            let url = url.map_err(|cause| rpc::Error::invalid(unreadable(cause)))?.into();
            Part::Image { url, path: Some(path), detail: detail.and_then(wire::name_of) }
        }
        UserInput::Skill { name, path } => Part::Skill { name, path },
        UserInput::Mention { name, path } => Part::Mention { name, path },
    })
}
