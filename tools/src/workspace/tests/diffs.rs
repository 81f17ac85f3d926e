//! Diffs and counts of lines.

use std::fs;

use rookery_domain::FileSpan;

use super::{Project, sh, tree};
use crate::workspace::limits::MAX_DIFF_BYTES;

fn counts(project: &Project, spans: &[FileSpan]) -> Vec<String> {
    let stats = project.workspaces.stat(spans).unwrap();
    stats.iter().map(|stat| format!("{} +{} -{}", stat.path.display(), stat.insertions, stat.deletions)).collect()
}

#[test]
fn git_applies_the_diff() {
    let project = Project::repository(
        "seq 20 > text; echo 1 > gone; echo 1 > mode; echo 1 > kind; ln -s a link; printf 'a\\r\\nb' > crlf; echo 1 > dir
         printf '\\351\\n' | tee latin latin-gone",
    );
    let span = project.turn(
        r#"sed -i s/^7/seven/ text; rm gone kind link dir; chmod +x mode; ln -s text kind; ln -s b link; printf 'a\r\nc' > crlf
           seq 300 >> latin; chmod +x latin; mv latin-gone latin-new; mkdir dir; touch dir/empty; echo 1 > "$(printf 'caf\351\n "x"')"; echo 1 > 'a b'"#,
    );
    let copy = project.fork(&span.before);
    fs::write(project.root.with_file_name("diff"), project.workspaces.diff(&[span]).unwrap()).unwrap();
    sh(copy.path(), &format!("git apply {}", project.root.with_file_name("diff").display()));
    assert_eq!(tree(copy.path()), project.tree());
}

#[test]
fn the_net_effect_leaves_out_what_happened_between_spans() {
    let project = Project::plain("seq 5 > a");
    let first = project.turn("sed -i s/1/one/ a; echo x > passing");
    project.sh("sed -i s/3/user/ a; echo x > mine");
    let spans = [first, project.turn("sed -i s/5/five/ a; rm passing")];
    let expected = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,5 +1,5 @@\n-1\n+one\n 2\n 3\n 4\n-5\n+five\n";
    assert_eq!(project.workspaces.diff(&spans).unwrap(), expected);
    assert_eq!(counts(&project, &spans), ["a +2 -2"]);
    assert_eq!(project.workspaces.diff(&[]).unwrap(), "");
}

#[test]
fn what_a_diff_cannot_hold_is_named() {
    let project = Project::plain("");
    let spans = [project.turn(&format!(
        "printf '\\0' > binary; head -c {MAX_DIFF_BYTES} /dev/zero | tr '\\0' x > long; echo 1 > small"
    ))];
    let expected = "# Not shown (binary or too large): binary\n\
                    # Not shown (the diff is too large): long\n\
                    diff --git a/small b/small\nnew file mode 100644\n--- /dev/null\n+++ b/small\n@@ -0,0 +1 @@\n+1\n";
    assert_eq!(project.workspaces.diff(&spans).unwrap(), expected);
    assert_eq!(counts(&project, &spans), ["binary +0 -0", "long +1 -0", "small +1 -0"]);
}
