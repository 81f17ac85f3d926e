//! Comparing JSON with a pattern that names only what matters.

use serde_json::Value;

/// Objects may have more keys than the pattern. All else, the length of a list too, must be equal.
pub fn is_like(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(value), Value::Object(pattern)) => {
            pattern.iter().all(|(key, pattern)| value.get(key).is_some_and(|value| is_like(value, pattern)))
        }
        (Value::Array(values), Value::Array(patterns)) => {
            values.len() == patterns.len() && values.iter().zip(patterns).all(|(value, like)| is_like(value, like))
        }
        _ => value == pattern,
    }
}

#[track_caller]
pub fn assert_like(value: &Value, pattern: Value) {
    assert!(is_like(value, &pattern), "expected something like {pattern:#}\nbut found {value:#}");
}

/// What each element of a list has at a JSON pointer, such as `/item/id`.
#[track_caller]
pub fn column(list: &Value, pointer: &str) -> Vec<Value> {
    let list = list.as_array().unwrap_or_else(|| panic!("expected a list but found {list:#}"));
    list.iter().map(|element| element.pointer(pointer).cloned().unwrap_or_default()).collect()
}
