//! The Landlock rules.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use landlock::{ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope};
use rustix::fs::{FileType, Mode as FileMode, OFlags, fstat, openat};
use tempfile::TempDir;

use crate::process::failure::{Failure, Result, Step};
use crate::process::plan::{Access, Mode, Plan, Zones, names_in};
use crate::process::real_path::open_exactly;
use crate::process::wire::Request;

/// The only devices that a command can open. A disk, for one, would give away the hidden files.
pub const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// What Landlock keeps inside the sandbox on this kernel. The seccomp filter makes up for the rest.
#[derive(Clone, Copy)]
pub struct Scoping {
    pub signals: bool,
    pub unix_sockets: bool,
}

pub fn restrict(plan: &Plan) -> Result<Scoping> {
    let abi = kernel_abi().min(ABI::V9);
    match plan.mode {
        Mode::Landlock if abi < ABI::V3 => {
            return Err(Failure::new("cannot use Landlock: it takes Linux 6.2 or later"));
        }
        // The first version forbids moving files between folders. The mounts confine writes without it.
        Mode::Namespaces if abi < ABI::V2 => {}
        _ => enforce(plan, abi).step("apply the Landlock rules")?,
    }
    Ok(Scoping { signals: abi >= ABI::V6, unix_sockets: abi >= ABI::V9 })
}

fn enforce(plan: &Plan, abi: ABI) -> io::Result<()> {
    let zones = &plan.zones;
    // Never granted: `ResolveUnix` then allows just the sockets that were made inside.
    let withheld = AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar;
    let handled = AccessFs::from_write(abi) & !AccessFs::IoctlDev;
    let (read, write) = (BitFlags::from(AccessFs::ReadFile), handled & !withheld);

    let mut rules = Rules::new(if plan.mode == Mode::Landlock { handled | read } else { handled }, abi)?;
    if plan.mode == Mode::Namespaces {
        zones.with(Access::Writable).chain([Path::new("/dev")]).try_for_each(|root| rules.allow(root, write, &[]))?;
    } else {
        let shared_memory = Path::new("/dev/shm");
        let hidden: Vec<&Path> = zones.with(Access::Hidden).collect();
        rules.allow(Path::new("/"), read, &[&hidden[..], &[Path::new("/dev")]].concat())?;
        rules.allow(shared_memory, read, &hidden)?;
        DEVICES.iter().try_for_each(|device| rules.allow(Path::new(device), read | write, &[]))?;
        let shared_memory = Some(shared_memory).filter(|it| !plan.temporary.is_empty() && zones.covering(it).is_none());
        for root in zones.with(Access::Writable).chain(shared_memory) {
            rules.allow(root, write, &zones.limits_inside(root))?;
        }
    }
    // A command's own terminal can be opened again, as `/dev/stderr` or by its name.
    if io::stdin().is_terminal() {
        let rights = if plan.mode == Mode::Landlock { read | write } else { write };
        rules.allow_opened(rustix::io::fcntl_dupfd_cloexec(io::stdin(), 0), Path::new("/dev/tty"), rights, &[])?;
    }
    rules.0.restrict_self().map(drop).map_err(io::Error::other)
}

struct Rules(RulesetCreated);

impl Rules {
    fn new(handled: BitFlags<AccessFs>, abi: ABI) -> io::Result<Self> {
        let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled);
        if abi >= ABI::V6 {
            ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(abi)));
        }
        ruleset.and_then(Ruleset::create).map(Self).map_err(io::Error::other)
    }

    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>, except: &[&Path]) -> io::Result<()> {
        self.allow_opened(open_exactly(path), path, rights, except)
    }

    /// Landlock can only allow, and a rule covers all that is below it. So a folder on the way to an exception gets
    /// no rule, and each of its other entries gets one.
    fn allow_opened(
        &mut self,
        opened: rustix::io::Result<OwnedFd>,
        path: &Path,
        rights: BitFlags<AccessFs>,
        except: &[&Path],
    ) -> io::Result<()> {
        // What cannot be opened gets no rule, which errs on the strict side.
        let Ok((file_type, entry)) = opened.and_then(|it| Ok((FileType::from_raw_mode(fstat(&it)?.st_mode), it)))
        else {
            return Ok(());
        };
        if file_type == FileType::Symlink || except.contains(&path) {
            return Ok(());
        }
        if file_type == FileType::Directory && except.iter().any(|exception| exception.starts_with(path)) {
            return names_in(entry.as_fd()).unwrap_or_default().iter().try_for_each(|name| {
                let opened = openat(&entry, name, OFlags::PATH | OFlags::NOFOLLOW, FileMode::empty());
                self.allow_opened(opened, &path.join(name), rights, except)
            });
        }
        let rights = if file_type == FileType::Directory { rights } else { rights & AccessFs::from_file(ABI::V9) };
        (&mut self.0).add_rule(PathBeneath::new(entry, rights)).map(drop).map_err(io::Error::other)
    }
}

/// Under Landlock alone, a temporary folder that holds a hidden or read-only path can take no new entries. The
/// command then gets a folder of its own in it, as `TMPDIR`.
pub fn make_scratch_folder(request: &mut Request) -> Option<TempDir> {
    let plan = request.plan.as_ref().filter(|plan| plan.mode == Mode::Landlock)?;
    let env = &mut request.program.as_mut()?.env;
    let named = env.iter().rfind(|(name, _)| name == "TMPDIR").map_or(Path::new("/tmp"), |(_, it)| Path::new(it));
    let named = named.canonicalize().ok().filter(|folder| takes_no_entries(&plan.zones, folder))?;
    let scratch = tempfile::Builder::new()
        .prefix("rookery-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(named)
        .ok()?;
    env.push(("TMPDIR".into(), scratch.path().into()));
    Some(scratch)
}

fn takes_no_entries(zones: &Zones, folder: &Path) -> bool {
    zones.access(folder) == Access::Writable && !zones.limits_inside(folder).is_empty()
}

#[allow(unsafe_code)]
fn kernel_abi() -> ABI {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) };
    ABI::from(version as i32)
}
