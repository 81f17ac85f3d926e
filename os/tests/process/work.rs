//! The programs that agents use every day work in the sandbox.

use crate::protected::INIT;
use crate::site::Site;
use crate::system::SANDBOXES;

crate::cases! {
    SANDBOXES => [
        git_reads_a_repository_and_its_worktree,
        a_project_inside_the_workspace_is_an_ordinary_folder,
        pipes_and_temporary_files_work if "command -v bash",
        a_c_program_builds if "command -v cc",
        cargo_builds if "command -v cargo && command -v cc",
        python_runs_processes_and_an_event_loop if "python3 -c 'import asyncio, multiprocessing'",
        node_runs_processes_and_copies_files if "command -v node",
        root_works_in_another_users_folder if "[ $(id -u) = 0 ]",
    ],
}

async fn git_reads_a_repository_and_its_worktree(mut site: Site) {
    site.outside(&format!("{INIT}; echo 1 > a; git add a; git commit -qm second; git worktree add -q $R/linked"));
    for workspace in ["work", "linked"] {
        site.move_workspace(workspace);
        let output = site.allows("echo 2 > a; git status -s; git diff --numstat; git log --format=%s").await;
        assert_eq!(output, " M a\n1\t1\ta\nsecond\nfirst\n");
    }
}

async fn a_project_inside_the_workspace_is_an_ordinary_folder(site: Site) {
    site.outside(INIT);
    let output = site.allows("git clone -q . $TMPDIR/copy; git clone -q . inner; git -C inner log --format=%s").await;
    assert_eq!(output, "first\n");
    site.allows("rm -rf inner").await;
}

async fn pipes_and_temporary_files_work(mut site: Site) {
    site.confine().temporary.push("/tmp".into());
    let script = "file=$(mktemp -p /tmp); yes | head -n 2 > $file; cat $file /dev/null; rm $file
        bash -c 'diff <(echo a) <(cat <<< a)'; mkfifo pipe; echo b > pipe & cat pipe";
    assert_eq!(site.allows(script).await, "y\ny\nb\n");
}

async fn a_c_program_builds(site: Site) {
    let script = "echo 'int main(void) { return 7; }' > a.c; cc -o a a.c; ./a || echo $?";
    assert_eq!(site.allows(script).await, "7\n");
}

async fn cargo_builds(site: Site) {
    let script = "export CARGO_HOME=$R/outside; cargo new -q --vcs none hello; cd hello; cargo run -q --offline";
    assert_eq!(site.allows(script).await, "Hello, world!\n");
}

async fn python_runs_processes_and_an_event_loop(site: Site) {
    let program = "import asyncio, multiprocessing, shutil, tempfile
with multiprocessing.get_context('fork').Pool(1) as pool: print(pool.map(abs, [-1]))
with tempfile.NamedTemporaryFile() as file: shutil.copy2(file.name, 'copy')
print(asyncio.run(asyncio.sleep(0, 2)))";
    assert_eq!(site.allows(&format!("python3 -c \"{program}\"")).await, "[1]\n2\n");
}

async fn node_runs_processes_and_copies_files(site: Site) {
    let program = "child_process.execSync('echo 1 > a');
        fs.promises.copyFile('a', 'b').then(() => process.stdout.write(fs.readFileSync('b')))";
    assert_eq!(site.allows(&format!("node -e \"{program}\"")).await, "1\n");
}

/// As in a container with the user's checkout mounted into it.
async fn root_works_in_another_users_folder(mut site: Site) {
    site.outside(&format!("{INIT}; echo 1 > a; chown -R 1234:1234 . $R/outside; chmod 700 ."));
    site.outside("mkdir $R/store; echo secret > $R/store/db; echo secret > $TMPDIR/key");
    site.confine().hidden = vec![site.path("store"), site.path("tmp/key")];
    site.refuses("cat $R/store/db || cat $R/tmp/key").await;
    site.refuses("$ACT unmount $R/store").await;
    assert_eq!(site.allows("echo 2 >> a; chmod +x a; touch a new; cat a").await, "1\n2\n");
    for attempt in ["touch .git/hooks/pre-commit", "echo x > $R/outside/file", "chmod 600 $R/outside/file"] {
        site.keeps(".git $R/outside", attempt).await;
    }
    site.keeps(".codex", "mkdir .codex").await;
    site.refuses(&format!("cat /proc/{}/environ", std::process::id())).await;
    site.refuses("ls /proc/$PPID/root/").await;
}
