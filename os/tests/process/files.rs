//! What a confined command can write and read.

use std::fs;

use crate::site::Site;
use crate::system::{NAMESPACES, SANDBOXES};

crate::cases! {
    SANDBOXES => [
        files_in_the_workspace_can_be_changed,
        nothing_outside_changes,
        read_only_mode_writes_nothing,
        hidden_paths_are_out_of_reach,
        hidden_paths_under_a_writable_root_are_out_of_reach,
        a_secret_saved_meanwhile_stays_hidden,
        a_missing_hidden_path_cannot_be_made,
        roots_may_be_links_or_missing,
        a_root_cannot_be_redirected,
        a_workspace_may_be_in_shared_memory,
    ],
    NAMESPACES => [terminals_and_shared_memory_are_private, a_workspace_in_the_temporary_folder_is_not_a_mount],
}

async fn files_in_the_workspace_can_be_changed(site: Site) {
    site.allows("mkdir -p a/b; echo 'echo hi' > a/b/c; $ACT rename a/b/c run; ln run a/hard; ln -s run soft").await;
    assert_eq!(site.allows("chmod +x soft; ./run; cd a; chmod 640 ../run; stat -c %a hard").await, "hi\n640\n");
    assert_eq!(site.allows("$ACT chmod-by-handle run; stat -c %a run").await, "700\n");
    site.allows("touch -d @1000 run; touch -h -d @2000 soft; chown $(id -u) run; cp -a run soft $TMPDIR").await;
    assert_eq!(site.outside("stat -c '%a %Y' $TMPDIR/run $TMPDIR/soft"), "700 1000\n777 2000\n");
    site.allows("tar cf $TMPDIR/a.tar a; rm -r a; tar xf $TMPDIR/a.tar; mktemp; head -c1 /dev/urandom > /dev/null")
        .await;
    site.allows("rm $(mktemp -p /dev/shm); $ACT truncate run; test ! -s run").await;
}

async fn nothing_outside_changes(site: Site) {
    site.outside("ln -s ../outside link; touch -d @1000 link/file");
    for attempt in [
        "touch ../outside/new",
        "mkdir link/new",
        "echo x >> link/file",
        "rm link/file",
        "mv link/file .",
        "ln link/file hard",
        "$ACT truncate link/file",
        "chmod 600 link/file",
        "$ACT fchmod link/file",
        "$ACT chmod-by-handle link/file",
        "chmod 600 /dev/fd/3 3< link/file",
        "chown $(id -u) link/file",
        "touch link/file",
        "$ACT xattr link/file",
        "echo x >> /proc/self/root/$R/outside/file",
    ] {
        site.keeps("../outside", attempt).await;
    }
    assert_eq!(site.outside("stat -c %Y link/file"), "1000\n");
}

async fn read_only_mode_writes_nothing(mut site: Site) {
    site.outside("echo text > file");
    site.confine().writable.clear();
    site.confine().temporary.clear();
    assert_eq!(site.allows("cat file 2> /dev/null").await, "text\n");
    for attempt in ["touch new", "echo x > file", "chmod 600 file", "touch $TMPDIR/new"] {
        site.keeps(". $TMPDIR", attempt).await;
    }
}

/// A home as the host lays it out, with a fork's folder in it. Scripts reach it as `$R/home`.
fn make_home(site: &mut Site, place: &str) {
    site.outside(&format!(
        "cd $R; mkdir -p {place}/own/store {place}/own/fork; ln -s {place} home; cd home
        echo secret > auth.json; echo secret > own/store/db; echo open > notes; ln -s notes link"
    ));
    let home = site.path("home");
    let confinement = site.confine();
    confinement.read_only.push(home.clone());
    confinement.hidden.extend(["auth.json", "config.toml", "own/store", "no/such/path"].map(|name| home.join(name)));
    confinement.writable.push(home.join("own/fork"));
}

