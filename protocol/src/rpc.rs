//! JSON-RPC messages, one to a line. The `jsonrpc` member is accepted and never sent.

use std::{borrow::Cow, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

/// The longest line that is read. A pasted 20 MB image takes 27 MB.
pub const MAX_LINE_BYTES: usize = 128 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an id that is an integer or a string")]
pub enum RequestId {
    Integer(i64),
    String(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: i64,
    pub message: String,
    /// Details for programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<serde_json::Value>>,
}

impl Error {
    pub const PARSE: i64 = -32700;
    /// Also the code for bad parameters and unknown methods, since that is what Codex's clients match.
    pub const INVALID: i64 = -32600;
    pub const INTERNAL: i64 = -32603;
    /// The one code that clients retry.
    pub const OVERLOADED: i64 = -32001;

    pub fn invalid(message: impl ToString) -> Self {
        Self { code: Self::INVALID, message: message.to_string(), data: None }
    }

    pub fn internal(message: impl ToString) -> Self {
        Self { code: Self::INTERNAL, message: message.to_string(), data: None }
    }

    pub fn overloaded(message: impl ToString) -> Self {
        Self { code: Self::OVERLOADED, message: message.to_string(), data: None }
    }
}

/// One line, with its payload still raw, so that it is parsed once, into the type that its method names.
#[derive(Debug)]
pub enum Message<'a> {
    Request { id: RequestId, method: Cow<'a, str>, params: Option<&'a RawValue> },
    Notification { method: Cow<'a, str>, params: Option<&'a RawValue> },
    Response { id: RequestId, outcome: Result<&'a RawValue, &'a RawValue> },
}

/// A line that is no message. It has an id if one could be read.
#[derive(Debug)]
pub struct Malformed {
    pub id: Option<RequestId>,
    pub error: Error,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<RequestId>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// Tells `"result": null` from no result.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self, Malformed> {
        let line = without_bom(line);
        let refuse = |id, error| Malformed { id, error };
        // Serde would read an array as a struct's fields in order.
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err(refuse(None, Error::invalid("a message must be one JSON object on one line")));
        }
        let Envelope { id, method, params, result, error } = serde_json::from_slice(line).map_err(|cause| {
            let code = if cause.is_data() { Error::INVALID } else { Error::PARSE };
            refuse(
                leading_id(line),
                Error { code, ..Error::invalid(format!("the line is not a JSON-RPC message: {cause}")) },
            )
        })?;
        let Ok(method) = method.map(|raw| serde_json::from_str(raw.get())).transpose() else {
            return Err(refuse(id, Error::invalid("`method` must be a string")));
        };
        match (id, method, error.map(Err).or(result.map(Ok))) {
            (Some(id), Some(method), _) => Ok(Self::Request { id, method, params }),
            (None, Some(method), _) => Ok(Self::Notification { method, params }),
            (Some(id), None, Some(outcome)) => Ok(Self::Response { id, outcome }),
            (id, None, _) => Err(refuse(id, Error::invalid("a message needs a `method`, or an `id` and a `result`"))),
        }
    }
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

/// The id of a request whose line is broken or cut off further on, so that its sender does not wait for ever.
pub fn leading_id(line: &[u8]) -> Option<RequestId> {
    struct Members<'a>(&'a mut Option<RequestId>, &'a mut bool);

    impl<'de> de::Visitor<'de> for Members<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(name) = members.next_key::<String>()? {
                *self.1 |= name == "method";
                if name == "id" {
                    *self.0 = Some(members.next_value()?);
                } else {
                    members.next_value::<de::IgnoredAny>()?;
                }
            }
            Ok(())
        }
    }

    // A number that ends the line may have lost digits, and would then name another request.
    let last_digits = line.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let line = without_bom(&line[..line.len() - last_digits]);
    let (mut id, mut has_method) = (None, false);
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(Members(&mut id, &mut has_method));
    // Without a method it may be an answer, whose id is the other side's.
    id.filter(|_| has_method)
}

/// Reads a request's parameters. An error names the field at fault.
pub fn parse_params<T: de::DeserializeOwned>(method: &str, params: Option<&RawValue>) -> Result<T, Error> {
    let text = params.map_or("{}", RawValue::get);
    if !text.starts_with('{') {
        return Err(Error::invalid(format!("Invalid request: the params of {method} must be an object")));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|cause| {
        // Serde quotes the offending value, which may be megabytes long.
        let (field, cause) = (cause.path().to_string(), cause.inner().to_string());
        let field = if field == "." { String::new() } else { format!("{field:.100}: ") };
        Error::invalid(format!("Invalid request: bad params for {method}: {field}{cause:.400}"))
    })
}

pub fn request_line(id: &RequestId, method: &str, params: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Request<'a, T> {
        id: &'a RequestId,
        method: &'a str,
        params: &'a T,
    }
    line(&Request { id, method, params })
}

pub fn response_line(id: &RequestId, result: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Response<'a, T> {
        id: &'a RequestId,
        result: &'a T,
    }
    try_line(&Response { id, result }).unwrap_or_else(|cause| error_line(Some(id), &Error::internal(cause)))
}

pub fn error_line(id: Option<&RequestId>, error: &Error) -> Vec<u8> {
    line(&serde_json::json!({ "id": id, "error": error }))
}

