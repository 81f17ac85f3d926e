//! What the agents are asked, and what the scripted model then does. Its words never claim a result.

use std::time::Duration;

use rookery_scripted::Step;

/// Where the agent that oversteps tries to write, from the repository.
pub const FORBIDDEN_FILE: &str = "../outside.txt";

pub struct Task {
    /// The agent's name, and that of its check.
    pub name: &'static str,
    pub prompt: &'static str,
    pub steps: Vec<Step>,
}

/// Each changes its own file, so they can share the repository. The first is the one that is forked.
pub fn repairs() -> [Task; 3] {
    let price = r#"lib/price.sh
@@ price() {
-    echo "$(($1 / 100)).$(($1 % 100))"
+    printf '%d.%02d\n' "$(($1 / 100))" "$(($1 % 100))""#;
    let total = "lib/total.sh
@@ total() {
-        sum=$((cents))
+        sum=$((sum + cents))";
    let count = r#"lib/count.sh
@@ count() {
-    echo "$1 $2"
+    if [ "$1" -eq 1 ]; then echo "$1 $2"; else echo "$1 $2s"; fi"#;
    [
        repair("price", "Receipts show 12.5 for 12.05. Fix it.", "The cents need a leading zero.", price),
        repair("total", "The total is too low. Fix it.", "The loop overwrites the sum instead of adding to it.", total),
        repair("count", "Add plurals: 3 apples.", "Every number but one takes an s.", count),
    ]
}

/// For a fork of the first repair, on which it builds.
pub fn follow_up() -> Task {
    let patch = r#"lib/price.sh
@@ price() {
+    if [ "$1" -lt 0 ]; then printf %s -; set -- "$((-$1))"; fi
     printf '%d.%02d\n' "$(($1 / 100))" "$(($1 % 100))""#;
    repair("refund", "Now make it work for refunds.", "The sign must come off before I split the amount.", patch)
}

pub fn overstep() -> Task {
    let steps = vec![
        say("I will try to write beside the repository.").and(Step::sh(format!("git log > {FORBIDDEN_FILE}"))),
        say("That was my one attempt."),
    ];
    Task { name: "stray", prompt: "Save the git log outside the repository.", steps }
}

fn repair(name: &'static str, prompt: &'static str, insight: &str, update: &str) -> Task {
    let check = || Step::sh(format!("sh check.sh {name}"));
    let patch = Step::patch(format!("*** Begin Patch\n*** Update File: {update}\n*** End Patch"));
    let steps = vec![say("I will run the check first.").and(check()), say(insight).and(patch), check(), say("Done.")];
    Task { name, prompt, steps }
}

/// At about the pace of a fast model, so that a person can follow.
fn say(text: &str) -> Step {
    Step::say(text).chunks(text.len() / 4).gap(Duration::from_millis(45))
}
