//! One line from a client, judged against a plain JSON parser.
#![no_main]

use rookery_protocol::{
    InitializeParams, Request, ThreadForkParams, ThreadItemsListParams, ThreadListParams, ThreadStartParams,
    TurnStartParams,
    rpc::{self, Message, RequestId},
};
use serde_json::{Value, json, value::RawValue};

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let leading_id = rpc::leading_id(line);
    let message = match Message::parse(line) {
        Ok(message) => message,
        Err(refusal) => return assert_one_line(&rpc::error_line(refusal.id.as_ref(), &refusal.error)),
    };
    // A raw payload may hold what a `Value` cannot, such as the number 1e999.
    if let Ok(plain) = serde_json::from_slice::<Value>(line) {
        let (id, method) = match &message {
            Message::Request { id, method, .. } => (json!(id), json!(method)),
            Message::Notification { method, .. } => (Value::Null, json!(method)),
            Message::Response { id, .. } => (json!(id), Value::Null),
        };
        assert_eq!((&plain["id"], &plain["method"]), (&id, &method));
    }
    if let Message::Request { id, method, params } = message {
        assert_eq!(leading_id.as_ref(), Some(&id), "the id would be lost if this line were broken further on");
        check_cuts(line.trim_ascii_end(), &id);
        check_rewritten(&id, &method);
        check_params::<InitializeParams>(params);
        check_params::<ThreadStartParams>(params);
        check_params::<ThreadForkParams>(params);
        check_params::<ThreadListParams>(params);
        check_params::<ThreadItemsListParams>(params);
        check_params::<TurnStartParams>(params);
    }
});

/// A request that is cut off is refused, and never under the id of another request.
fn check_cuts(line: &[u8], id: &RequestId) {
    for end in (0..line.len()).rev().step_by(line.len().div_ceil(16)) {
        let refusal = Message::parse(&line[..end]).expect_err("a part of a request is no message");
        assert!(refusal.id.as_ref().is_none_or(|refused| refused == id), "cut at {end}: {refusal:?}");
    }
}

fn check_rewritten(id: &RequestId, method: &str) {
    let line = rpc::request_line(id, method, &json!({}));
    assert_one_line(&line);
    let again = Message::parse(&line);
    assert!(matches!(&again, Ok(Message::Request { id: same, method: name, .. }) if same == id && name == method));
}

/// What is accepted means the same once written again, and a refusal is short.
fn check_params<R: Request + PartialEq + std::fmt::Debug>(params: Option<&RawValue>) {
    match rpc::parse_params::<R>(R::METHOD, params) {
        Ok(parsed) => {
            let written = serde_json::value::to_raw_value(&parsed).expect("what was read can be written");
            let again = rpc::parse_params::<R>(R::METHOD, Some(&written)).expect("what was written can be read");
            assert!(again == parsed || has_fraction(&json!(parsed)), "{parsed:?} became {again:?}");
        }
        Err(refusal) => assert!(refusal.code == rpc::Error::INVALID && refusal.message.chars().count() < 600),
    }
}

/// The JSON library may read these one digit off.
fn has_fraction(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.iter().any(has_fraction),
        Value::Object(members) => members.values().any(has_fraction),
        other => other.is_f64(),
    }
}

fn assert_one_line(line: &[u8]) {
    let text = str::from_utf8(line).expect("a line is UTF-8");
    assert_eq!(text.find(['\n', '\r', '\u{2028}', '\u{2029}']), Some(text.len() - 1));
}
