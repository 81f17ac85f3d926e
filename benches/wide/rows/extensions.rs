//! MCP servers, skills and instruction files.

use rookery_scripted::Step;
use serde_json::json;

use super::KB;
use crate::{
    Outcome,
    app::{length, text},
    ensure,
    inputs::Inputs,
    meter::Cost,
    site::Site,
    table::Row,
};

/// Enough that what each turn pays shows beside what the first does.
const TURNS: usize = 10;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("MCP: a server starts", (5, "tools"), async |site, n| Ok(site.time(start_server(site, n)).await?.1)),
        Row::new("MCP: 10 threads make a call", (5, "tools"), many_tools),
        Row::new("MCP: a large result", (300, "rows"), large_result),
        Row::new("skills: the first list", (10, "skills"), async |site, n| {
            write_skills(site, n)?;
            let (listed, cost) = site.time(site.app.ask("skills/list", json!({}))).await?;
            ensure(length(&listed["data"][0]["skills"]) == n, listed).map(|()| cost)
        }),
        Row::new("skills: 10 turns", (10, "skills"), async |site, n| {
            write_skills(site, n)?;
            turns_sending(site, "Use $skill0.", "Body of 0.").await
        }),
        Row::new("AGENTS.md: 10 turns", (30, "KB"), async |site, n| {
            site.configure(|toml| format!("project_doc_max_bytes = {}\n{toml}", 4 << 20))?;
            site.write("AGENTS.md", Inputs::new().prose(n * KB) + " The last rule.")?;
            turns_sending(site, "Go on.", "The last rule.").await
        }),
    ]
}

async fn start_server(site: &Site<'_>, tools: usize) -> Outcome {
    let program = json!(std::env::current_exe()?);
    site.configure(|toml| {
        format!("{toml}[mcp_servers.s]\ncommand = {program}\nargs = ['--bench', '--mcp-tools', '{tools}']\n")
    })?;
    let status = site.app.ask("mcpServerStatus/list", json!({})).await?;
    ensure(status["data"][0]["tools"].as_object().is_some_and(|listed| listed.len() == tools), status)
}

fn call(tool: usize, rows: usize) -> Vec<Step> {
    vec![Step::call(format!("mcp__s__tool{tool}"), &json!({"rows": rows}).to_string())]
}

async fn many_tools(site: &Site<'_>, tools: usize) -> Outcome<Cost> {
    start_server(site, tools).await?;
    let calling = async {
        for _ in 0..TURNS {
            site.play(&site.app.thread(json!({})).await?, call(tools - 1, 1)).await?.items_of("mcpToolCall", 1)?;
        }
        Ok(())
    };
    Ok(site.time(calling).await?.1)
}

async fn large_result(site: &Site<'_>, rows: usize) -> Outcome<Cost> {
    start_server(site, 1).await?;
    let (played, cost) = site.time_turn(call(0, rows)).await?;
    let result = played.items_of("mcpToolCall", 1)?[0]["result"].to_string();
    ensure(result.contains(&format!(":{},", rows - 1)), "the result lacks its last row").map(|()| cost)
}

fn write_skills(site: &Site, count: usize) -> Outcome {
    let mut inputs = Inputs::new();
    (0..count).try_for_each(|number| {
        let (description, body) = (json!(inputs.prose(200)), inputs.prose(3 * KB));
        let skill = format!("---\nname: skill{number}\ndescription: {description}\n---\nBody of {number}. {body}\n");
        site.write(format!(".agents/skills/skill{number}/SKILL.md"), skill)?;
        site.write(format!(".agents/skills/skill{number}/scripts/run.sh"), "true\n")
    })
}

async fn turns_sending(site: &Site<'_>, prompt: &str, expected: &str) -> Outcome<Cost> {
    site.model.record();
    let talking = async {
        let thread = site.app.thread(json!({})).await?;
        for _ in 0..TURNS {
            site.app.turn(&thread, text(prompt)).await?;
        }
        Ok(())
    };
    let ((), cost) = site.time(talking).await?;
    ensure(site.last_request()?.contains(expected), format!("the model was not sent {expected:?}")).map(|()| cost)
}
