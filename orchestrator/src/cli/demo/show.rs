//! The demo's scenes. It is an ordinary client, and reports only what it saw for itself.

use std::collections::HashMap;

use rookery_client::{
    Client, Event, progress,
    terminal::{print_line, printable},
};
use rookery_protocol::{
    AskForApproval, ItemBody, Notification, SandboxKind, SandboxMode, ServerStatusParams, ThreadForkParams, ThreadId,
    ThreadOverrides, ThreadReadParams, ThreadStartParams, Turn, TurnStartParams, TurnStatus, UserInput,
};
use rookery_scripted::ScriptedModel;

use super::{
    repository::Repository,
    tasks::{self, FORBIDDEN_FILE, Task},
};
use crate::cli::Outcome;

pub struct Show<'a> {
    pub client: &'a Client,
    pub model: &'a ScriptedModel,
    pub repository: &'a Repository,
}

/// A claim, and whether it held.
type Finding = (String, bool);

impl Show<'_> {
    /// Returns whether every claim held.
    pub async fn play(&self, sandbox: SandboxKind) -> Outcome<bool> {
        let (mode, description) = match sandbox {
            SandboxKind::Namespaces => (SandboxMode::WorkspaceWrite, "namespaces"),
            SandboxKind::Landlock => (SandboxMode::WorkspaceWrite, "Landlock, since user namespaces are forbidden"),
            SandboxKind::None => (SandboxMode::DangerFullAccess, "none on this machine, so its scene is left out"),
        };
        say("The model is scripted and runs on loopback. The host, the log, the tools and the sandbox are real.")?;
        say(&format!("repository: {}\nsandbox: {description}", self.repository.path.display()))?;

        say("\nThree agents work in the repository at once.\n")?;
        let repairs = tasks::repairs();
        let mut agents = Vec::new();
        for task in &repairs {
            agents.push((self.start_thread(&mode).await?, task));
        }
        let mut findings = self.repair(&agents).await?;
        let (parent, task) = agents[0];
        say(&format!("\nA fork of {} starts from its history, and builds on its work.\n", task.name))?;
        findings.extend(self.fork(parent).await?);
        if sandbox != SandboxKind::None {
            say("\nOne more agent tries to write outside the repository.\n")?;
            findings.push(self.overstep(&mode).await?);
        }

        say(&format!("\n$ git diff --stat\n{}", self.repository.git(&["diff", "--stat"])?))?;
        for (claim, held) in &findings {
            say(&format!("{:<6}{claim}", if *held { "ok" } else { "FAIL" }))?;
        }
        let store = self.client.request(ServerStatusParams {}).await?.store;
        say(&format!("\nThe log took {} commits in {} syncs.", store.commits, store.syncs))?;
        say("With a real model: OPENAI_API_KEY=… rookery exec -s workspace-write \"Fix the failing test\"")?;
        Ok(findings.iter().all(|(_, held)| *held))
    }

    async fn repair(&self, agents: &[(ThreadId, &Task)]) -> Outcome<Vec<Finding>> {
        let passed_before = agents.iter().map(|(_, task)| self.repository.passes(task.name));
        let passed_before = passed_before.collect::<Result<Vec<_>, _>>()?;
        self.run_turns(agents).await?;
        let mut findings = Vec::new();
        for ((_, Task { name, .. }), passed_before) in agents.iter().zip(passed_before) {
            let claim = format!("`sh check.sh {name}` failed before its agent's turn, and passes now");
            findings.push((claim, !passed_before && self.repository.passes(name)?));
        }
        Ok(findings)
    }

    async fn fork(&self, parent: ThreadId) -> Outcome<Vec<Finding>> {
        let inherited = self.turns(parent).await?;
        let params = ThreadForkParams {
            thread_id: parent,
            overrides: <_>::default(),
            last_turn_id: None,
            before_turn_id: None,
            exclude_turns: Some(true),
            ephemeral: None,
            thread_source: None,
            idempotency_key: None,
            workspace: None,
        };
        let fork = self.client.request(params).await?.thread.id;
        let mut findings = self.repair(&[(fork, &tasks::follow_up())]).await?;
        let extends = self.turns(fork).await?.split_last().is_some_and(|(_, earlier)| earlier == inherited);
        let claim = "the fork's log holds its parent's turn and its own, and the parent's is unchanged";
        findings.push((claim.into(), extends && self.turns(parent).await? == inherited));
        Ok(findings)
    }

    async fn overstep(&self, mode: &SandboxMode) -> Outcome<Finding> {
        let thread = self.start_thread(mode).await?;
        self.run_turns(&[(thread, &tasks::overstep())]).await?;
        let turns = self.turns(thread).await?;
        let ran_and_failed = turns.iter().flat_map(|turn| &turn.items).any(
            |item| matches!(&item.body, ItemBody::CommandExecution(run) if run.exit_code.is_some_and(|code| code != 0)),
        );
        let refused = ran_and_failed && !self.repository.path.join(FORBIDDEN_FILE).try_exists()?;
        Ok((format!("the sandbox refused the write to {FORBIDDEN_FILE}, which does not exist"), refused))
    }

    async fn start_thread(&self, mode: &SandboxMode) -> Outcome<ThreadId> {
        let (sandbox, approval_policy) = (Some(mode.clone()), Some(AskForApproval::Never));
        let overrides = ThreadOverrides { sandbox, approval_policy, ..<_>::default() };
        Ok(self.client.request(ThreadStartParams { overrides, ..<_>::default() }).await?.thread.id)
    }

    async fn turns(&self, thread_id: ThreadId) -> Outcome<Vec<Turn>> {
        Ok(self.client.request(ThreadReadParams { thread_id, include_turns: Some(true) }).await?.thread.turns)
    }

    /// Starts all of them, and shows their progress until the last has completed.
    async fn run_turns(&self, agents: &[(ThreadId, &Task)]) -> Outcome<()> {
        let mut running = HashMap::new();
        for (thread, Task { name, prompt, steps }) in agents {
            self.model.teach(prompt, steps.clone());
            self.client.request(TurnStartParams::new(*thread, vec![UserInput::text(*prompt)])).await?;
            say_for(name, &format!("> {prompt}"))?;
            running.insert(*thread, *name);
        }
        while !running.is_empty() {
            let Event::Notification(notification) = self.client.next().await? else { continue };
            let thread = match &*notification {
                Notification::ItemStarted(started) => started.thread_id,
                Notification::ItemCompleted(completed) => completed.thread_id,
                Notification::Error(failure) => failure.thread_id,
                Notification::TurnCompleted(ended) if ended.turn.status == TurnStatus::Completed => {
                    running.remove(&ended.thread_id);
                    continue;
                }
                Notification::TurnCompleted(ended) => {
                    let cause = ended.turn.error.as_ref().map_or("it was interrupted", |error| &error.message);
                    return Err(format!("a turn did not complete: {cause}").into());
                }
                _ => continue,
            };
            for line in progress::lines(&notification, &self.repository.path) {
                say_for(running.get(&thread).unwrap_or(&""), &line)?;
            }
        }
        Ok(())
    }
}

fn say_for(agent: &str, line: &str) -> Outcome<()> {
    say(&format!("  {agent:<7}│ {line}"))
}

fn say(text: &str) -> Outcome<()> {
    Ok(print_line(&printable(text))?)
}
