//! Responses that go well.

use std::{future, time::Duration};

use rookery_domain::{CallFormat, Channel, Output, Usage};
use rookery_providers::StreamEvent::{self, *};
use rookery_scripted::{ScriptedModel, Step};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::yield_now,
};

use crate::support::*;

fn deltas(events: &[StreamEvent]) -> Vec<&str> {
    events.iter().filter_map(|event| if let Delta { text, .. } = event { Some(text.as_str()) } else { None }).collect()
}

#[tokio::test]
async fn a_response_arrives_item_by_item() {
    let model = ScriptedModel::start().await.unwrap();
    model.teach("hello", vec![Step::say("hi").thinking("hm").and(Step::escalated("ls", "why")).and(Step::patch("+x"))]);
    let events = Caller::new(model.base_url()).greet().await.unwrap();
    let [
        ReasoningStarted { id: thinking },
        Delta { channel: Channel::ReasoningSummary(0), .. },
        Output(Output::Reasoning(reasoning)),
        MessageStarted { id: saying, .. },
        Delta { channel: Channel::Message, .. },
        Output(Output::Message(message)),
        Output(Output::Call(command)),
        Output(Output::Call(patch)),
        Finished(Some(Usage { input: 100, output: 10, .. })),
    ] = &events[..]
    else {
        panic!("{events:#?}")
    };
    assert_eq!(deltas(&events), ["hm", "hi"]);
    assert_eq!((reasoning.id, &*reasoning.sealed.as_ref().unwrap().origin), (*thinking, "test/gpt-5.5"));
    assert_eq!((message.id, &*message.text), (*saying, "hi"));
    assert_eq!(&*command.input, r#"{"cmd":"ls","sandbox_permissions":"require_escalated","justification":"why"}"#);
    assert_eq!((&*patch.name, patch.format, &*patch.input), ("apply_patch", CallFormat::Freeform, "+x"));
}

#[tokio::test]
async fn a_burst_of_chunks_makes_few_deltas() {
    let model = ScriptedModel::start().await.unwrap();
    let text = "word ".repeat(2000);
    let events = Caller::new(model.base_url()).events(&playing(Step::say(&text).chunks(2000))).await.unwrap();
    assert_eq!(deltas(&events).concat(), text);
    assert!(deltas(&events).len() < 500, "{} deltas", deltas(&events).len());
}

#[tokio::test]
async fn a_delta_does_not_wait_for_the_next_and_cancelling_loses_none() {
    let model = ScriptedModel::start().await.unwrap();
    let step = Step::say("abcdefgh").chunks(8).gated("go");
    let mut stream = Caller::new(model.base_url()).stream(&playing(step)).await.unwrap();
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    assert_eq!(deltas(&events), ["a"]);

    model.open_gate("go");
    while !matches!(events.last(), Some(Finished(_))) {
        tokio::select! {
            biased;
            event = stream.next() => events.push(event.unwrap()),
            () = future::ready(()) => yield_now().await,
        }
    }
    assert_eq!(deltas(&events).concat(), "abcdefgh");
}

#[tokio::test]
async fn calls_share_a_connection_only_under_equal_network_settings() {
    let model = ScriptedModel::start().await.unwrap();
    let mut caller = Caller::new(model.base_url());
    for _ in 0..5 {
        caller.greet().await.unwrap();
    }
    assert_eq!(model.connections(), 1);
    caller.endpoint.network.no_proxy = Some("localhost".to_owned());
    caller.greet().await.unwrap();
    assert_eq!(model.connections(), 2);
}

#[tokio::test]
async fn a_body_that_ends_late_delays_nothing_and_its_connection_is_reused() {
    let server = RawServer::start().await;
    let caller = Caller::new(server.base_url());
    let unended = format!("{STREAM_HEAD}{}", completed());
    let (events, (mut socket, _)) = tokio::join!(caller.greet(), server.answer(&unended));
    assert_eq!(events.unwrap(), [Finished(None)]);

    socket.write_all(format!("{}0\r\n\r\n", chunk("[DONE]")).as_bytes()).await.unwrap();
    // While the connection is on its way back to the pool, calls open others. Those are turned away.
    let calls = async {
        for _ in 0..100 {
            caller.greet().await.unwrap_err();
        }
    };
    let refusals = async {
        loop {
            server.answer(&refusal("503 Service Unavailable", "")).await;
        }
    };
    tokio::select! {
        head = read_request(&mut socket) => assert!(head.starts_with("POST /v1/responses ")),
        () = calls => panic!("the connection was not reused"),
        () = refusals => {}
    }
}

#[tokio::test]
async fn dropping_a_stream_closes_its_connection() {
    let server = RawServer::start().await;
    let (caller, history) = (Caller::new(server.base_url()), [user("hello")]);
    let (stream, (mut socket, _)) = tokio::join!(caller.stream(&history), server.answer(STREAM_HEAD));
    drop(stream.unwrap());
    assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn the_idle_timeout_limits_silence_not_length() {
    let model = ScriptedModel::start().await.unwrap();
    let mut caller = Caller::new(model.base_url());
    caller.endpoint.idle_timeout = Duration::from_millis(500);
    let slow = Step::say("x".repeat(60)).chunks(60).gap(Duration::from_millis(10));
    assert_eq!(deltas(&caller.events(&playing(slow)).await.unwrap()).concat().len(), 60);

    caller.endpoint.idle_timeout = Duration::MAX;
    caller.greet().await.unwrap();
}
