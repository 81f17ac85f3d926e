//! From a request's input to a stored message. What no model would take is refused here, since a message stays in
//! its thread's every later request.

use std::{
    fs,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD, read::DecoderReader};
use rookery_domain::{ItemId, Part, Span, UserMessage, wire};
use rookery_protocol::{Text, TextElement, UserInput, rpc};

use crate::connection::Session;

const MAX_PARTS: usize = 1024;
const MAX_TEXT_BYTES: usize = 16 << 20;
/// As `data:` URLs, which are a third larger than their files.
const MAX_IMAGE_BYTES: usize = 96 << 20;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Enough of an image to tell its type.
const SIGNATURE_BYTES: u64 = 48;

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
            let url = match url {
                _ if url.starts_with("https://") || url.starts_with("http://") => url,
                _ if url.starts_with("data:image/") => {
                    let checked = tokio::task::spawn_blocking(|| checked_data_url(url)).await;
                    let unreadable = |cause| rpc::Error::invalid(format!("cannot read an image's data: URL: {cause}"));
                    checked.map_err(rpc::Error::internal)?.map_err(unreadable)?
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
    let mut url = data_url_start(&bytes)?;
    STANDARD.encode_string(bytes, &mut url);
    Ok(url)
}

/// A wrong media type is put right, since some providers refuse it.
fn checked_data_url(url: Text) -> io::Result<Text> {
    let (_, encoded) = url.split_once(";base64,").ok_or_else(|| io::Error::other("it is not in base64"))?;
    let (mut bytes, mut head) = (DecoderReader::new(encoded.as_bytes(), &STANDARD), Vec::new());
    let decoded = bytes.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut head);
    decoded
        .and_then(|_| io::copy(&mut bytes, &mut io::sink()))
        .map_err(|_| io::Error::other("its base64 is broken"))?;
    let start = data_url_start(&head)?;
    Ok(if url.starts_with(&start) { url } else { (start + encoded).into() })
}

fn data_url_start(image: &[u8]) -> io::Result<String> {
    let kind = infer::get(image).map(|kind| kind.mime_type()).filter(|kind| IMAGE_TYPES.contains(kind));
    Ok(format!("data:{};base64,", kind.ok_or_else(|| io::Error::other("it is not PNG, JPEG, GIF or WebP"))?))
}
