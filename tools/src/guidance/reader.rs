//! Reads text that goes to a model unasked. A stranger's repository or an agent may have put anything in its place.

use std::{
    cell::OnceCell,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::UTF_8;
use rookery_domain::prompt::Excerpt;
use rookery_os::folder::Folder;

use crate::files::resolved;

/// A line's end takes this many bytes in UTF-16 with CRLF, and one once it is read.
const GREATEST_SHRINKAGE: usize = 4;

pub struct Reader<'a> {
    secrets: &'a [PathBuf],
    real_secrets: OnceCell<Vec<PathBuf>>,
}

pub struct Document {
    pub real_path: PathBuf,
    /// Without a byte order mark, and with lines that end in LF.
    pub excerpt: Excerpt,
    /// Some bytes were no text, and have been replaced.
    pub is_garbled: bool,
}

impl<'a> Reader<'a> {
    pub fn new(secrets: &'a [PathBuf]) -> Self {
        Self { secrets, real_secrets: OnceCell::new() }
    }

    /// `project` is the real root of the project that the file belongs to, unless it is the user's own.
    pub fn read(&self, path: &Path, project: Option<&Path>, max_bytes: usize) -> io::Result<Document> {
        let real_path = path.canonicalize()?;
        self.admit(path, &real_path, project)?;
        let not_a_file = || io::Error::other("it is not a regular file");
        let (folder, name) =
            real_path.parent().zip(real_path.file_name()).filter(|_| real_path.is_file()).ok_or_else(not_a_file)?;
        // This follows no link, so none can be swapped in after the check.
        let (file, status) = Folder::open(folder)?.open_file(name)?;
        let mut bytes = Vec::new();
        file.take(((max_bytes + 2) * GREATEST_SHRINKAGE) as u64).read_to_end(&mut bytes)?;
        let has_more = status.size > bytes.len() as u64;
        let mut text = UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let is_cut = has_more || text.trim_end().len() > max_bytes;
        text.truncate(text.floor_char_boundary(max_bytes));
        let is_garbled = text.contains('\0')
            || (text.contains('\u{fffd}') && str::from_utf8(&bytes).is_err_and(|it| it.error_len().is_some()));
        Ok(Document { real_path, excerpt: Excerpt { text, is_cut }, is_garbled })
    }

    fn admit(&self, path: &Path, real: &Path, project: Option<&Path>) -> io::Result<()> {
        let secrets = self.real_secrets.get_or_init(|| self.secrets.iter().map(|secret| resolved(secret)).collect());
        if real.starts_with("/proc") || secrets.iter().any(|secret| real.starts_with(secret)) {
            return Err(io::Error::other("it is a link to a file that agents may not read"));
        }
        // People share these files between projects by link, but no key or token is named like one.
        let is_alike =
            real.file_name() == path.file_name() || real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        if project.is_some_and(|root| !real.starts_with(root)) && !is_alike {
            return Err(io::Error::other("it is a link out of the project, to a file that is not Markdown"));
        }
        Ok(())
    }
}
