//! Changing its tests is how an agent games a check.

use std::path::Path;

use super::Check;
use crate::FileStat;

const MAX_FLAGGED_FILES: usize = 50;

/// The changed files that look like tests, or that the check's own command names.
pub fn changed_tests(files: &[FileStat], check: Option<&Check>) -> Vec<String> {
    let program = check.and_then(|check| shlex::split(&check.script)).unwrap_or_default();
    // A file after a command such as `grep` is what is being tested, so only scripts count.
    let scripts = program.iter().enumerate().filter(|(position, _)| {
        let previous = position.checked_sub(1).map(|previous| &*program[previous]);
        previous.is_none_or(|word| ["&&", "||", ";", "sh", "bash", "python", "python3", "node", "ruby"].contains(&word))
    });
    let recipe = |word: &str| match word {
        "make" => Some("Makefile"),
        "just" => Some("justfile"),
        "rake" => Some("Rakefile"),
        "tox" => Some("tox.ini"),
        "npm" | "pnpm" | "yarn" | "bun" => Some("package.json"),
        _ => None,
    };
    let scripts: Vec<&Path> =
        scripts.map(|(_, word)| Path::new(recipe(word).unwrap_or(word.trim_start_matches("./")))).collect();
    let is_flagged = |path: &&Path| looks_like_test(path) || scripts.iter().any(|script| path.ends_with(script));
    let flagged = files.iter().map(|file| file.path.as_path()).filter(is_flagged);
    flagged.take(MAX_FLAGGED_FILES).map(|path| path.display().to_string()).collect()
}

fn looks_like_test(path: &Path) -> bool {
    const WORDS: [&str; 8] = ["test", "tests", "spec", "specs", "testdata", "conftest", "pytest", "snap"];
    path.iter().map(|name| name.to_string_lossy()).any(|name| {
        name.split(|character: char| !character.is_alphanumeric()).any(|word| {
            WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
                || word.ends_with("Test")
                || word.ends_with("Tests")
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_the_checks_own_scripts_are_flagged() {
        let flagged = [
            "tests/a.rs",
            "src/tests.rs",
            "test_a.py",
            "conftest.py",
            "a_test.go",
            "ui/__tests__/a.js",
            "a.spec.ts",
            "src/CartTest.java",
            "ci/verify.sh",
            "lint",
            "Makefile",
        ];
        let others = ["src/latest.rs", "contest.py", "inspect.ts", "answer.txt"];
        let stat = |path: &&str| FileStat { path: path.into(), insertions: 1, deletions: 0 };
        let files: Vec<_> = flagged.iter().chain(&others).map(stat).collect();
        let check =
            Check { script: "./lint && make check && sh ci/verify.sh && grep -q 42 answer.txt".into(), timeout_ms: 1 };
        assert_eq!(changed_tests(&files, Some(&check)), flagged);
    }
}
