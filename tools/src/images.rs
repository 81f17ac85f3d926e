//! Images for a model. One that a provider would refuse must not get in, since it stays in every later request.
//! Everything here blocks.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD, read::DecoderReader};
use rookery_domain::{Outcome, Piece, Returned, Text, prompt};
use rookery_os::process::Access;

use crate::{Site, Tools};

const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Enough of an image to tell its type.
const SIGNATURE_BYTES: u64 = 48;
/// As a `data:` URL: the least that a large provider allows.
const MAX_TOOL_IMAGE_BYTES: usize = 5 << 20;
const MAX_IMAGES_PER_RESULT: usize = 16;

impl Tools {
    /// `view_image`, on any file that the thread's sandbox would let a command read.
    pub fn view_image(&self, path: &Path, site: &Site) -> Outcome {
        let read = || {
            let file = path.canonicalize()?;
            if self.reach(site)?(&file) == Access::Hidden {
                return Err(io::Error::other("the sandbox hides it"));
            }
            data_url(&file, MAX_TOOL_IMAGE_BYTES)
        };
        match read() {
            Ok(url) => Outcome::Returned(Returned { pieces: vec![Piece::Image(url.into())], ..Returned::text("") }),
            Err(cause) => Outcome::Failed(format!("Cannot show {path:?}: {cause}.")),
        }
    }
}

/// A tool's result as it may be logged: bounded, and with a note in place of each image that cannot be sent.
pub fn admitted(mut returned: Returned) -> Returned {
    let mut images = 0;
    for piece in &mut returned.pieces {
        let Piece::Image(url) = piece else { continue };
        images += 1;
        let checked = match url.len() {
            _ if images > MAX_IMAGES_PER_RESULT => Err(io::Error::other("there are too many")),
            ..=MAX_TOOL_IMAGE_BYTES => checked_data_url(url.clone()),
            _ => Err(too_large(MAX_TOOL_IMAGE_BYTES)),
        };
        *piece = checked.map_or_else(|cause| Piece::Text(prompt::left_out("An image", cause)), Piece::Image);
    }
    returned.clipped()
}

/// `limit` is for the URL, which is a third larger than the file.
pub fn data_url(file: &Path, limit: usize) -> io::Result<String> {
    let found = fs::metadata(file)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if found.len() > (limit / 4 * 3) as u64 {
        return Err(too_large(limit));
    }
    let bytes = fs::read(file)?;
    let mut url = data_url_start(&bytes)?;
    STANDARD.encode_string(bytes, &mut url);
    Ok(url)
}

/// A wrong media type is put right, since some providers refuse it.
pub fn checked_data_url(url: Text) -> io::Result<Text> {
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
    let kind = infer::get(image).map(|kind| kind.mime_type()).filter(|kind| TYPES.contains(kind));
    Ok(format!("data:{};base64,", kind.ok_or_else(|| io::Error::other("it is not PNG, JPEG, GIF or WebP"))?))
}

fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", (limit / 4 * 3) as f64 / f64::from(1 << 20)))
}
