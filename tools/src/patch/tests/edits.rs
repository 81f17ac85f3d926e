//! Parsing and matching, in memory.

use proptest::{prelude::*, sample::Index};

use super::{seeded, wrap};
use crate::patch::{
    PatchError, Refusal,
    edit::apply_hunks,
    parse::{Operation, parse},
};

fn run(file: &[u8], patch: &str) -> Result<Vec<u8>, PatchError> {
    parse(patch)?.into_iter().try_fold(file.to_vec(), |file, operation| match operation {
        Operation::Update { hunks, .. } => apply_hunks(&file, &hunks, "f".as_ref()),
        Operation::Add { content, .. } => Ok(content.into_bytes()),
        Operation::Delete { .. } => Ok(Vec::new()),
    })
}

fn edit(file: impl AsRef<[u8]>, hunks: &str) -> Result<Vec<u8>, PatchError> {
    run(file.as_ref(), &wrap(&format!("*** Update File: f\n{hunks}")))
}

fn check(cases: &[(&str, &str, &str)]) {
    for (file, hunks, expected) in cases {
        assert_eq!(String::from_utf8(edit(file, hunks).unwrap()).unwrap(), *expected, "{hunks}");
    }
}

#[test]
fn hunks_land_where_they_are_meant_to() {
    check(&[
        ("a\nb\nc\n", " a\n-b\n+B", "a\nB\nc\n"),
        ("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n"),
        ("x\nx\n", "@@\n-x\n+last\n*** End of File", "x\nlast\n"),
        ("A\n f\n  x\nB\n g\n  x\n f\n  x\n", "@@ B\n@@ f\n-  x\n+  y", "A\n f\n  x\nB\n g\n  x\n f\n  y\n"),
        ("fn run_all() {\nx\nfn run() {\nx\n", "@@ fn run\n-x\n+y", "fn run_all() {\nx\nfn run() {\ny\n"),
        ("f\na\nb\n", "@@ f\n f\n-a\n+1\n@@ f\n-b\n+2", "f\n1\n2\n"),
        ("a\nb\nc\n", "@@\n-a\n+1\n b\n@@\n b\n-c\n+3", "1\nb\n3\n"),
        ("a\nb\n", "@@ a\n+new", "a\nnew\nb\n"),
        ("a\nb\n", "@@\n+end\n\n@@\n-a\n+1", "1\nb\nend\n"),
        ("a\nb\n", "@@ -7,1 +7,1 @@\n-b\n+2", "a\n2\n"),
        ("a\nb\na\n\nb\n", "@@\n a\n\n-b\n+2", "a\nb\na\n\n2\n"),
        ("a\n", "@@\n-a\n+1\n \n*** End of File", "1\n"),
        ("*** End Patch\n@@\na\n", "@@\n *** End Patch\n @@\n-a", "*** End Patch\n@@\n"),
        ("", "@@\n+first", "first\n"),
        ("only\n", "@@\n-only", ""),
    ]);
}

#[test]
fn the_most_exact_match_wins_and_context_keeps_its_bytes() {
    check(&[
        (" a\na \na\n", "-a\n+X", " a\na \nX\n"),
        (" a\na \n", "-a\n+X", " a\nX\n"),
        ("\ta  \nb\n", " a\n-b\n+X", "\ta  \nX\n"),
        ("“it’s”\u{a0}–\nb\n", " \"it's\" -\n-b\n+X", "“it’s”\u{a0}–\nX\n"),
    ]);
    assert_eq!(edit(b"caf\xe9\nb\n\xff", " caf\u{fffd}\n-b\n+X").unwrap(), b"caf\xe9\nX\n\xff");
}

#[test]
fn line_ends_and_the_bom_stay() {
    check(&[
        ("\u{feff}a\r\nb", "-a\n+1\n+2", "\u{feff}1\r\n2\r\nb"),
        ("\u{feff}a\n", "-\u{feff}a\n+\u{feff}1", "\u{feff}1\n"),
        ("\u{feff}a\r\n", "+0\n a", "\u{feff}0\r\na\r\n"),
        ("a\nb\r\nc\n", "-a\n-b\n+1\n+2\n c\n+3", "1\n2\r\nc\n3\n"),
        ("a\r\nb", " b\n+c", "a\r\nb\r\nc"),
        ("a\r\nb", "-b\n\\ No newline at end of file", "a"),
        ("a\r\n", "-a\r\n+1\r", "1\r\n"),
    ]);
}

