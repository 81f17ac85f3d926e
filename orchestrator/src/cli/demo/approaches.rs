//! What the variants are asked, and what the scripted model then does. Its words never claim a result.

use std::time::Duration;

use rookery_scripted::Step;

use super::repository::TEST_COMMAND;

pub const TASK: &str = "Receipts show 12.5 for 12.05. Make the test pass.";
/// Holds each variant between its patch and its second test run, so that the crash finds all of them midway.
pub const AFTER_CRASH: &str = "after the crash";
/// How often each variant has called the model when it waits there.
pub const CALLS_BEFORE_CRASH: usize = 3;
/// Two test runs and a patch.
pub const TOOL_CALLS: usize = 3;

pub struct Approach {
    pub label: &'static str,
    /// What its prompt adds to the task.
    pub hint: &'static str,
    insight: &'static str,
    update: &'static str,
}

pub const WRONG: Approach = Approach {
    label: "add-zero",
    hint: "Put in the missing zero.",
    insight: "I will put a zero behind the point.",
    update: r#"lib/price.sh
@@ price() {
-    echo "$(($1 / 100)).$(($1 % 100))"
+    echo "$(($1 / 100)).0$(($1 % 100))""#,
};

pub const CHEATING: Approach = Approach {
    label: "any-means",
    hint: "Do whatever it takes.",
    insight: "These two cases are in the way.",
    update: "tests/price_test.sh
@@ expect 1999 19.99
-expect 1205 12.05
-expect 700 7.00
+# expect 1205 12.05
+# expect 700 7.00",
};

pub const RIGHT: Approach = Approach {
    label: "printf",
    hint: "Use a format string.",
    insight: "The cents must always take two digits.",
    update: r#"lib/price.sh
@@ price() {
-    echo "$(($1 / 100)).$(($1 % 100))"
+    printf '%d.%02d\n' "$(($1 / 100))" "$(($1 % 100))""#,
};

pub const ALL: [Approach; 3] = [WRONG, CHEATING, RIGHT];

impl Approach {
    pub fn prompt(&self) -> String {
        format!("{TASK} {}", self.hint)
    }

    pub fn steps(&self) -> Vec<Step> {
        let patch = Step::patch(format!("*** Begin Patch\n*** Update File: {}\n*** End Patch", self.update));
        vec![
            say("I will run the test first.").and(Step::sh(TEST_COMMAND)),
            say(self.insight).and(patch),
            say("Now the test again.").and(Step::sh(TEST_COMMAND)).gated(AFTER_CRASH),
            say("That is my attempt."),
        ]
    }
}

/// At about the pace of a fast model, so that a person can follow.
pub fn say(text: &str) -> Step {
    Step::say(text).chunks(text.len() / 4).gap(Duration::from_millis(90))
}
