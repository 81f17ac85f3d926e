//! Anthropic refuses an output schema with a keyword that it cannot enforce, so the model is told those in words.

use rookery_domain::Json;
use serde_json::{Map, Value};

use crate::tools::{has_type, subschemas};

const KEYWORDS: &[&str] = &[
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "allOf",
    "enum",
    "const",
    "$ref",
    "$defs",
    "definitions",
    "title",
    "description",
];
const FORMATS: &[&str] = &["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

pub fn accepted(given: &Json) -> Json {
    let Ok(mut schema) = serde_json::from_str(given.0.get()) else { return given.clone() };
    simplify(&mut schema);
    Json::from(&schema)
}

fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if !keywords.contains_key("anyOf")
        && let Some(alternatives) = keywords.shift_remove("oneOf")
    {
        keywords.insert("anyOf".to_owned(), alternatives);
    }
    let (kept, unenforced): (Map<_, _>, Map<_, _>) =
        std::mem::take(keywords).into_iter().partition(|(keyword, value)| is_enforced(keyword, value));
    *keywords = kept;
    if !unenforced.is_empty() {
        let said = keywords.get("description").and_then(Value::as_str).map(|text| format!("{text}\n\n"));
        let description = format!("{}{}", said.unwrap_or_default(), Value::Object(unenforced));
        keywords.insert("description".to_owned(), description.into());
    }
    if has_type(keywords, "object") {
        keywords.insert("additionalProperties".to_owned(), false.into());
    }
    subschemas(keywords).for_each(simplify);
}

fn is_enforced(keyword: &str, value: &Value) -> bool {
    match keyword {
        "format" => value.as_str().is_some_and(|format| FORMATS.contains(&format)),
        "minItems" => matches!(value.as_u64(), Some(0 | 1)),
        _ => KEYWORDS.contains(&keyword),
    }
}