#[test]
fn the_envelope_is_read_leniently() {
    let plain = wrap("*** Update File: f\n@@\n a\n\n-b\n+2");
    let variants = [
        format!("\n\n  {plain}  \n\n"),
        format!("<<'EOF'\n{plain}\nEOF\n"),
        format!("apply_patch << \"PATCH\"\n{plain}\nPATCH"),
        format!("\u{feff}{}\r\n", plain.replace('\n', "\r\n")),
        format!("    {}", plain.replace('\n', "\n    ")),
        plain.replace("*** Update File: f", "\n *** Update File:f \n"),
    ];
    for patch in variants {
        assert_eq!(run(b"a\n\nb\n", &patch).unwrap(), b"a\n\n2\n", "{patch}");
    }
    let added = wrap("*** Add File: f\n+a\n\n+\n+b\n");
    assert_eq!(run(b"", &added).unwrap(), b"a\n\n\nb\n");
    assert_eq!(run(b"", &added.replace('\n', "\r\n")).unwrap(), b"a\n\n\nb\n");
    assert_eq!(run(b"", &wrap("*** Add File: f.bat\n+a\r")).unwrap(), b"a\r\n");
}

#[test]
fn errors_say_what_to_fix_without_quoting_the_file() {
    let update = |hunks| wrap(&format!("*** Update File: f\n{hunks}"));
    let cases = [
        (String::new(), "line 1 of the patch: the first line must be"),
        (format!("cd sub && apply_patch <<E\n{}\nE", update("-a")), "the first line must be"),
        ("*** Begin Patch\n*** Add File: f\n+cut".into(), "line 3 of the patch: the last line must be"),
        (wrap(""), "names no file"),
        (wrap("*** Rename File: f"), "line 2 of the patch: expected `*** Add File:`"),
        (wrap("*** Add File: folder/"), "expected the path of a file"),
        (wrap("*** Add File: f\nbare"), "start with `+`, but found: bare"),
        (update("@@"), "the update of f has no hunk"),
        (update("@@\n a\né"), "line 5 of the patch: a hunk's lines start with"),
        (
            update("-a\n@@\n b\n-typo"),
            "f, hunk 2: the file has no line `typo`; read it again. The hunk expects:\nb\ntypo",
        ),
        (update(" b\n-a"), "hunk 1: these lines were not found"),
        (update("@@ nowhere\n-a"), "the line after `@@` was not found:\nnowhere"),
        (update("-b\n@@\n-a"), "keep the file's order"),
        (update("-b\n@@ a\n+new"), "an earlier hunk has passed"),
        (update("-a\n*** End of File"), "do not end the file"),
        (update(&"@@\n+x\n".repeat(10_001)), "too large"),
    ];
    for (patch, expected) in cases {
        let error = run(b"a\nsecret\nb\n", &patch).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("secret"), "{error}");
    }
}

/// Comparing line by line at each position would take billions of steps in either case.
#[test]
fn large_inputs_stay_fast() {
    let file = ("a\n".repeat(19_999) + "b\n").repeat(10);
    assert!(matches!(edit(&file, &"-a\n".repeat(20_000)), Err(PatchError::Mismatch { .. })));

    let file: String = (0..100_000).map(|number| format!("  line {number}\n")).collect();
    let hunks: String = (0..5_000).map(|number| format!("@@\n-line {}\n", number * 20)).collect();
    assert_eq!(edit(file, &hunks).unwrap().iter().filter(|&&byte| byte == b'\n').count(), 95_000);
}

#[test]
fn hunks_that_each_cost_a_pass_over_the_file_are_refused() {
    let file = "fn first() {\n".to_owned() + &format!("{}\n", "x".repeat(500)).repeat(10_000);
    let hunk = format!("@@ fn first\n-{}\n", "x".repeat(500));
    for hunks in [hunk.repeat(9_000), hunk.clone() + &"@@ fn first\n".repeat(9_000) + &hunk] {
        assert!(matches!(edit(&file, &hunks), Err(PatchError::Refused { reason: Refusal::LongSearch, .. })));
    }
}

const SAMPLE_FILE: &str = "class A:\n    def f():\n        é = 1\n\n    def g():\r\n        return 2";
const SAMPLE_PATCH: &str = "*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ class A:\n@@ def f\n\
                            -        é = 1\n+        é = 2\n\n@@ -5,2 +5,2 @@\n     def g():\n-        return 2\n\
                            +        return 3\n*** End of File\n*** Add File: h\n+new\n*** Delete File: i\n\
                            *** End Patch";

/// Cuts `length` characters at `at`, and puts there either `text` or a copy of what is at `source`.
fn mutate(patch: String, (at, length, source, text): (Index, usize, Index, Option<String>)) -> String {
    let mut characters: Vec<char> = patch.chars().collect();
    let span = |index: Index, length: usize| {
        let start = index.index(characters.len() + 1);
        start..(start + length).min(characters.len())
    };
    let (cut, copied) = (span(at, length), span(source, 24));
    let new: Vec<char> = text.map_or_else(|| characters[copied].to_vec(), |text| text.chars().collect());
    characters.splice(cut, new);
    characters.into_iter().collect()
}

