//! Keeps secrets out of what a client is shown, and placeholders out of what it writes back.

use serde_json::Value;

use crate::provider::may_be_a_pasted_key;

pub const PLACEHOLDER: &str = "[redacted]";

/// Any value in these tables may be a credential, whatever its name.
const SECRET_TABLES: &[&str] = &["http_headers", "headers", "query_params", "env"];
const PUBLIC_ENTRIES: &[&str] = &["api-version", "anthropic-version", "anthropic-beta", "content-type", "user-agent"];
const SECRET_ENDINGS: &[&str] =
    &["auth", "authorization", "cookie", "credential", "credentials", "key", "passwd", "password", "secret", "token"];

/// `value` as it may be shown, if it stands at `path`.
pub fn shown(path: &[&str], value: &Value) -> Value {
    match value {
        Value::Object(table) => {
            table.iter().map(|(key, value)| (key.clone(), shown(&[path, &[key]].concat(), value))).collect()
        }
        Value::Array(items) => {
            let before = [None].into_iter().chain(items.iter().map(Value::as_str));
            let item = |(item, before): (&Value, Option<&str>)| match item {
                Value::String(_) if before.is_some_and(announces_secret) => PLACEHOLDER.into(),
                _ => shown(path, item),
            };
            items.iter().zip(before).map(item).collect()
        }
        Value::String(text) if text.is_empty() => value.clone(),
        Value::String(_) | Value::Number(_) if is_secret(path, value.as_str().unwrap_or_default()) => {
            PLACEHOLDER.into()
        }
        Value::String(text) if path.last().is_some_and(|key| is_prose(key)) => text.as_str().into(),
        Value::String(text) => without_embedded_secret(text).into(),
        _ => value.clone(),
    }
}

/// `written`, with each placeholder replaced by the `stored` value that it was shown for. Nothing if there is none.
pub fn restored(path: &[&str], written: &Value, stored: &Value) -> Option<Value> {
    if !holds_placeholder(written) {
        return Some(written.clone());
    }
    match (written, shown(path, stored)) {
        (_, shown) if shown == *written => Some(stored.clone()),
        (Value::Object(table), _) => (table.iter())
            .map(|(key, value)| Some((key.clone(), restored(&[path, &[key]].concat(), value, &stored[key])?)))
            .collect(),
        (Value::Array(items), Value::Array(shown)) => {
            // After the first difference, nothing says which secret a placeholder stands for.
            let same = items.iter().zip(&shown).take_while(|(item, shown)| item == shown).count();
            let kept = stored.as_array()?.iter().take(same);
            (!items[same..].iter().any(holds_placeholder)).then(|| kept.chain(&items[same..]).cloned().collect())
        }
        _ => None,
    }
}

fn holds_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) if text.contains(char::is_whitespace) => text.trim_end().ends_with(PLACEHOLDER),
        Value::String(text) => text.contains(PLACEHOLDER),
        Value::Array(items) => items.iter().any(holds_placeholder),
        Value::Object(table) => table.values().any(holds_placeholder),
        _ => false,
    }
}

fn is_secret(path: &[&str], text: &str) -> bool {
    match path {
        [.., "env_key" | "bearer_token_env_var"] | [.., "env_http_headers", _] => may_be_a_pasted_key(text),
        [.., table, name] if SECRET_TABLES.contains(table) => !PUBLIC_ENTRIES.contains(&&*name.to_lowercase()),
        [.., "shell_environment_policy", "filters", _] => false,
        [.., "shell_environment_policy", "set", name] => name.split('_').any(names_secret),
        [.., name] => !text.is_empty() && names_secret(name),
        [] => false,
    }
}

fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_prose(key: &str) -> bool {
    key.ends_with("instructions") || key.ends_with("prompt")
}

/// As `--api-key` does for the argument after it.
fn announces_secret(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains('=') && (names_secret(argument) || argument == "--header")
}

/// Covers `--token=x`, `Authorization: x`, and a URL's user and query.
fn without_embedded_secret(text: &str) -> String {
    if let Some((end, _)) = text.match_indices(['=', ':']).find(|(end, _)| names_secret(&text[..*end]))
        && !text[..end].contains("://")
    {
        return format!("{}{PLACEHOLDER}", &text[..=end]);
    }
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    if text.contains(char::is_whitespace) && rest.contains(['@', '?']) {
        return PLACEHOLDER.to_owned();
    }
    let (address, query) =
        rest.split_once('?').map_or((rest, String::new()), |(it, _)| (it, format!("?{PLACEHOLDER}")));
    match address.rsplit_once('@') {
        Some((_, place)) => format!("{scheme}://{PLACEHOLDER}@{place}{query}"),
        None => format!("{scheme}://{address}{query}"),
    }
}
