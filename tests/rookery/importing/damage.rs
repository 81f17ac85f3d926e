//! Files that are damaged, large or saved another way.

use super::*;

#[tokio::test]
async fn damage_is_named_and_costs_only_its_own_lines_and_the_right_to_write() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    thread.ask(1, "q1").call("lost", "tool", json!({})).result("lost", "stray").answer("a1").turn(2);
    thread.save_as(thread.text().replace("\"function_call\",", "\0\0") + "{\"cut off");
    Rollout::new(&world, 2).save_as(b"\xff\xfe not JSON");
    Rollout::new(&world, 3).branch(&world, 4, 5, false).turn(1).save();
    make_fifo(&Rollout::new(&world, 5).path);

    let report = import(&world, &[]).await;
    assert_like(&report, json!([{"outcome": "imported"}, {"outcome": "failed"}, {"outcome": "imported"}]));
    for note in ["lines left out: 2", "line 8", "lack of their calls: 1", "read-only", "session_meta", "is missing"] {
        assert_has(&report, note);
    }
    let mut app = world.app().await;
    let resumed = app.ok("thread/resume", json!({"threadId": thread.id})).await;
    assert_like(&resumed, json!({"sandbox": {"type": "readOnly"}, "thread": {"turns": [{}, {}]}}));
    assert_eq!(app.play(&json!(thread.id), &[]).await.answer(), "done");
    assert_lacks(world.last_request(), "stray");
}

#[tokio::test]
async fn a_file_that_is_compressed_or_was_saved_on_windows_reads_the_same() {
    let world = World::new().await;
    let [mut saved, mut compressed] = [1, 2].map(|number| Rollout::new(&world, number));
    let text = saved.turn(1).text().replace('\n', "\r\n\r\n");
    saved.save_as(format!("\u{feff}{}", text.trim_end()));
    compressed.turn(1).path.set_extension("jsonl.zst");
    compressed.save_as(zstd::encode_all(compressed.text().as_bytes(), 1).unwrap());
    let clean = json!({"outcome": "imported", "notes": []});
    assert_like(&import(&world, &[]).await, json!([clean, clean]));
    for number in [1, 2] {
        assert_eq!(questions(&world.app().await, id(number)).await, ["q1"]);
    }
}

#[tokio::test]
async fn an_endless_line_is_passed_over() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    let text = thread.turn(1).text();
    thread.save_as(text.replacen('\n', &format!("\n{}\n", "x".repeat(65 << 20)), 1));
    assert_has(&import(&world, &[]).await[0]["notes"], "line 2: it is longer than 64 MiB");
    assert_eq!(questions(&world.app().await, id(1)).await, ["q1"]);
}
