//! Many clients on one thread, and a client that comes back.

use futures_util::future::try_join_all;
use rookery_scripted::Step;
use serde_json::json;

use crate::{
    Outcome, app::App, ensure, inputs::Inputs, meter::Cost, site::Site, support::gateway::Gateway, table::Row,
};

const DELTAS: usize = 1000;
const MESSAGES_PER_TURN: usize = 20;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("subscribers: 1,000 deltas to each", (10, "clients"), subscribers),
        Row::new("afterSeq: catching up", (200, "items"), catching_up),
    ]
}

async fn subscribers(site: &Site<'_>, count: usize) -> Outcome<Cost> {
    let (gateway, thread, mut tabs) = (Gateway::start(site).await?, site.app.thread(json!({})).await?, Vec::new());
    for _ in 0..count {
        let tab = App::over(gateway.websocket().await?).await?;
        tab.ask("thread/resume", json!({"threadId": thread})).await?;
        tabs.push(tab);
    }
    let text = Inputs::new().prose(5 * DELTAS);
    let playing = site.play(&thread, vec![Step::say(&text).chunks(DELTAS)]);
    let ((_, heard), cost) =
        site.time(async { tokio::try_join!(playing, try_join_all(tabs.iter().map(App::follow))) }).await?;
    ensure(heard.iter().all(|played| played.text == text), "a client heard other text").map(|()| cost)
}

async fn catching_up(site: &Site<'_>, items: usize) -> Outcome<Cost> {
    let (mut inputs, turns) = (Inputs::new(), items / MESSAGES_PER_TURN);
    let thread = site.app.ask("thread/start", json!({})).await?["thread"].take();
    for _ in 0..turns {
        let messages = (0..MESSAGES_PER_TURN).map(|_| Step::say(inputs.prose(300))).reduce(Step::and);
        site.play(&thread["id"], messages.into_iter().collect()).await?;
    }
    let late = App::spawn(&mut site.command(&["app-server"]))?.initialized().await?;
    let resuming = async {
        let params = json!({"threadId": thread["id"], "afterSeq": thread["seq"], "excludeTurns": true});
        late.ask("thread/resume", params).await?;
        for _ in 0..turns {
            late.follow().await?.items_of("agentMessage", MESSAGES_PER_TURN)?;
        }
        Ok(())
    };
    Ok(site.time(resuming).await?.1)
}
