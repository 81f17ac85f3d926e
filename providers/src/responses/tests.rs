//! Streams as all kinds of servers send them, fed to the decoder without a socket.

use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use rookery_domain::{Channel, ErrorKind, Output, Usage};
use serde_json::{Value, json};

use crate::{Failure, StreamEvent, limits, playback};

fn read<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<StreamEvent>, Failure> {
    playback::read(rookery_domain::WireApi::Responses, chunks)
}

fn body(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn play(events: &[Value]) -> Result<Vec<StreamEvent>, Failure> {
    read([body(events).as_bytes()])
}

fn outputs(events: &[StreamEvent]) -> Vec<String> {
    let describe = |event: &StreamEvent| match event {
        StreamEvent::Output(Output::Message(message)) => Some(format!("say {}", message.text)),
        StreamEvent::Output(Output::Reasoning(reasoning)) => Some(format!("think {}", reasoning.summary.join("|"))),
        StreamEvent::Output(Output::Call(call)) => Some(format!("{} {}", call.name, call.input)),
        _ => None,
    };
    events.iter().filter_map(describe).collect()
}

fn deltas(events: &[StreamEvent]) -> Vec<(Channel, &str)> {
    let deltas = events.iter().filter_map(|event| match event {
        StreamEvent::Delta { channel, text, .. } => Some((*channel, text.as_str())),
        _ => None,
    });
    deltas.collect()
}

fn message(id: Option<&str>, text: &str) -> Value {
    json!({"type": "message", "id": id, "content": [{"type": "output_text", "text": text}]})
}

fn reasoning(id: Option<&str>, text: &str) -> Value {
    json!({"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": text}]})
}

fn call(id: Option<&str>, call_id: Option<&str>, arguments: &str) -> Value {
    json!({"type": "function_call", "id": id, "call_id": call_id, "name": "run", "arguments": arguments})
}

fn item(stage: &str, index: Option<u64>, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item})
}

fn delta(of: &str, id: Option<&str>, index: Option<u64>, text: &str) -> Value {
    json!({"type": format!("response.{of}.delta"), "item_id": id, "output_index": index, "delta": text})
}

fn completed(output: &[Value]) -> Value {
    json!({"type": "response.completed", "response": {"output": output}})
}

#[test]
fn deltas_at_hand_are_merged_and_parts_renumbered() {
    let summary = |part: u64, text| json!({"type": "response.reasoning_summary_text.delta", "summary_index": part, "delta": text});
    let text = |text| delta("output_text", None, None, text);
    let stream =
        [summary(u64::MAX, "a"), summary(u64::MAX, "b"), summary(7, "c"), text("d"), text("\"e"), completed(&[])];
    let events = play(&stream).unwrap();
    assert_eq!(
        deltas(&events),
        [(Channel::ReasoningSummary(0), "ab"), (Channel::ReasoningSummary(1), "c"), (Channel::Message, "d\"e")]
    );
    assert_eq!(outputs(&events), ["think ab|c", "say d\"e"]);
}

#[test]
fn outputs_keep_the_order_of_the_response() {
    let (first, second) = (call(Some("a"), Some("a"), "1"), call(Some("b"), Some("b"), "2"));
    let [added, done] = ["added", "done"].map(|stage| [item(stage, Some(0), &first), item(stage, Some(1), &second)]);
    let swapped = [&added[0], &added[1], &done[1], &done[0], &done[0], &completed(&[])].map(Value::clone);
    assert_eq!(outputs(&play(&swapped).unwrap()), ["run 1", "run 2"]);

    let late = [delta("output_text", None, None, "hi"), completed(&[reasoning(None, "hm"), message(None, "hi")])];
    assert_eq!(outputs(&play(&late).unwrap()), ["think hm", "say hi"]);
}

