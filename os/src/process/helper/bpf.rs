//! Compiles and installs a seccomp filter. Filter libraries in pure Rust cannot ask for a listener.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

use crate::process::failure::checked;

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCHITECTURE: u32 = 0xc000_00b7;
/// The x32 calls, which would be a second name for each one filtered here.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;

#[derive(Clone, Copy)]
pub enum Verdict {
    Allow,
    Fail(i32),
    AskListener,
}

/// Compares some of the low 32 bits of an argument, which is all that the kernel reads of an `int`.
#[derive(Clone, Copy)]
pub struct Condition {
    pub argument: u32,
    pub mask: u32,
    pub value: u32,
}

/// The first rule that matches decides. A call that none matches is allowed.
pub struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn new() -> Self {
        let (kill, unknown) = (libc::SECCOMP_RET_KILL_PROCESS, code(Verdict::Fail(libc::ENOSYS)));
        let mut program = vec![load(ARCHITECTURE), jump(BPF_JEQ, NATIVE_ARCHITECTURE, 1, 0), plain(BPF_RET, kill)];
        program.extend([load(NUMBER), jump(BPF_JGE, FIRST_FOREIGN_CALL, 0, 1), plain(BPF_RET, unknown)]);
        Self(program)
    }

    pub fn always(&mut self, calls: &[c_long], verdict: Verdict) {
        calls.iter().for_each(|&call| self.when(call, &[], verdict));
    }

    pub fn when(&mut self, call: c_long, conditions: &[Condition], verdict: Verdict) {
        let mut body = Vec::new();
        for (index, condition) in conditions.iter().enumerate() {
            let to_reload = (3 * (conditions.len() - index - 1) + 1) as u8;
            body.push(load(ARGUMENTS + 8 * condition.argument));
            body.push(plain(BPF_ALU | BPF_AND, condition.mask));
            body.push(jump(BPF_JEQ, condition.value, 0, to_reload));
        }
        body.push(plain(BPF_RET, code(verdict)));
        if !conditions.is_empty() {
            body.push(load(NUMBER));
        }
        self.0.push(jump(BPF_JEQ, call as u32, 0, body.len() as u8));
        self.0.extend(body);
    }

    pub fn install(self) -> io::Result<()> {
        self.install_with(0).map(drop)
    }

    #[allow(unsafe_code)]
    pub fn install_with_listener(self) -> io::Result<OwnedFd> {
        // Without the second flag, a signal could restart a call that the listener has already carried out.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let listener = self.install_with(flags)?;
        // SAFETY: with the first flag, the result is a new descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
    }

    #[allow(unsafe_code)]
    fn install_with(mut self, flags: libc::c_ulong) -> io::Result<i64> {
        self.0.push(plain(BPF_RET, code(Verdict::Allow)));
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_mut_ptr() };
        // SAFETY: `program` points at as many instructions as it claims, and the kernel copies them.
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
    }
}

const NUMBER: u32 = std::mem::offset_of!(libc::seccomp_data, nr) as u32;
const ARCHITECTURE: u32 = std::mem::offset_of!(libc::seccomp_data, arch) as u32;
const ARGUMENTS: u32 = std::mem::offset_of!(libc::seccomp_data, args) as u32;

fn code(verdict: Verdict) -> u32 {
    match verdict {
        Verdict::Allow => libc::SECCOMP_RET_ALLOW,
        Verdict::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Verdict::AskListener => libc::SECCOMP_RET_USER_NOTIF,
    }
}

fn load(offset: u32) -> sock_filter {
    plain(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn plain(operation: u32, operand: u32) -> sock_filter {
    sock_filter { code: operation as u16, jt: 0, jf: 0, k: operand }
}

fn jump(test: u32, operand: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: skip_if_true, jf: skip_if_false, k: operand }
}
