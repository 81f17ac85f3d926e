//! The values of `-i`.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rookery_protocol::UserInput;

use crate::CommandError;

const FLAGS: [&str; 2] = ["-i", "--image"];
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const SIGNATURE_BYTES: u64 = 48;
/// What one message may hold, so that together they fit a frame.
const MAX_SENT_BYTES: u64 = 72 << 20;

/// Turns `-i a b` into `-i a -i b`. Clap would take a prompt or a subcommand that follows for an image too.
pub fn flag_each_image(words: &[OsString], cwd: &Path) -> Vec<OsString> {
    let is_flag = |word: &OsString| FLAGS.iter().any(|flag| word == flag);
    let (flags, plain) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let mut flagged = Vec::new();
    for word in flags {
        if matches!(&flagged[..], [.., flag, _] if is_flag(flag)) && names_image(word, cwd) {
            flagged.push(FLAGS[0].into());
        }
        flagged.push(word.clone());
    }
    [&flagged, plain].concat()
}

/// A mistyped name counts, so that it is reported, and not sent as the prompt.
fn names_image(word: &OsStr, cwd: &Path) -> bool {
    let (file, bytes) = (cwd.join(word), word.as_encoded_bytes());
    let has_extension = file.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)));
    !bytes.starts_with(b"-") && ((has_extension && !bytes.contains(&b' ')) || (file.is_file() && holds_image(&file)))
}

fn holds_image(file: &Path) -> bool {
    let mut head = Vec::new();
    let read = File::open(file).and_then(|file| file.take(SIGNATURE_BYTES).read_to_end(&mut head));
    read.is_ok() && infer::is_image(&head)
}

/// Commas part the names, unless they are in the name of a file.
pub fn listed_files(argument: &Path, cwd: &Path) -> Vec<PathBuf> {
    match argument.to_str() {
        Some(list) if !cwd.join(argument).exists() => list.split(',').map(PathBuf::from).collect(),
        _ => vec![argument.to_owned()],
    }
}

/// Puts the content of each local image in place of its path, for a server that cannot see this machine's files.
pub fn embed(input: &mut [UserInput]) -> Result<(), CommandError> {
    let mut room = MAX_SENT_BYTES;
    for part in input {
        let UserInput::LocalImage { path, .. } = part else { continue };
        let cannot = |cause| CommandError::Usage(format!("cannot read the image {}: {cause}", path.display()));
        *part = UserInput::Image { url: data_url(path, &mut room).map_err(cannot)?.into(), detail: None };
    }
    Ok(())
}

fn data_url(file: &Path, room: &mut u64) -> io::Result<String> {
    let found = fs::metadata(file)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let too_large = || io::Error::other(format!("the images together exceed {} MiB", MAX_SENT_BYTES >> 20));
    *room = room.checked_sub(found.len()).ok_or_else(too_large)?;
    let bytes = fs::read(file)?;
    let kind =
        infer::get(&bytes).filter(|_| infer::is_image(&bytes)).ok_or_else(|| io::Error::other("it is no image"))?;
    Ok(format!("data:{};base64,{}", kind.mime_type(), STANDARD.encode(bytes)))
}
