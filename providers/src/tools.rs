//! Tools as plain functions, which every API takes.

use rookery_domain::{Json, ToolSpec};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

/// The schema of a tool's arguments. A free-form tool takes its text as one string.
pub fn parameters(spec: &ToolSpec) -> Json {
    let Some(given) = &spec.parameters else {
        return Json::from(&json!({
            "type": "object",
            "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
            "required": ["input"],
        }));
    };
    let mut schema: Value = serde_json::from_str(given.0.get()).unwrap_or_default();
    if complete(&mut schema) { Json::from(&schema) } else { given.clone() }
}

/// Gives each object its `properties` and each array its `items`, as some servers demand. Says if any lacked them.
fn complete(schema: &mut Value) -> bool {
    let Some(keywords) = schema.as_object_mut() else { return false };
    let mut has_changed = false;
    subschemas(keywords).for_each(|schema| has_changed |= complete(schema));
    for (kind, needed) in [("object", "properties"), ("array", "items")] {
        if has_type(keywords, kind) && !keywords.contains_key(needed) {
            keywords.insert(needed.to_owned(), json!({}));
            has_changed = true;
        }
    }
    has_changed
}

pub fn subschemas(keywords: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    keywords.iter_mut().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().collect(),
        ("anyOf" | "oneOf" | "allOf", Value::Array(listed)) => listed.iter_mut().collect(),
        ("items" | "additionalProperties", one) => vec![one],
        _ => Vec::new(),
    })
}

pub fn has_type(keywords: &Map<String, Value>, kind: &str) -> bool {
    keywords
        .get("type")
        .is_some_and(|of| of == kind || of.as_array().is_some_and(|all| all.iter().any(|of| of == kind)))
}

/// The text of a free-form tool that was called as a function.
pub fn unwrap(arguments: String) -> String {
    #[derive(Deserialize)]
    struct Wrapped {
        input: String,
    }
    serde_json::from_str(&arguments).map_or(arguments, |Wrapped { input }| input)
}

pub fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
        && text.trim_end().ends_with('}')
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
}
