use rookery_protocol::{ThreadId, ThreadLoadedListParams};
use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream, duplex, split};

use super::*;

struct FakeHost(BufReader<DuplexStream>);

impl FakeHost {
    async fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).ok()
    }

    async fn write(&mut self, message: Value) {
        self.0.write_all(&rpc::line(&message)).await.unwrap();
    }
}

fn connect() -> (Client, FakeHost) {
    let (near, far) = duplex(256);
    let (reader, writer) = split(near);
    (Client::new(reader, writer), FakeHost(BufReader::new(far)))
}

#[tokio::test]
async fn responses_find_their_requests_in_any_order() {
    let (client, mut host) = connect();
    let thread = ThreadId::generate();
    let serve = async {
        let (first, second) = (host.read().await.unwrap(), host.read().await.unwrap());
        assert_eq!(first["method"], "thread/loaded/list");
        host.write(json!({"id": second["id"], "error": {"code": -32600, "message": "no"}})).await;
        host.write(json!({"id": first["id"], "result": {"data": [thread]}})).await;
    };
    let (listed, refused, ()) =
        tokio::join!(client.request(ThreadLoadedListParams::default()), client.request_raw("m", json!({})), serve);
    assert_eq!(listed.unwrap().data, [thread]);
    assert_eq!(refused, Err(ClientError::Refused(rpc::Error::invalid("no"))));
}

#[tokio::test]
async fn events_keep_their_order_and_the_hosts_ids_may_overlap_ours() {
    let (client, mut host) = connect();
    let serve = async {
        let id = host.read().await.unwrap()["id"].take();
        host.write(json!({"method": "warning", "params": {"message": "first"}})).await;
        host.write(json!({"id": id, "method": "newer/question"})).await;
        host.write(json!({"method": "newer/news"})).await;
        host.write(json!({"id": id, "result": 5})).await;
    };
    assert_eq!(tokio::join!(client.request_raw("m", json!({})), serve).0, Ok(json!(5)));

    assert!(matches!(client.next().await, Ok(Event::Notification(first)) if first.method() == "warning"));
    let Ok(Event::Request(id, None)) = client.next().await else { panic!("the question comes second") };
    assert_eq!(client.next().await, Ok(Event::Other(json!({"method": "newer/news"}))));
    client.answer(&id, &"yes").await.unwrap();
    drop(client);
    assert_eq!(host.read().await, Some(json!({"id": id, "result": "yes"})));
    assert_eq!(host.read().await, None);
}

#[tokio::test]
async fn a_response_arrives_behind_any_number_of_untaken_events() {
    let (client, mut host) = connect();
    let serve = async {
        let id = host.read().await.unwrap()["id"].take();
        for number in 0..3000 {
            host.write(json!({"method": "count", "params": number})).await;
        }
        host.write(json!({"id": id, "result": null})).await;
    };
    assert_eq!(tokio::join!(client.request_raw("m", json!({})), serve).0, Ok(Value::Null));
    for number in 0..3000 {
        assert_eq!(client.next_raw().await.unwrap()["params"], number);
    }
}

#[tokio::test]
async fn a_host_that_dies_mid_line_fails_every_request_after_its_last_words() {
    let (client, mut host) = connect();
    let die = async move {
        host.read().await;
        host.0.write_all(b"{\"method\":\"last\"}\n{\"id\":1,\"res").await.unwrap();
    };
    assert_eq!(tokio::join!(client.request_raw("m", json!({})), die).0, Err(ClientError::HostGone));
    assert_eq!(client.request_raw("m", json!({})).await, Err(ClientError::HostGone));
    assert_eq!(client.next_raw().await, Ok(json!({"method": "last"})));
    assert_eq!(client.next().await, Err(ClientError::HostGone));
}

#[tokio::test]
async fn a_line_that_is_no_message_ends_the_connection() {
    let (client, mut host) = connect();
    host.write(json!([1])).await;
    assert!(matches!(client.next().await, Err(ClientError::Unreadable(_))));
}
