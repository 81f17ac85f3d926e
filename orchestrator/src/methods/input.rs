//! From a request's input to a stored message. What no model would take is refused here, since a message stays in
//! its thread's every later request.

use std::{fs, io, path::Path, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use rookery_domain::{ItemId, Part, Span, UserMessage, wire};
use rookery_protocol::{TextElement, UserInput, rpc};

use crate::connection::Session;

const MAX_PARTS: usize = 1024;
const MAX_TEXT_BYTES: usize = 16 << 20;
/// As `data:` URLs, which are a third larger than their files.
const MAX_IMAGE_BYTES: usize = 96 << 20;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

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
            Part::Text { text, .. } => text_bytes += text.len(),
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

async fn part(session: &Session, input: UserInput) -> Result<Part, rpc::Error> {
    let span =
        |TextElement { byte_range, placeholder }| Span { start: byte_range.start, end: byte_range.end, placeholder };
    Ok(match input {
        UserInput::Text { text, text_elements } => {
            Part::Text { text, spans: text_elements.into_iter().map(span).collect() }
        }
        UserInput::Image { url, detail } => {
            if !["data:image/", "https://", "http://"].iter().any(|scheme| url.starts_with(scheme)) {
                return Err(rpc::Error::invalid("an image's `url` must start with data:image/, https:// or http://"));
            }
            Part::Image { url, path: None, detail: detail.and_then(wire::name_of) }
        }
        UserInput::LocalImage { path, detail } => {
            let file = session.resolve(&path);
            let url = tokio::task::spawn_blocking(move || data_url(&file)).await.map_err(rpc::Error::internal)?;
            let unreadable = |cause| format!("cannot read the image {:.1000}: {cause}", path.display().to_string());
            let url = url.map_err(|cause| rpc::Error::invalid(unreadable(cause)))?.into();
            Part::Image { url, path: Some(path), detail: detail.and_then(wire::name_of) }
        }
        UserInput::Skill { name, path } => Part::Skill { name, path },
        UserInput::Mention { name, path } => Part::Mention { name, path },
    })
}

fn data_url(file: &Path) -> io::Result<String> {
    let found = fs::metadata(file)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if found.len() > (MAX_IMAGE_BYTES / 4 * 3) as u64 {
        return Err(io::Error::other(format!("it is larger than {} MiB", (MAX_IMAGE_BYTES / 4 * 3) >> 20)));
    }
    let bytes = fs::read(file)?;
    let kind = infer::get(&bytes).map(|kind| kind.mime_type()).filter(|kind| IMAGE_TYPES.contains(kind));
    let mut url = format!("data:{};base64,", kind.ok_or_else(|| io::Error::other("it is not PNG, JPEG, GIF or WebP"))?);
    STANDARD.encode_string(bytes, &mut url);
    Ok(url)
}
