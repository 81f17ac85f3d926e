//! Inputs that several topics use.

use rookery_scripted::Step;

pub const COMMAND_APPROVAL: &str = "item/commandExecution/requestApproval";

/// As much of an image as it takes to tell its type.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR";
pub const PNG_URL: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg==";

/// A patch that makes a file with the line `text`.
pub fn add_file(path: &str) -> Step {
    Step::patch(format!("*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch"))
}

/// A file in the cwd of a fork or a variant, if it exists.
pub fn read_in(owner: &serde_json::Value, name: &str) -> Option<String> {
    std::fs::read_to_string(cwd_of(owner).join(name)).ok()
}

pub fn cwd_of(owner: &serde_json::Value) -> &std::path::Path {
    owner["cwd"].as_str().unwrap().as_ref()
}
