//! Arranges the file system that a command sees in its mount namespace.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::Path;

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{FileType, Mode, fstat, mkdirat, mknodat};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::files::DEVICES;
use crate::process::failure::{Result, Step, checked};
use crate::process::plan::{Access, Plan, Zones, names_in};
use crate::process::real_path::{open_exactly, path_of_handle};

const INERT: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

pub fn arrange(plan: &Plan) -> Result<()> {
    let zones = &plan.zones;
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    rustix::mount::mount_change("/", private).step("detach the sandbox's mounts")?;

    // Copies taken now stay writable, and free of pins, when the originals are locked down.
    let mut layers = Vec::new();
    for (path, access) in zones.iter().filter(|(path, _)| path.parent().is_some()) {
        match (access, zones.is_replaceable(path)) {
            (Access::Writable, false) => layers.push((path, Some(copy(path, INERT).step(mounting(path))?))),
            (Access::ReadOnly, true) => layers.push((path, None)),
            _ => {}
        }
    }
    let devices = DEVICES.iter().map(Path::new).filter(|path| path.exists());
    let devices = devices.map(|path| Ok((path, copy(path, MOUNT_ATTR_RDONLY).step(mounting(path))?)));
    let devices = devices.collect::<Result<Vec<_>>>()?;

    let root = Path::new("/");
    let lock = if zones.access(root) == Access::Writable { INERT } else { INERT | MOUNT_ATTR_RDONLY };
    restrict_at(root, lock).step("make the file system read-only")?;

    // A mount point cannot be renamed or removed, even when another mount covers it. So pinning the originals adds
    // no mount boundary to the writable copies, across which renames would fail.
    for path in &plan.pinned {
        unless_missing(mount_on_itself(path, 0)).step(mounting(path))?;
    }
    make_dev(devices).step("make the sandbox's /dev")?;
    for (path, writable) in layers {
        let mounted = match writable {
            Some(tree) => make_room_in_shm(path).and_then(|()| attach(&tree, path)),
            None => unless_missing(mount_on_itself(path, MOUNT_ATTR_RDONLY)),
        };
        mounted.step(mounting(path))?;
    }
    hide(zones)?;

    // Read-only, because root needs no capability to write to /proc/sys.
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    rustix::mount::mount("proc", "/proc", "proc", flags, None).step("mount the sandbox's /proc")
}

fn make_dev(devices: Vec<(&Path, OwnedFd)>) -> io::Result<()> {
    mount_tmpfs(Path::new("/dev"), c"mode=755")?;
    for (path, device) in devices {
        File::create(path)?;
        attach(&device, path)?;
    }
    for (name, target) in [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")] {
        symlink(target, Path::new("/dev").join(name))?;
    }
    symlink("pts/ptmx", "/dev/ptmx")?;
    fs::create_dir("/dev/pts")?;
    fs::create_dir("/dev/shm")?;
    restrict_at(Path::new("/dev"), MOUNT_ATTR_RDONLY)?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    rustix::mount::mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=666,mode=620")?;
    mount_tmpfs(Path::new("/dev/shm"), c"mode=1777")
}

/// The sandbox's /dev/shm starts empty, so a writable root there has nothing to be mounted on.
fn make_room_in_shm(path: &Path) -> io::Result<()> {
    if path.starts_with("/dev/shm") { fs::create_dir_all(path) } else { Ok(()) }
}

fn hide(zones: &Zones) -> Result<()> {
    let mut sifted = BTreeSet::new();
    for path in zones.with(Access::Hidden) {
        let Some(folder) = path.parent().filter(|folder| zones.access(folder) != Access::Hidden) else { continue };
        let hidden = if path.is_dir() {
            mount_tmpfs(path, c"mode=0").and_then(|()| restrict_at(path, MOUNT_ATTR_RDONLY))
        } else if zones.is_replaceable(path) || folder.parent().is_none() {
            // A device on a mount that forbids devices cannot be opened.
            copy(Path::new("/dev/null"), INERT | MOUNT_ATTR_RDONLY).and_then(|blocker| attach(&blocker, path))
        } else if sifted.insert(folder) {
            sift(folder, zones)
        } else {
            Ok(())
        };
        unless_missing(hidden).step(format_args!("hide {}", path.display()))?;
    }
    Ok(())
}

/// Replaces a read-only folder with one that lacks its hidden entries. A mount on a hidden file would not do: it
/// falls off when the host saves that file by renaming another over it.
fn sift(folder: &Path, zones: &Zones) -> io::Result<()> {
    let original = open_exactly(folder)?;
    let names = names_in(original.as_fd())?;
    mount_tmpfs(folder, c"mode=755")?;
    let sifted = open_exactly(folder)?;
    for name in names.iter().filter(|name| zones.access(&folder.join(name)) != Access::Hidden) {
        let flags = COPY | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        let entry = match rustix::mount::open_tree(&original, name, flags) {
            Err(Errno::NOENT) => continue,
            entry => entry?,
        };
        match FileType::from_raw_mode(fstat(&entry)?.st_mode) {
            FileType::Directory => mkdirat(&sifted, name, Mode::empty())?,
            _ => mknodat(&sifted, name, FileType::RegularFile, Mode::empty(), 0)?,
        }
        let moved = rustix::mount::move_mount(&entry, "", &sifted, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
        unless_missing(moved.map_err(Into::into))?;
    }
    set_attributes(sifted.as_fd(), MOUNT_ATTR_RDONLY, 0)
}

const COPY: OpenTreeFlags =
    OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC).union(OpenTreeFlags::AT_RECURSIVE);

/// A detached copy of the mounts at and below `path`.
fn copy(path: &Path, attributes: u64) -> io::Result<OwnedFd> {
    let tree = rustix::mount::open_tree(open_exactly(path)?, "", COPY | OpenTreeFlags::AT_EMPTY_PATH)?;
    set_attributes(tree.as_fd(), attributes, libc::AT_RECURSIVE)?;
    Ok(tree)
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(tree, "", open_exactly(path)?, "", flags)?)
}

fn mount_on_itself(path: &Path, attributes: u64) -> io::Result<()> {
    attach(&copy(path, attributes)?, path)
}

fn mount_tmpfs(path: &Path, options: &CStr) -> io::Result<()> {
    let target = open_exactly(path)?;
    Ok(rustix::mount::mount(
        "tmpfs",
        path_of_handle(&target),
        "tmpfs",
        MountFlags::NOSUID | MountFlags::NODEV,
        options,
    )?)
}

fn restrict_at(path: &Path, attributes: u64) -> io::Result<()> {
    set_attributes(open_exactly(path)?.as_fd(), attributes, libc::AT_RECURSIVE)
}

#[allow(unsafe_code)]
fn set_attributes(mount: BorrowedFd, attributes: u64, flags: libc::c_int) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mount, flags, size) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH, size_of_val(&change));
    // SAFETY: the path is a C string, and `change` is as long as is claimed.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &change, size) })?;
    Ok(())
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        result => result,
    }
}

fn mounting(path: &Path) -> String {
    format!("mount {} in the sandbox", path.display())
}
