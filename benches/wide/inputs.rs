//! Seeded text, code and files.

use crate::{Outcome, site::Site};

const FILES_PER_FOLDER: usize = 20;
/// What JSON must escape, and characters of every length.
const ODDITIES: [&str; 8] = ["\"", "\\", "\t", "é", "—", "日本", "🐦", ".\n"];

pub struct Inputs(fastrand::Rng);

impl Inputs {
    pub fn new() -> Self {
        Self(fastrand::Rng::with_seed(9))
    }

    pub fn word(&mut self) -> String {
        (0..self.0.usize(3..9)).map(|_| self.0.lowercase()).collect()
    }

    /// About this many bytes, with no blank line and no space at either end.
    pub fn prose(&mut self, bytes: usize) -> String {
        let mut text = self.word();
        while text.len() < bytes {
            text += if self.0.u8(..6) == 0 { ODDITIES[self.0.usize(..ODDITIES.len())] } else { " " };
            text += &self.word();
        }
        text
    }

    /// Lines without their ends. Every third is one that real code repeats.
    pub fn code(&mut self, lines: usize) -> Vec<String> {
        let line = |number: usize| match number % 6 {
            0 => format!("fn {}_{number}({}: u32) {{", self.word(), self.word()),
            4 => "}".to_owned(),
            5 => String::new(),
            _ => format!("    let {} = {}({number});", self.word(), self.word()),
        };
        (0..lines).map(line).collect()
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.fill(&mut bytes);
        bytes
    }

    /// Only its signature is a real image's.
    pub fn png(&mut self, bytes: usize) -> Vec<u8> {
        [b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR".to_vec(), self.bytes(bytes)].concat()
    }

    /// Writes source files of about 1 KB under `src`, and gives their paths.
    pub fn tree(&mut self, site: &Site, files: usize) -> Outcome<Vec<String>> {
        let write = |number: usize| {
            let folder = number / FILES_PER_FOLDER;
            let path = format!("src/part{}/module{folder}/{}_{number}.rs", folder / FILES_PER_FOLDER, self.word());
            site.write(&path, joined(&self.code(48))).map(|()| path)
        };
        (0..files).map(write).collect()
    }
}

pub fn joined(lines: &[String]) -> String {
    lines.join("\n") + "\n"
}
