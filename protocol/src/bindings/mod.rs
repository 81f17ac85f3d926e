//! The protocol for other languages: one JSON Schema made from the wire types, and TypeScript made from that.

mod typescript;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
pub use typescript::typescript;

use crate::{ChatgptAuthTokens, TokensRefreshParams, approval, method, notification, rpc};

/// Collects methods. A type is described as it is read or as it is written, by the way that it travels: a field that a
/// client may leave out is one that the server always sends.
pub(crate) struct Catalog {
    read: SchemaGenerator,
    written: SchemaGenerator,
    client_requests: Map<String, Value>,
    server_requests: Map<String, Value>,
    notifications: Map<String, Value>,
}

impl Catalog {
    pub fn client_request<Params: JsonSchema, Response: JsonSchema>(&mut self, method: &str) {
        let call = call(self.read.subschema_for::<Params>(), self.written.subschema_for::<Response>());
        self.client_requests.insert(method.into(), call);
    }

    pub fn server_request<Params: JsonSchema, Response: JsonSchema>(&mut self, method: &str) {
        let call = call(self.written.subschema_for::<Params>(), self.read.subschema_for::<Response>());
        self.server_requests.insert(method.into(), call);
    }

    pub fn notification<Params: JsonSchema>(&mut self, method: &str) {
        self.notifications.insert(method.into(), self.written.subschema_for::<Params>().into());
    }
}

/// Every type, a map of the methods of each kind, and a union of the messages of each kind. It is draft 7, which most
/// generators read.
pub fn json_schema() -> Value {
    let mut catalog = Catalog {
        read: SchemaSettings::draft07().for_deserialize().into_generator(),
        written: SchemaSettings::draft07().for_serialize().into_generator(),
        client_requests: Map::new(),
        server_requests: Map::new(),
        notifications: Map::new(),
    };
    method::describe(&mut catalog);
    notification::describe(&mut catalog);
    approval::describe(&mut catalog);
    catalog.server_request::<TokensRefreshParams, ChatgptAuthTokens>(TokensRefreshParams::METHOD);

    let Catalog { mut read, mut written, client_requests, server_requests, notifications } = catalog;
    let id = read.subschema_for::<rpc::RequestId>();
    let request = |(method, call): (&String, &Value)| {
        object(json!({"id": id, "method": constant(method), "params": call["properties"]["params"]}))
    };
    let notice = |(method, params): (&String, &Value)| object(json!({"method": constant(method), "params": params}));
    let mut definitions = written.take_definitions(true);
    // A type that travels both ways is described as it is read, which is true of what is written too.
    definitions.extend(read.take_definitions(true));
    let by_kind = [
        ("ClientRequest", client_requests.iter().map(request).collect::<Vec<_>>(), client_requests),
        ("ServerRequest", server_requests.iter().map(request).collect(), server_requests),
        ("ServerNotification", notifications.iter().map(notice).collect(), notifications),
    ];
    let mut kinds = Vec::new();
    for (name, messages, methods) in by_kind {
        definitions.insert(name.into(), json!({ "oneOf": messages }));
        definitions.insert(format!("{name}Map"), object(methods.into()));
        kinds.push(json!({ "$ref": format!("#/definitions/{name}") }));
    }
    definitions.sort_keys();
    definitions.iter_mut().for_each(|(name, definition)| title_variants(name, definition));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "RookeryMessage",
        "anyOf": kinds,
        "definitions": definitions,
    })
}

/// Generators number the variants of a union that have no title. These read `TextUserInput`.
fn title_variants(union: &str, definition: &mut Value) {
    let capitalised = |word: &str| {
        word.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c }).collect::<String>()
    };
    for variant in definition.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let tag = ["type", "method"].into_iter().find_map(|field| variant["properties"][field]["const"].as_str());
        if let Some(words) = tag.map(|tag| tag.split(['/', '_']).map(capitalised).collect::<String>()) {
            variant["title"] = format!("{words}{union}").into();
        }
    }
}

fn call(params: Schema, result: Schema) -> Value {
    object(json!({"params": params, "result": result}))
}

fn constant(text: &str) -> Value {
    json!({"type": "string", "const": text})
}

/// An object that has all of these properties.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_optional_on_the_way_in_and_null_on_the_way_out() {
        let definitions = &json_schema()["definitions"];
        let required = |name: &str| definitions[name]["required"].as_array().unwrap().clone();
        assert_eq!(required("TurnStartParams"), ["threadId", "input"]);
        assert!(required("Thread").contains(&json!("name")));
        assert!(!required("Thread").contains(&json!("seq")));
    }

    /// Schemars numbers the second type of a name, and each direction would number them in its own order.
    #[test]
    fn no_two_types_share_a_name() {
        let schema = json_schema();
        let definitions = schema["definitions"].as_object().unwrap();
        let is_second = |name: &&String| name.strip_suffix('2').is_some_and(|first| definitions.contains_key(first));
        assert_eq!(definitions.keys().find(is_second), None);
    }
}