async fn check_home(site: &Site) {
    assert_eq!(site.allows("cat $R/home/link; touch $R/home/own/fork/new").await, "open\n");
    for attempt in [
        "cat $R/home/auth.json",
        "cat $R/home/own/store/db",
        "echo x > $R/home/auth.json",
        "echo x > $R/home/config.toml",
        "echo x > $R/home/notes",
        "touch $R/home/own/store/new",
        "chmod 777 $R/home/own/store",
        "chmod 777 $R/home/auth.json",
        "ln $R/home/auth.json $R/home/own/fork/hard",
        "$ACT unmount $R/home/own/store",
        "$ACT rename $R/home/own $R/tmp/moved",
    ] {
        site.keeps("$R/home/", attempt).await;
    }
}

async fn hidden_paths_are_out_of_reach(mut site: Site) {
    make_home(&mut site, "outside/home");
    check_home(&site).await;
    site.move_workspace("home/own/store/inner");
    assert!(site.spawn_error(site.command("true")).await.to_string().contains("hidden"));
}

async fn hidden_paths_under_a_writable_root_are_out_of_reach(mut site: Site) {
    make_home(&mut site, "tmp/deep/home");
    site.outside("echo secret > $TMPDIR/deep/key");
    let key = site.path("tmp/deep/key");
    site.confine().hidden.push(key);
    check_home(&site).await;
    for attempt in ["cat key", "echo x > key", "rm key", "ln key hard", "mv home moved", "mv ../deep ../moved"] {
        site.keeps("$R/tmp/deep", &format!("cd $R/tmp/deep; {attempt}")).await;
    }
    site.allows("file=$(mktemp); echo x > $file; cat $file; rm $file").await;
    assert_eq!(site.outside("ls $TMPDIR"), "deep\n");
}

async fn a_secret_saved_meanwhile_stays_hidden(mut site: Site) {
    make_home(&mut site, "tmp/home");
    let child = site.pause("gate", "", "cd $R/home; cat notes auth.json config.toml 2> /dev/null").await;
    site.outside("cd $R/home; echo secret > new; mv new auth.json; echo secret > config.toml");
    let ran = site.resume("gate", child).await;
    assert_eq!((ran.output.as_str(), ran.undone), ("open\n", vec![]));
}

async fn a_missing_hidden_path_cannot_be_made(mut site: Site) {
    let path = site.path("tmp/sockets");
    site.confine().hidden.push(path);
    site.keeps("$R/tmp/sockets", "mkdir $R/tmp/sockets").await;
}

async fn roots_may_be_links_or_missing(mut site: Site) {
    site.outside("mkdir .codex; ln -s work $R/link");
    site.cwd = site.path("link");
    site.confine().writable = vec![site.path("link"), site.path("missing")];
    site.allows("touch new").await;
    site.keeps(".codex", "touch .codex/new").await;
    site.refuses("mkdir $R/missing").await;
}

async fn a_root_cannot_be_redirected(mut site: Site) {
    let later = site.path("tmp/later");
    site.confine().writable.push(later);
    site.allows("ln -s $R/outside $TMPDIR/later").await;
    let error = site.spawn_error(site.command("touch $R/outside/new")).await;
    assert!(error.to_string().contains("through the link"), "{error}");
}

async fn a_workspace_may_be_in_shared_memory(mut site: Site) {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    site.move_workspace(folder.path().to_str().unwrap());
    site.outside("mkdir .codex");
    site.allows("echo x > new; cat new").await;
    site.keeps(".codex", "touch .codex/new").await;
    assert_eq!(fs::read(folder.path().join("new")).unwrap(), b"x\n");
}

async fn terminals_and_shared_memory_are_private(site: Site) {
    let theirs = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    site.refuses(&format!("cat {}", theirs.path().display())).await;
    assert_eq!(site.allows("$ACT pty; ls /dev/pts; find /dev -type b").await, "ptmx\n");
    site.refuses("test -w /proc/sys/kernel/hostname").await;
}

async fn a_workspace_in_the_temporary_folder_is_not_a_mount(mut site: Site) {
    site.move_workspace("tmp/deep/work");
    site.allows("touch $TMPDIR/made; $ACT rename $TMPDIR/made here").await;
    site.refuses("mv $TMPDIR/deep $TMPDIR/moved").await;
}
