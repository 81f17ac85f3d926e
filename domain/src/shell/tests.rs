use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::Script;
use crate::{Command, wire};

#[test]
fn what_plainly_only_reads_is_known() {
    for script in [
        "ls",
        "ls -la src/*.rs ~/notes",
        "cat 'a b.txt' \"c d\" e\\ f größe.txt",
        "cd src && rg -n \"fn main$\" -g '*.rs' | head -n 20; pwd\nwc -l lib.rs",
        "grep -r 'a|b;$(c)' . 2>/dev/null || true",
        "find . \\( -name '*.rs' -o -name x \\) ! -type d 2> /dev/null | sort | uniq -c",
        "sed -n '1,20p;30,$p' src/*.rs",
        "git status --short && git --no-pager log --oneline -5 HEAD~2^ 2>&1",
        "git -C sub diff --stat -- a.txt",
        "git branch -a",
    ] {
        assert!(Script::parse_if_read_only(script).is_some(), "{script}");
    }
}

#[test]
fn what_could_write_or_run_more_is_not() {
    let by_program = "rm a|./ls|/tmp/cat a|env ls|xargs ls|ls; rm a|printf -v PATH .|tee a|awk 1|l? a";
    let by_option = "find . -exec id ';'|find . -delete|find . -fprint a|find . -de\"lete\"|find *|sed -i s/a/b/ a|\
        sed -n 1p a -i|sed -n '1w b' a|sed -n '1e id' a|sed -n 1p *|rg --pre sh a|rg --pre=sh a|rg -nz a|rg a *|\
        sort -ro a|sort --out=a|sort --compress-program=sh|uniq a b|uniq - b|uniq a*|tree -o a|file -C|\
        git -c core.pager=id log|git --exec-path=. log|git --git-dir=a status|git diff --output=a|git diff --ext-diff|\
        git grep -Oid a|git branch new|git branch -D main|git tag v1|git remote add a b|git checkout .|git|git st";
    let by_syntax = "ls > a|ls >> a|ls 2>a|ls >/dev/null a|ls >/dev/nullx|cat < a|cat <<< a|cat <<E\na\nE|ls &|(ls)|\
        ls $(id)|ls `id`|ls \"$(id)\"|ls \"`id`\"|ls \"\\\\$(id)\"|ls $A|ls ${A}|ls \"$[1]\"|ls $'a'|cat <(id)|\
        ls {a,b}|A=1 ls|ls; A=1|ls; PATH=. ls|ls; f() { id; }|ls *(e:id:)|ls # a|ls 'open|ls\rid|ls\\\nblk|ls\n\\id|\
        ls\u{a0}a|ls {\u{10ffff}|ls;;|";
    for script in [by_program, by_option, by_syntax].iter().flat_map(|list| list.split('|')).chain(["ls | sh"]) {
        assert_eq!(Script::parse_if_read_only(script), None, "{script}");
    }
}

#[test]
fn a_script_past_the_limits_is_not_plain() {
    assert!(Script::parse(&format!("ls{}", " && ls".repeat(50))).is_some());
    assert!(Script::parse(&format!("ls{}", " abcdefg".repeat(1000))).is_some());
    for (unit, count) in [(" && ls", 100), (" abcdefg", 1100), (" $(", 2000), (" \"${", 2000), (" [[ (", 1500)] {
        assert_eq!(Script::parse(&format!("ls{}", unit.repeat(count))), None, "{unit}");
    }
}

#[test]
fn clients_are_told_what_a_command_reads() {
    let actions = |script: &str| -> Value {
        json!(wire::command_actions(&Command::plain(script.into(), "/work".into(), "/bin/sh".into(), 1)))
    };
    assert_eq!(
        actions("cd src && nl -ba lib.rs | sed -n 1,5p; rg -g '*.rs' 'a b' os | head -3 && ls -la"),
        json!([
            {"type": "read", "command": "nl -ba lib.rs", "name": "lib.rs", "path": "/work/src/lib.rs"},
            {"type": "search", "command": "rg -g '*.rs' 'a b' os", "query": "a b", "path": "os"},
            {"type": "listFiles", "command": "ls -la", "path": null},
        ])
    );
    assert_eq!(actions("find docs -name '*.md'")[0]["query"], "*.md");
    for script in ["cat a; rm a", "cat a > b", "cat a; git status", "echo hello", "find . -delete", "cat *.rs"] {
        assert_eq!(actions(script), json!([{"type": "unknown", "command": script}]));
    }
}

/// What a real shell passes to each call of `p`, where those are all that the script has.
fn words_in_shell(script: &str) -> Vec<Vec<String>> {
    let prelude = "PATH=/nowhere; p() { printf '%s\\1' p \"$@\"; printf '\\2'; }\n";
    let output = std::process::Command::new("/bin/sh").arg("-c").arg(format!("{prelude}{script}")).output().unwrap();
    let calls = String::from_utf8(output.stdout).unwrap();
    calls.split_terminator('\u{2}').map(|call| call.split_terminator('\u{1}').map(Into::into).collect()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

    #[test]
    fn a_plain_script_means_to_the_shell_what_it_means_here(
        rest in r##"( | |a|1|é|-|=|p|;p |\np |&&p |'a b'|"a b"|\\.|['"\\\n\t$`#!~*{}()\[\];&%^]){0,7}"##,
    ) {
        let text = format!("p {rest}");
        let only_calls_p = |script: &Script| !script.has_riders && script.calls.iter().all(|call| call.words[0] == "p");
        if let Some(script) = Script::parse(&text).filter(only_calls_p) {
            let words: Vec<_> = script.calls.into_iter().map(|call| call.words).collect();
            prop_assert_eq!(words, words_in_shell(&text));
        }
    }
}
