//! Names as bytes, as git and the stores spell them, and reading and writing at an offset.

#[cfg(unix)]
pub use std::os::unix::{ffi::OsStrExt, fs::FileExt};

#[cfg(windows)]
pub use windows::{FileExt, OsStrExt};

#[cfg(windows)]
mod windows {
    use std::{ffi::OsStr, fs::File, io, os::windows::fs::FileExt as _};

    pub trait OsStrExt {
        fn as_bytes(&self) -> &[u8];
        /// Bytes that are not UTF-8 give a name that no file can have, so that using it fails.
        fn from_bytes(bytes: &[u8]) -> &Self;
    }

    impl OsStrExt for OsStr {
        fn as_bytes(&self) -> &[u8] {
            self.as_encoded_bytes()
        }

        fn from_bytes(bytes: &[u8]) -> &Self {
            str::from_utf8(bytes).unwrap_or("<not Unicode>").as_ref()
        }
    }

    /// Unlike on Unix, these move the file's cursor.
    pub trait FileExt {
        fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
        fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    }

    impl FileExt for File {
        fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
            let length = buffer.len();
            in_steps(length, io::ErrorKind::UnexpectedEof, |done| {
                self.seek_read(&mut buffer[done..], offset + done as u64)
            })
        }

        fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
            in_steps(bytes.len(), io::ErrorKind::WriteZero, |done| {
                self.seek_write(&bytes[done..], offset + done as u64)
            })
        }
    }

    fn in_steps(
        length: usize,
        stuck: io::ErrorKind,
        mut step: impl FnMut(usize) -> io::Result<usize>,
    ) -> io::Result<()> {
        let mut done = 0;
        while done < length {
            match step(done)? {
                0 => return Err(stuck.into()),
                more => done += more,
            }
        }
        Ok(())
    }
}
