//! An answer that is no valid message would be skipped as noise, and its call would wait in vain.

use rmcp::ErrorData;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

/// The message of the error that stands in for it.
pub const GARBLED: &str = "gave an answer that is not a valid JSON-RPC message";

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    result: Option<IgnoredAny>,
    error: Option<ErrorData>,
}

/// An error for the request that `line` was meant to answer, if it is garbled and still says which.
pub fn stand_in(line: &[u8]) -> Option<Vec<u8>> {
    let line = line.trim_ascii_start();
    let is_answer = |message: Envelope| message.result.is_some() || message.error.is_some();
    // Without its line break, it is a piece of one that is too long.
    if !line.starts_with(b"{") || !line.ends_with(b"\n") || serde_json::from_slice(line).is_ok_and(is_answer) {
        return None;
    }
    let members = members(line);
    let value = |wanted: &str| members.iter().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| *value);
    // A line of a log may have an id too, and the server's own requests have.
    let is_meant_as_answer = value("method").is_none() && value("jsonrpc").is_some();
    let id = value("id").filter(|_| is_meant_as_answer)?.trim_ascii_start();
    let digits = id.split(|byte| !byte.is_ascii_digit()).next()?;
    let id: u64 = str::from_utf8(digits).ok()?.parse().ok()?;
    let error = ErrorData::parse_error(GARBLED, None);
    Some(format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": error})).into_bytes())
}

/// The outermost object's names, each with all that follows its colon. It takes whatever bytes come, and Python's quotes.
fn members(line: &[u8]) -> Vec<(&[u8], &[u8])> {
    const MOST: usize = 16;
    let (mut members, mut depth, mut rest) = (Vec::new(), 0, line);
    while let Some((&byte, after)) = rest.split_first().filter(|_| members.len() < MOST) {
        rest = after;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' | b'\'' => {
                let mut is_escaped = false;
                let closes = |next: &u8| {
                    let closes = *next == byte && !is_escaped;
                    is_escaped = *next == b'\\' && !is_escaped;
                    closes
                };
                let Some(length) = after.iter().position(closes) else { break };
                rest = &after[length + 1..];
                let value = rest.trim_ascii_start().strip_prefix(b":").filter(|_| depth == 1);
                members.extend(value.map(|value| (&after[..length], value)));
            }
            _ => {}
        }
    }
    members
}