#[derive(Debug, Clone)]
enum Fate {
    Keep,
    Remove,
    Replace(String),
    Follow(String),
}

const NOISE: &[&[u8]] = &[b"", b" ", b"\xff", b"\ra"];

fn fate() -> impl Strategy<Value = Fate> {
    let text = "[ a-c*@+é-]{1,5}";
    prop_oneof![5 => Just(Fate::Keep), 1 => Just(Fate::Remove), 1 => text.prop_map(Fate::Replace), 1 => text.prop_map(Fate::Follow)]
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn random_edits_change_exactly_their_own_bytes(
        lines in prop::collection::vec((prop::sample::select(NOISE), any::<bool>(), fate()), 1..20),
        bom in prop::sample::select(&["", "\u{feff}"][..]),
        unterminated in prop::sample::select(&["", "tail"][..]),
    ) {
        let (mut file, mut expected) = (bom.as_bytes().to_vec(), bom.as_bytes().to_vec());
        let mut hunks = String::new();
        for (number, (noise, is_crlf, fate)) in lines.iter().enumerate() {
            let text = [number.to_string().as_bytes(), noise].concat();
            let end: &[u8] = if *is_crlf { b"\r\n" } else { b"\n" };
            let (old, seen) = ([&text, end].concat(), String::from_utf8_lossy(&text));
            file.extend(&old);
            let (hunk, new) = match fate {
                Fate::Keep => (format!(" {seen}"), old),
                Fate::Remove => (format!("-{seen}"), Vec::new()),
                Fate::Replace(new) => (format!("-{seen}\n+{new}"), [new.as_bytes(), end].concat()),
                Fate::Follow(new) => (format!(" {seen}\n+{new}"), [&old, new.as_bytes(), end].concat()),
            };
            hunks += &format!("@@\n{hunk}\n");
            expected.extend(new);
        }
        file.extend(unterminated.bytes());
        expected.extend(unterminated.bytes());
        prop_assert_eq!(edit(file, &hunks).unwrap(), expected);
    }

    #[test]
    fn no_hunks_panic_or_lose_a_line(
        file in "([ab ]?\n){0,8}",
        hunks in r"((@@|@@ a|@@ b|[ -][ab]?|[ -]a|\+n||\*\*\* End of File)\n){0,8}",
    ) {
        if let Ok(edited) = edit(&file, &hunks) {
            let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
            let lines = String::from_utf8(edited).unwrap().lines().count();
            prop_assert_eq!(lines + count('-'), file.lines().count() + count('+'));
        }
    }

    #[test]
    fn context_may_be_padded_differently_and_keeps_its_own_padding(
        lines in prop::collection::vec((["[ \t]{0,3}"; 4], any::<bool>()), 1..12),
    ) {
        let (mut file, mut hunk, mut expected) = (String::new(), String::new(), String::new());
        for (number, ([left, right, sent_left, sent_right], is_followed)) in lines.iter().enumerate() {
            let line = format!("{left}line {number}{right}\n");
            file += &line;
            expected += &line;
            hunk += &format!(" {sent_left}line {number}{sent_right}\n");
            if *is_followed {
                expected += "\tnew \n";
                hunk += "+\tnew \n";
            }
        }
        prop_assert_eq!(edit(file, &hunk).unwrap(), expected.into_bytes());
    }

    #[test]
    fn a_mutated_patch_applies_or_says_where_it_is_wrong(
        mutations in prop::collection::vec(
            (any::<Index>(), 0..12_usize, any::<Index>(), prop::option::weighted(0.8, r"([\n\r\x00 @*+-]|\PC){0,2}")),
            0..4,
        ),
    ) {
        let is_intact = mutations.is_empty();
        let patch = mutations.into_iter().fold(SAMPLE_PATCH.to_owned(), mutate);
        let lines = 1..=patch.split('\n').count();
        match run(SAMPLE_FILE.as_bytes(), &patch) {
            Ok(_) => prop_assert!(patch.contains("*** Begin Patch") && patch.contains("*** End Patch")),
            Err(PatchError::Syntax { line: place, .. } | PatchError::Mismatch { hunk: place, .. }) => {
                prop_assert!(!is_intact && lines.contains(&place));
            }
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn no_text_panics(
        file in prop::collection::vec(any::<u8>(), 0..20),
        body in r"(\*\*\* (Add File:|Update File: f\n|Delete File:|Move to:|End of File|End Patch)|@@|<<|[\n\r +-]|\n|\PC){0,16}",
    ) {
        for patch in [wrap(&body), format!("\u{a0}{}", wrap(&body)), body] {
            if let Err(PatchError::Syntax { line, .. }) = run(&file, &patch) {
                prop_assert!((1..=patch.split('\n').count()).contains(&line));
            }
        }
    }
}