#[test]
fn odd_but_usable_items_are_taken() {
    let usage = json!({"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 3},
        "output_tokens_details": {"reasoning_tokens": 2}});
    let output = json!([
        {"type": "hologram_call", "id": 7, "name": {}},
        {"type": "message", "content": "plain"},
        {"type": "message", "content": [{"type": "refusal", "refusal": "no"}]},
        {"type": "function_call", "call_id": "same", "name": "run", "arguments": {"a": 1}},
        {"type": "function_call", "call_id": "same", "name": "run", "arguments": "{\"cut"},
    ]);
    let unknown = json!({"type": "response.hologram.delta", "delta": [1], "output_index": "x"});
    let events =
        play(&[unknown, json!({"type": "response.completed", "response": {"output": output, "usage": usage}})]);
    let events = events.unwrap();
    assert_eq!(outputs(&events), ["say plain", "say no", r#"run {"a":1}"#, r#"run {"cut"#]);
    let usage = Usage { input: 9, cached: 3, written: 0, output: 4, reasoning: 2, cost: 0 };
    assert_eq!(events.last(), Some(&StreamEvent::Finished(Some(usage))));
}

#[test]
fn an_event_may_span_lines_and_lack_its_last_blank_one() {
    let stream = "\u{feff}event: response.completed\ndata: {\"response\":\ndata:{\"output\":[]}}";
    assert_eq!(read([stream.as_bytes()]).unwrap(), [StreamEvent::Finished(None)]);
}

#[test]
fn a_bad_stream_fails_with_its_cause() {
    use ErrorKind::*;
    let failed =
        json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded", "message": "wait"}}});
    let filtered =
        json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}});
    let streams: [(Vec<u8>, _, _); 13] = [
        (body(&[failed]).into(), RateLimited, "wait"),
        (body(&[filtered]).into(), BadRequest, "content_filter"),
        (body(&[json!({"type": "error", "code": "server_error", "message": "oops"})]).into(), ServerError, "oops"),
        (body(&[json!({"error": {"code": 503, "message": "busy"}})]).into(), Overloaded, "busy"),
        (body(&[completed(&[json!({"type": "function_call"})])]).into(), Other, "without a name"),
        (b"{\n  \"error\": {\"code\": \"invalid_api_key\", \"message\": \"who?\"}\n}".into(), Unauthorized, "who?"),
        (b"<html>\n\n<p>Sign in: here</p>".into(), Other, "no event stream"),
        (b"data: {oops}\n\n".into(), Other, "malformed event"),
        (b"data: {\"type\":\"response.output_text.delta\",\"delta\":7}\n\n".into(), Other, "malformed event"),
        (b"data: \"\xff\"\n\n".into(), Other, "UTF-8"),
        (b"data: {\"type\":\"response.comp".into(), StreamCut, "ended before"),
        (b"data: [DONE]\n\n".into(), StreamCut, "ended before"),
        (b"".into(), StreamCut, "ended before"),
    ];
    for (stream, kind, words) in streams {
        let error = read([&stream[..]]).unwrap_err().error;
        assert!(error.kind == kind && error.message.contains(words), "{error:?}");
    }
}

#[test]
fn every_endless_stream_meets_a_limit() {
    let filler = "x".repeat(1 << 20);
    for (chunk, words) in [
        (filler.clone(), "an event of over 16 MiB"),
        (format!("data: {filler}\n"), "an event of over 16 MiB"),
        (format!("<p>{filler}\n"), "no event stream"),
        (body(&[delta("output_text", None, None, &filler)]), "over 8 MiB of output"),
        (body(&[item("done", None, &message(None, &filler))]), "over 8 MiB of output"),
        (body(&[item("added", None, &message(None, ""))]), "over 1024 items"),
        (format!(":{filler}\n"), "a response of over 256 MiB"),
    ] {
        let failure = read(std::iter::repeat(chunk.as_bytes())).unwrap_err();
        assert!(failure.error.message.contains(words) && !failure.retryable, "not {words}");
    }
    let part = |part| json!({"type": "response.reasoning_text.delta", "content_index": part, "delta": "x"});
    let parts: Vec<Value> = (0..=limits::ITEMS).map(part).collect();
    assert!(play(&parts).unwrap_err().error.message.contains("over 1024 parts"));
    let list = completed(&vec![json!({}); limits::ITEMS + 1]);
    assert!(play(&[list]).unwrap_err().error.message.contains("at most 1024"));
}

/// One server's way of streaming: what it sends, and how it names items.
#[derive(Debug, Clone)]
struct Dialect {
    stages: [bool; 4],
    ids: &'static str,
    indexes: &'static str,
}

impl Dialect {
    fn any() -> impl Strategy<Value = Self> {
        let (ids, indexes) = (select(&["stable", "changing", "none"][..]), select(&["true", "zero", "none"][..]));
        (any::<[bool; 4]>(), ids, indexes).prop_map(|(stages, ids, indexes)| Self { stages, ids, indexes }).prop_filter(
            "items must end somehow, and be told apart",
            |Self { stages, ids, indexes }| {
                let [_, _, done, listed] = *stages;
                (done || listed) && (*ids == "stable" || *indexes == "true" || (done && *ids == "none"))
            },
        )
    }

