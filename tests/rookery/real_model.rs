//! The three APIs against llama.cpp, which speaks them all.

use crate::kit::*;

#[tokio::test]
#[ignore = "needs llama-server --jinja, at the address in REAL_MODEL_URL"]
async fn one_thread_talks_through_each_api() {
    let url = std::env::var("REAL_MODEL_URL").unwrap();
    let apis = ["chat", "messages", "responses"];
    let table = |api| format!("{api} = {{ base_url = '{url}', wire_api = '{api}', dialect = 'llamacpp' }}\n");
    let world = World::new().await;
    world.configure(format!("model_provider = 'chat'\n[model_providers]\n{}", apis.map(table).concat()));
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"approvalPolicy": "never"})).await;
    let (questions, mut context) = (["What is the capital of France?", "What is 2 + 2?"], 0);
    let turns = apis.into_iter().flat_map(|api| questions.map(|question| (api, question)));
    for (api, question) in turns.chain([("messages", "Say hello."), ("chat", "Say goodbye.")]) {
        let played = app.play_with(json!({"threadId": thread, "modelProvider": api, "input": text(question)})).await;
        let updates = played.all("thread/tokenUsage/updated");
        let usage = column(&updates, "/tokenUsage").pop().unwrap_or_default();
        println!("{api}: {question} {:?} {} of {}", played.answer(), usage["last"], usage["modelContextWindow"]);
        let read = usage["last"]["inputTokens"].as_u64().unwrap();
        assert!(read > context && usage["modelContextWindow"].is_u64(), "{usage}");
        context = read;
    }
}
