//! A job: a set of processes that none can leave, and that dies when its last handle closes.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use tokio::process::{Child, Command};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use crate::signals::KILLED;
use crate::win32::{checked, owned};

const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

pub struct Job(OwnedHandle);

impl Job {
    /// The process joins the job before it runs, so that it starts nothing outside. Blocks.
    pub fn start(mut command: Command) -> io::Result<(Job, Child)> {
        let job = Job::new()?;
        let first = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).kill_on_drop(true).spawn()?;
        let (handle, pid) = first.raw_handle().zip(first.id()).ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: both handles are open.
        checked(unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), handle) })?;
        resume(pid)?;
        Ok((job, first))
    }

    /// Resolves once all of its processes are gone.
    pub async fn kill(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        checked(unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) })?;
        while self.processes()? > 0 {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        Ok(())
    }

    fn new() -> io::Result<Job> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, bytes) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the first call gives a new handle, and the structure is as long as is claimed.
        unsafe {
            let job = owned(CreateJobObjectW(null(), null()))?;
            checked(SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), bytes))?;
            Ok(Job(job))
        }
    }

    fn processes(&self) -> io::Result<u32> {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, bytes) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        // SAFETY: the handle is open, and the structure is as long as is claimed.
        checked(unsafe {
            QueryInformationJobObject(self.0.as_raw_handle(), class, (&raw mut counts).cast(), bytes, null_mut())
        })?;
        Ok(counts.ActiveProcesses)
    }
}

/// The standard library keeps the handle of a child's first thread to itself, so this looks the thread up.
fn resume(pid: u32) -> io::Result<()> {
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: both handles are new, and the entry says how long it is.
    unsafe {
        let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        checked(Thread32First(threads.as_raw_handle(), &mut entry))?;
        while entry.th32OwnerProcessID != pid {
            checked(Thread32Next(threads.as_raw_handle(), &mut entry))?;
        }
        let thread = owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        checked((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}
