//! Turns through each interface, and from each model API.

use rookery_scripted::Step;
use serde_json::json;

use super::KB;
use crate::{
    Outcome,
    app::string,
    ensure,
    fronts::{Front, Prompt},
    inputs::{Inputs, joined},
    meter::Cost,
    site::Site,
    table::Row,
};

const DELTA_BYTES: usize = 5;
/// Each with its `wire_api`. The interfaces' rows use the first.
const APIS: [(&str, &str); 3] = [("Responses", "responses"), ("Chat Completions", "chat"), ("Messages", "messages")];

#[derive(Clone, Copy)]
struct Route {
    front: Front,
    api: &'static str,
}

pub fn rows() -> Vec<Row> {
    let fronts = Front::ALL.map(|(name, front)| (name, Route { front, api: APIS[0].1 }));
    let apis = APIS.map(|(name, api)| (name, Route { front: Front::Stdio, api }));
    let mut rows = Vec::new();
    for &(name, route) in fronts.iter().chain(&apis[1..]) {
        let (name, lack) = (|work| format!("{name}: {work}"), route.front.lack());
        let mut all = vec![
            Row::new(name("short turns"), (10, "turns"), async move |site, n| route.short_turns(site, n).await),
            Row::new(name("a stream"), (2000, "deltas"), async move |site, n| {
                route.say(site, n * DELTA_BYTES, n).await
            }),
            Row::new(name("one message"), (70, "KB"), async move |site, n| route.say(site, n * KB, 1).await),
            Row::new(name("a prompt"), (100, "KB"), async move |site, n| route.prompt(site, n * KB).await),
        ];
        if route.front != Front::Mcp {
            all.push(Row::new(name("an image"), (300, "KB"), async move |site, n| route.image(site, n * KB).await));
        }
        rows.extend(all.into_iter().map(|row| row.unless(lack)));
    }
    for (name, route) in apis {
        let (name, size) = (|work| format!("{name}: {work}"), (2000, "deltas"));
        rows.push(Row::new(name("reasoning"), size, async move |site, n| route.reasoning(site, n).await));
        rows.push(Row::new(name("a call's arguments"), size, async move |site, n| route.arguments(site, n).await));
    }
    rows
}

impl Route {
    async fn short_turns(self, site: &Site<'_>, turns: usize) -> Outcome<Cost> {
        self.talk(site, &Prompt::new(site.script(vec![Step::say("Yes.")])), "Yes.", turns).await
    }

    async fn say(self, site: &Site<'_>, bytes: usize, deltas: usize) -> Outcome<Cost> {
        let text = Inputs::new().prose(bytes);
        self.talk(site, &Prompt::new(site.script(vec![Step::say(&text).chunks(deltas)])), &text, 1).await
    }

    /// The model knows the answer only if the whole prompt has reached it.
    async fn prompt(self, site: &Site<'_>, bytes: usize) -> Outcome<Cost> {
        let text = Inputs::new().prose(bytes);
        site.model.teach(&text, vec![Step::say("Read.")]);
        self.talk(site, &Prompt::new(text), "Read.", 1).await
    }

    async fn image(self, site: &Site<'_>, bytes: usize) -> Outcome<Cost> {
        let prompt = Prompt::new(site.script(vec![Step::say("Seen.")])).with_image(site, &Inputs::new().png(bytes))?;
        site.model.record();
        let (cost, sent) = (self.talk(site, &prompt, "Seen.", 1).await?, site.last_request()?);
        ensure(prompt.image.is_some_and(|image| sent.contains(&image)), "the model got no image").map(|()| cost)
    }

    async fn talk(self, site: &Site<'_>, prompt: &Prompt, expected: &str, turns: usize) -> Outcome<Cost> {
        self.choose_api(site)?;
        let door = self.front.open(site).await?;
        let talking = async {
            for _ in 0..turns {
                let answer = door.answer(site, prompt).await?;
                ensure(answer == expected, format_args!("the answer was {answer}"))?;
            }
            Ok(())
        };
        Ok(site.time(talking).await?.1)
    }

    async fn reasoning(self, site: &Site<'_>, deltas: usize) -> Outcome<Cost> {
        self.choose_api(site)?;
        let thought = Inputs::new().prose(deltas * DELTA_BYTES);
        let (played, cost) = site.time_turn(vec![Step::say("So.").thinking(&thought).chunks(deltas)]).await?;
        let item = played.items_of("reasoning", 1)?[0];
        let is_whole = ["summary", "content"].iter().any(|field| string(&item[field][0]) == thought);
        ensure(is_whole, item).map(|()| cost)
    }

    async fn arguments(self, site: &Site<'_>, deltas: usize) -> Outcome<Cost> {
        self.choose_api(site)?;
        let lines = Inputs::new().code(deltas / 5);
        let patch = format!("*** Begin Patch\n*** Add File: new.rs\n+{}\n*** End Patch", lines.join("\n+"));
        let call = Step::call("apply_patch", &json!({"input": patch}).to_string());
        let (_, cost) = site.time_turn(vec![call.chunks(deltas)]).await?;
        ensure(site.read("new.rs")? == joined(&lines), "the file has other lines").map(|()| cost)
    }

    fn choose_api(self, site: &Site) -> Outcome {
        site.configure(|toml| toml.replace(APIS[0].1, self.api))
    }
}