    fn stream(&self, items: &[(&str, Vec<String>)]) -> Vec<Value> {
        let [added, streamed, done, listed] = self.stages;
        let (mut events, mut output) = (Vec::new(), Vec::new());
        for (at, (kind, pieces)) in (0..).zip(items) {
            let index = [("true", at), ("zero", 0)].into_iter().find(|(way, _)| *way == self.indexes).map(|way| way.1);
            let id = |stage: &str| match self.ids {
                "stable" => Some(format!("item{at}")),
                "changing" => Some(format!("{stage}{at}")),
                _ => None,
            };
            let whole = |stage, text: &str| match *kind {
                "say" => message(id(stage).as_deref(), text),
                "think" => reasoning(id(stage).as_deref(), text),
                _ => call(id(stage).as_deref(), None, text),
            };
            let of = match *kind {
                "say" => "output_text",
                "think" => "reasoning_summary_text",
                _ => "function_call_arguments",
            };
            events.extend(added.then(|| item("added", index, &whole("added", ""))));
            events.extend(
                pieces.iter().filter(|_| streamed).map(|piece| delta(of, id("delta").as_deref(), index, piece)),
            );
            events.extend(done.then(|| item("done", index, &whole("done", &pieces.concat()))));
            output.extend(listed.then(|| whole("listed", &pieces.concat())));
        }
        events.push(completed(&output));
        events
    }
}

fn any_event() -> impl Strategy<Value = Value> {
    let id = || option::of(select(&["", "a", "b"][..]));
    let whole = (0..3, id(), id(), "x?").prop_map(|(kind, id, call_id, text)| match kind {
        0 => message(id, &text),
        1 => reasoning(id, &text),
        _ => call(id, call_id, &text),
    });
    let of = select(&["output_text", "reasoning_summary_text", "reasoning_text", "function_call_arguments"][..]);
    prop_oneof![
        4 => (select(&["added", "done"][..]), option::of(0..2u64), whole.clone())
            .prop_map(|(stage, index, whole)| item(stage, index, &whole)),
        4 => (of, id(), option::of(0..2u64), "x?", any::<u64>()).prop_map(|(of, id, index, text, part)| {
            let mut event = delta(of, id, index, &text);
            (event["summary_index"], event["content_index"]) = (json!(part), json!(part % 2));
            event
        }),
        1 => vec(whole, 0..4).prop_map(|output| completed(&output)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_dialect_and_framing_gives_the_same_outputs(
        items in vec((select(&["say", "think", "run"][..]), vec("[a\"\\\\\n\ré€😀]{1,4}", 1..4)), 0..6),
        dialect in Dialect::any(),
        newline in select(&["\n", "\r\n", "\r"][..]),
        chunk_size in 1..200usize,
    ) {
        let events = dialect.stream(&items);
        let stream: String = events.iter().map(|event| format!(": ping\n\nid: 1\ndata: {event}\n\n")).collect();
        let stream = (stream + "data: [DONE]\n\n").replace('\n', newline);
        let events = read(stream.as_bytes().chunks(chunk_size)).unwrap();

        let expected: Vec<String> = items.iter().map(|(kind, pieces)| format!("{kind} {}", pieces.concat())).collect();
        prop_assert_eq!(outputs(&events), expected);
        let spoken = items.iter().filter(|(kind, _)| *kind != "run" && dialect.stages[1]);
        let heard: String = deltas(&events).into_iter().map(|(_, text)| text).collect();
        prop_assert_eq!(heard, spoken.map(|(_, pieces)| pieces.concat()).collect::<String>());
    }

    #[test]
    fn events_in_any_order_keep_the_guarantees(mut events in vec(any_event(), 0..24)) {
        events.push(completed(&[]));
        prop_assert!(play(&events).is_ok());
    }

    #[test]
    fn a_stream_cut_anywhere_is_worth_a_retry(dialect in Dialect::any(), at in any::<prop::sample::Index>()) {
        let stream = body(&dialect.stream(&[("think", vec!["é".to_owned()]), ("run", vec!["{}".to_owned()])]));
        let cut = &stream.as_bytes()[..at.index(stream.trim_end().len())];
        prop_assert_eq!(read([cut]).unwrap_err(), Failure::cut_short());
    }
}
