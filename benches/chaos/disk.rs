//! Where homes and workspaces lie: a plain folder, or an ext4 image whose power can be cut.
//!
//! The image file holds only what the file system has sent to its device. A copy of it therefore lacks all that was
//! still in the page cache. It does not model a drive's own cache, nor a torn sector.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::failure::{Failure, Outcome};

const IMAGE_BYTES: u64 = 1 << 30;
/// Nothing is written in the background, and nothing is flushed out of kindness to programs that forget to sync.
const FORMAT_OPTIONS: &str = "lazy_itable_init=0,lazy_journal_init=0";
const MOUNT_OPTIONS: &str = "loop,noatime,commit=600,noauto_da_alloc";
const SYNCED: &str = "synced\n";
/// Another program's writing can make the kernel flush this disk too, and a cut just after that proves little.
const MAX_SOFT_CUTS: usize = 5;

pub struct Disk {
    pub root: PathBuf,
    /// The cuts that unsynced data survived.
    pub soft_cuts: usize,
    image: PathBuf,
    is_mounted: bool,
}

impl Disk {
    pub fn plain(folder: &Path) -> Outcome<Self> {
        let disk = Self { root: folder.join("disk"), soft_cuts: 0, image: folder.join("disk.img"), is_mounted: false };
        fs::create_dir(&disk.root)?;
        Ok(disk)
    }

    pub fn on_image(folder: &Path) -> Outcome<Self> {
        let unable = |cause: &dyn std::fmt::Display| {
            Failure::Harness(format!("power cuts need root, ext4 and loop devices, or pass --power-cuts 0: {cause}"))
        };
        if !rustix::process::geteuid().is_root() {
            return Err(unable(&"this user is not root"));
        }
        let mut disk = Self::plain(folder)?;
        File::create(&disk.image)?.set_len(IMAGE_BYTES)?;
        run(Command::new("mkfs.ext4").args(["-q", "-J", "size=16", "-E", FORMAT_OPTIONS]).arg(&disk.image))
            .and_then(|()| disk.mount())
            .map_err(|cause| unable(&cause))?;
        Ok(disk)
    }

    /// Leaves a file with a synced and an unsynced line, by which [`cut_power`](Self::cut_power) checks itself.
    pub fn plant_canary(&self) -> Outcome {
        let mut canary = File::create(self.canary())?;
        canary.write_all(SYNCED.as_bytes())?;
        canary.sync_all()?;
        File::open(&self.root)?.sync_all()?;
        // Beyond the first block, whose new length ext4 might journal with someone else's sync.
        std::os::unix::fs::FileExt::write_all_at(&canary, b"unsynced\n", 1 << 16)?;
        Ok(())
    }

    /// Goes on from what the device holds now. Nothing may be running on the disk.
    pub fn cut_power(&mut self) -> Outcome {
        let copy = self.image.with_extension("copy");
        let last_write = || fs::metadata(&self.image)?.modified();
        // A copy during which the kernel wrote back would show a state that the device never had.
        loop {
            let before = last_write()?;
            run(Command::new("cp").arg("--sparse=always").args([&self.image, &copy]))?;
            if last_write()? == before {
                break;
            }
        }
        self.unmount()?;
        fs::rename(copy, &self.image)?;
        self.mount()?;
        let canary = fs::read(self.canary())?;
        self.soft_cuts += usize::from(canary.len() > SYNCED.len());
        if !canary.starts_with(SYNCED.as_bytes()) || self.soft_cuts > MAX_SOFT_CUTS {
            return Err(Failure::Harness("the copy of the image does not hold exactly what was synced".into()));
        }
        Ok(fs::remove_file(self.canary())?)
    }

    fn canary(&self) -> PathBuf {
        self.root.join("canary")
    }

    fn mount(&mut self) -> Outcome {
        run(Command::new("mount").args(["-t", "ext4", "-o", MOUNT_OPTIONS]).args([&self.image, &self.root]))?;
        self.is_mounted = true;
        Ok(())
    }

    /// A loop device that `mount` set up is detached with it.
    fn unmount(&mut self) -> Outcome {
        run(Command::new("umount").arg("--lazy").arg(&self.root))?;
        self.is_mounted = false;
        Ok(())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if self.is_mounted
            && let Err(cause) = self.unmount()
        {
            eprintln!("{} is still mounted: {cause}", self.root.display());
        }
    }
}

/// In a process group of its own, so that Ctrl-C cannot leave it unclear what is mounted.
fn run(command: &mut Command) -> Outcome {
    let complaint = match command.process_group(0).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(cause) => cause.to_string(),
    };
    Err(Failure::Harness(format!("{command:?}: {complaint}")))
}