/// One of our own messages as a line. Their paths came from JSON or were checked to be Unicode, so this cannot fail.
pub fn line(message: &impl Serialize) -> Vec<u8> {
    try_line(message).expect("wire types serialise")
}

fn try_line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(256);
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    escape_separators(&mut line, 0);
    Ok(line)
}

/// Appends `text` as it stands inside a JSON string, without the quotes.
pub fn push_escaped(line: &mut Vec<u8>, text: &str) {
    let start = line.len();
    serde_json::to_writer(&mut *line, text).expect("a string serialises");
    line.pop();
    line.remove(start);
    escape_separators(line, start);
}

/// U+2028 and U+2029 are legal in JSON, but Node's line reader splits on them.
fn escape_separators(line: &mut Vec<u8>, from: usize) {
    let separators: Vec<usize> = memchr::memchr_iter(0xE2, &line[from..])
        .filter(|at| matches!(line[from + at..], [_, 0x80, 0xA8 | 0xA9, ..]))
        .collect();
    if separators.is_empty() {
        return;
    }
    let text = line.split_off(from);
    let mut copied = 0;
    for at in separators {
        line.extend_from_slice(&text[copied..at]);
        line.extend_from_slice(if text[at + 2] == 0xA8 { br"\u2028" } else { br"\u2029" });
        copied = at + 3;
    }
    line.extend_from_slice(&text[copied..]);
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn refusal(line: &str) -> Malformed {
        Message::parse(line.as_bytes()).unwrap_err()
    }

    #[test]
    fn tells_the_three_kinds_apart() {
        let parse = |line: &'static str| Message::parse(line.as_bytes()).unwrap();
        assert!(matches!(parse(r#"{"jsonrpc":"2.0","id":"a","method":"m"}"#), Message::Request { params: None, .. }));
        assert!(matches!(parse("\u{feff}{\"method\":\"m\"}\r"), Message::Notification { .. }));
        assert!(matches!(parse(r#"{"id":1,"result":null}"#), Message::Response { outcome: Ok(_), .. }));
        assert!(matches!(parse(r#"{"id":1,"result":{},"error":{}}"#), Message::Response { outcome: Err(_), .. }));
    }

    #[test]
    fn a_refusal_keeps_the_id_when_there_is_one() {
        assert_eq!(refusal(r#"{"broken"#).error.code, Error::PARSE);
        assert_eq!(refusal(r#"[1,"m"]"#).id, None);
        assert_eq!(refusal(r#"{"id":7,"method":5}"#).id, Some(RequestId::Integer(7)));
        assert_eq!(refusal(r#"{"id":7}"#).id, Some(RequestId::Integer(7)));
        assert_eq!(refusal(r#"{"method":"m","id":7,"params":{"cut"#).id, Some(RequestId::Integer(7)));
        assert_eq!(refusal(r#"{"id":7,"result":{"cut"#).id, None);
    }

    #[test]
    fn an_id_that_is_cut_off_is_not_taken_for_another() {
        assert_eq!(refusal(r#"{"method":"m","id":12"#).id, None);
        assert_eq!(refusal(r#"{"method":"m","id":12,"params":34"#).id, Some(RequestId::Integer(12)));
    }

    #[test]
    fn an_id_is_found_behind_a_byte_order_mark() {
        assert_eq!(leading_id("\u{feff}{\"id\":7,\"method\":\"m\",".as_bytes()), Some(RequestId::Integer(7)));
    }

    #[test]
    fn bad_params_name_their_field() {
        let params = RawValue::from_string(r#"{"threadId":"../x"}"#.into()).unwrap();
        let error = parse_params::<crate::ThreadReadParams>("thread/read", Some(&params)).unwrap_err();
        assert!(error.message.contains(r#"threadId: invalid thread id "../x""#), "{error}");
    }

    #[test]
    fn deep_nesting_is_refused_without_overflowing_the_stack() {
        let nested = format!(
            r#"{{"id":1,"method":"m","params":{{"config":{{"a":{}{}}}}}}}"#,
            "[".repeat(99_999),
            "]".repeat(99_999)
        );
        let Ok(Message::Request { params, .. }) = Message::parse(nested.as_bytes()) else { panic!() };
        let error = parse_params::<crate::ThreadStartParams>("m", params).unwrap_err();
        assert!(error.message.contains("recursion limit"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_survives_on_one_line(text in "(\\PC|\n|\u{2028}|\u{2029}|\u{2027}|\"|\\\\){0,40}") {
            let whole = line(&text);
            let mut pieced = b"\"".to_vec();
            push_escaped(&mut pieced, &text);
            pieced.extend(b"\"\n");
            prop_assert_eq!(&whole, &pieced);
            let whole = String::from_utf8(whole).unwrap();
            prop_assert_eq!(whole.find(['\n', '\u{2028}', '\u{2029}']), Some(whole.len() - 1));
            prop_assert_eq!(serde_json::from_str::<String>(&whole).unwrap(), text);
        }

        #[test]
        fn a_cut_line_is_refused(text in "\\PC{0,20}", cut in any::<prop::sample::Index>()) {
            let whole = request_line(&RequestId::Integer(1), "m", &serde_json::json!({ "text": text }));
            let is_request = matches!(Message::parse(&whole), Ok(Message::Request { .. }));
            prop_assert!(is_request);
            prop_assert!(Message::parse(&whole[..cut.index(whole.len() - 1)]).is_err());
        }
    }
}
