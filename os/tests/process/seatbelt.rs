//! What Linux can show of the sandbox for macOS: the profile that is made, and the probe's verdicts.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

use rookery_os::process::{Command, Confinement, Launcher, Sandbox};

use crate::site::{Site, finish};
use crate::system::System;

crate::cases! {
    &[System::Open] => [
        a_program_that_does_not_confine_gives_no_sandbox,
        any_one_flaw_gives_no_sandbox,
        the_rules_follow_the_confinement,
        no_path_is_part_of_the_profile,
    ],
}

/// Takes the arguments of `sandbox-exec`, and has Linux enforce their parameters, but for one flaw.
pub fn stand_in(flaw: &str, args: &[&str]) -> ExitCode {
    let (options, command) = args.split_at(args.iter().position(|it| *it == "--").unwrap());
    let paths = |kind: &str| -> Vec<PathBuf> {
        let parameters = options.iter().filter(|it| it.starts_with(kind) && kind != flaw);
        parameters.map(|it| it.split_once('=').unwrap().1.into()).collect()
    };
    let cwd = std::env::current_dir().unwrap();
    let (read_only, mut writable) = (paths("READ_ONLY"), paths("WRITABLE"));
    writable.extend((flaw == "outside").then(|| cwd.clone()));
    // Linux guards only what exists.
    read_only.iter().filter(|path| !path.exists()).for_each(|path| std::fs::create_dir(path).unwrap());
    let (hidden, network) = (paths("HIDDEN"), flaw == "network");
    let confinement = Some(Confinement { writable, read_only, hidden, network, ..Confinement::default() });
    let args = command[2..].iter().map(Into::into).collect();
    let command = Command { program: command[1].into(), args, cwd, env: Vec::new(), umask: None, confinement };
    let ran = crate::runtime().block_on(async { finish(Launcher::probe().spawn(command).await.unwrap()).await });
    print!("{}", ran.output);
    ExitCode::from(ran.code as u8)
}

fn install(site: &Site, script: &str) -> PathBuf {
    let path = site.path("outside/sandbox-exec");
    std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

fn probe_with_flaw(site: &Site, flaw: &str) -> Launcher {
    let script = format!(r#"exec {} --sandbox-exec {flaw} "$@""#, crate::this_binary().display());
    Launcher::probe_seatbelt(&install(site, &script))
}

/// The profile for the site's confinement, and each parameter's name and value.
async fn profile(site: &Site) -> (String, Vec<(String, String)>) {
    let launcher = probe_with_flaw(site, "none");
    install(site, r#"printf '%s\0' "$@""#);
    let printed = finish(launcher.spawn(site.command("true")).await.unwrap()).await.output;
    let args: Vec<&str> = printed.split_terminator('\0').collect();
    let ["-p", text, parameters @ .., "--", "sh", "-c", "true"] = &args[..] else { panic!("{args:?}") };
    let parameters = parameters.chunks(2).map(|pair| {
        assert_eq!(pair[0], "-D");
        pair[1].split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap()
    });
    (text.to_string(), parameters.collect())
}

async fn a_program_that_does_not_confine_gives_no_sandbox(site: Site) {
    let said = site.path("outside/said");
    let unconfined = format!(r#"until [ "$1" = -- ]; do shift; done; shift; "$@" | /usr/bin/tee {}"#, said.display());
    for script in ["exit 0", "exit 71", &unconfined] {
        let launcher = Launcher::probe_seatbelt(&install(&site, script));
        assert_eq!(launcher.sandbox(), Sandbox::None, "{script}");
        let refusal = launcher.spawn(site.command("true")).await.unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::Unsupported);
    }
    // Unconfined, every attempt works but the one in capitals, so it is the sandbox that makes one fail.
    let said = crate::site::read(said);
    assert_eq!(said.split(", ").count(), 13, "{said}");
    assert_eq!(Launcher::probe_seatbelt(&site.path("missing")).sandbox(), Sandbox::None);
}

async fn any_one_flaw_gives_no_sandbox(site: Site) {
    assert_eq!(probe_with_flaw(&site, "none").sandbox(), Sandbox::Seatbelt);
    for flaw in ["WRITABLE", "READ_ONLY", "HIDDEN", "outside", "network"] {
        assert_eq!(probe_with_flaw(&site, flaw).sandbox(), Sandbox::None, "{flaw}");
    }
}

async fn the_rules_follow_the_confinement(mut site: Site) {
    site.outside("mkdir -p .git $R/tmp/home/forks/one");
    let [home, fork, secret] = ["tmp/home", "tmp/home/forks/one", "tmp/home/auth.json"].map(|it| site.path(it));
    let confinement = site.confine();
    confinement.writable.push(fork);
    (confinement.read_only, confinement.hidden) = (vec![home], vec![secret]);

    let (closed, parameters) = profile(&site).await;
    let filled = parameters.iter().fold(closed.clone(), |text, (name, value)| {
        text.replace(&format!("(param \"{name}\")"), value.strip_prefix(site.root.to_str().unwrap()).unwrap())
    });
    let place = |rule: &str| filled.find(rule).unwrap_or_else(|| panic!("{rule} is not in {filled}"));
    let in_order = [
        "(deny default)",
        "(allow file-write* (subpath /tmp))",
        "(deny file-write* (subpath /tmp/home))",
        "(allow file-write* (subpath /tmp/home/forks/one))",
        "(allow file-write* (subpath /work))",
        "(deny file-write* (subpath /work/.codex))",
        "(deny file-write* (subpath /work/.git))",
        "(deny file-read* file-write* (subpath /tmp/home/auth.json))",
        "(deny file-write-unlink (literal /tmp/home))",
        "(deny file-write-unlink (literal /work))",
    ];
    assert!(in_order.map(place).is_sorted() && !filled.contains("(param"), "{filled}");
    assert_eq!(filled.matches("(allow file-write* ").count(), 3);

    site.confine().network = true;
    let (open, _) = profile(&site).await;
    assert!(open.contains("(allow network-outbound (remote ip") && !closed.contains("(allow network"));
    let code: String = open.lines().filter(|line| !line.starts_with(';')).collect();
    assert_eq!(code.matches('(').count(), code.matches(')').count());
}

async fn no_path_is_part_of_the_profile(mut site: Site) {
    site.move_workspace("work/plain");
    let (plain, _) = profile(&site).await;
    let odd = "work/a=\")) (allow default) ;\\\n-D é";
    site.move_workspace(odd);
    let (text, parameters) = profile(&site).await;
    assert_eq!(text, plain);
    assert!(parameters.iter().any(|(name, value)| name.starts_with("WRITABLE") && site.path(odd) == *value));
}
