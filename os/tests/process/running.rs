//! What a command starts with, and what its owner learns.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;

use rookery_os::process::{Command, Confinement};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::site::{Site, finish};
use crate::system::{EVERY_MODE, UNCONFINED};

crate::cases! {
    EVERY_MODE => [
        output_is_merged_and_the_code_is_reported,
        errors_name_their_cause,
        nothing_of_the_host_is_inherited,
        the_environment_reaches_only_the_command,
        arguments_may_be_large_and_not_utf8,
        waiting_needs_no_reading,
        many_run_at_once,
    ],
    UNCONFINED => [confinement_without_a_sandbox_is_refused, an_unconfined_command_keeps_the_hosts_rights],
}

async fn output_is_merged_and_the_code_is_reported(site: Site) {
    let ran = site.run("echo a; echo b >&2; echo c > /dev/stdout; echo d > /dev/stderr; cat; exit 3").await;
    assert_eq!((ran.output.as_str(), ran.code), ("a\nb\nc\nd\n", 3));
    assert_eq!(site.run("kill -TERM $$").await.code, 128 + libc::SIGTERM);
}

async fn errors_name_their_cause(site: Site) {
    let error = site.spawn_error(Command { program: "no-such-program".into(), ..site.command("") }).await;
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("run no-such-program"), "{error}");
    let error = site.spawn_error(Command { cwd: site.path("gone"), ..site.command("") }).await;
    assert!(error.to_string().contains(&format!("working folder {}", site.path("gone").display())), "{error}");
    let error = site.spawn_error(site.command(&" ".repeat(4 << 20))).await;
    assert_eq!(error.kind(), ErrorKind::ArgumentListTooLong, "{error}");
}

#[allow(unsafe_code)]
async fn nothing_of_the_host_is_inherited(site: Site) {
    let _not_closed_on_exec = rustix::io::dup(std::io::stderr()).unwrap();
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };

    assert_eq!(site.allows("ls /proc/$$/fd; ulimit -n").await, "0\n1\n2\n1024\n");
    let args = vec!["^Sig[BI]".into(), "/proc/self/status".into()];
    let grep = site.launcher.spawn(Command { program: "grep".into(), args, ..site.command("") }).await.unwrap();
    assert_eq!(finish(grep).await.output, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    site.allows(r#"read _ _ _ _ _ session terminal _ < /proc/$$/stat; [ "$session $terminal" = "$$ 0" ]"#).await;
}

async fn the_environment_reaches_only_the_command(site: Site) {
    let env = vec![("LD_PRELOAD".into(), "/no/such.so".into())];
    let command = Command { program: "/usr/bin/env".into(), args: vec![], env, ..site.command("") };
    let ran = finish(site.launcher.spawn(command).await.unwrap()).await;
    // The loader complains once in each program that it is asked to load this into.
    let lines: Vec<_> = ran.output.lines().filter(|line| !line.starts_with("ROOKERY_COMMAND=")).collect();
    assert!(matches!(lines[..], [complaint, "LD_PRELOAD=/no/such.so"] if complaint.contains("such.so")), "{ran:?}");
}

async fn arguments_may_be_large_and_not_utf8(site: Site) {
    let odd = OsString::from_vec(b"\xff\n".into());
    let mut command = site.command(r#"echo $# > "$ODD$1""#);
    command.cwd = site.path("outside").join(&odd);
    std::fs::create_dir(&command.cwd).unwrap();
    command.confinement.iter_mut().for_each(|it| it.writable = vec![command.cwd.clone()]);
    command.env.push(("ODD".into(), odd.clone()));
    command.args.extend(["sh".into(), odd]);
    command.args.extend(vec![OsString::from("x".repeat(100_000)); 10]);
    let written = command.cwd.join(OsString::from_vec(b"\xff\n\xff\n".into()));
    finish(site.launcher.spawn(command).await.unwrap()).await;
    assert_eq!(crate::site::read(written), "11\n");
}

async fn waiting_needs_no_reading(site: Site) {
    let child = site.launcher.spawn(site.command("head -c 1000000 /dev/zero")).await.unwrap();
    assert_eq!(child.wait().await.unwrap().code, 0);
}

async fn many_run_at_once(site: Site) {
    let (site, mut starting) = (std::sync::Arc::new(site), tokio::task::JoinSet::new());
    for site in std::iter::repeat_n(site.clone(), 32) {
        starting.spawn(async move { site.start("echo ready; exec sleep 600").await });
    }
    for mut child in starting.join_all().await {
        child.kill();
        let exit = child.wait().await.unwrap();
        assert_eq!((exit.code, exit.undone), (128 + libc::SIGKILL, vec![]));
    }
}

async fn confinement_without_a_sandbox_is_refused(site: Site) {
    let command = Command { confinement: Some(Confinement::default()), ..site.command("touch ran") };
    assert_eq!(site.spawn_error(command).await.kind(), ErrorKind::Unsupported);
    assert!(!site.path("work/ran").exists());
}

async fn an_unconfined_command_keeps_the_hosts_rights(site: Site) {
    let rights = "grep -E '^(Cap|NoNewPrivs|Seccomp|Uid|Groups)' /proc/self/status; readlink /proc/self/ns/*";
    assert_eq!(site.allows(rights).await, site.outside(rights));
}
