//! Gathers a rollout's lines into turns. A result is kept with its call, so that no damage can part them.

use std::{collections::HashSet, mem, path::PathBuf, sync::Arc};

use rookery_domain::{
    AgentMessage, CallFormat, Ending, ErrorKind, Injection, ItemId, Millis, Output, Part, Reasoning, Sealed, Search,
    Spend, Text, ToolCall, TurnError, TurnId, Usage, prompt,
};
use rookery_tools::images::checked_data_url;
use serde_json::Value;

use crate::{
    Result,
    calls::{Exchange, LOCAL_SHELL},
    format::{self, Content, Context, Entry, Event, Input, Item, Marks, Shown, Tokens},
    rollout::{Read, Rollout},
};

/// A turn is held and committed whole, so a longer one is cut: between two responses, or else at four times this.
const MAX_TURN_BYTES: usize = 16 << 20;
/// How Codex's own notes in the user's role begin. Rookery tells the model these things itself.
const OWN_NOTES: [&str; 4] = ["<environment_context", "# AGENTS.md", "<user_instructions", "<turn_aborted"];
const BRIEFING_LABEL: &str = "generic.developer_instructions";

pub enum Found {
    Turn(Box<Turn>),
    /// The user took back so many of their turns.
    Rollback(usize),
}

pub struct Turn {
    pub id: TurnId,
    pub started_at: Millis,
    pub ended_at: Millis,
    pub ending: Ending,
    pub steps: Vec<(Millis, Step)>,
    pub spend: Option<Spend>,
    /// Old files mark neither a turn's start nor its end.
    is_marked: bool,
    /// Of its lines.
    pub bytes: usize,
}

pub enum Step {
    User(Vec<Part>),
    /// For the model alone.
    Aside(Injection),
    Response(Vec<Output>, Vec<Exchange>),
    Compacted(Text),
}

/// What the lines say besides turns.
#[derive(Default)]
pub struct Findings {
    /// The latest.
    pub context: Context,
    /// Whether damage follows it, which may have been a later one.
    pub is_context_in_doubt: bool,
    pub briefing: Option<Text>,
    pub damaged_lines: u64,
    pub first_damage: Option<String>,
    pub stray_results: u64,
    pub has_sealed_compaction: bool,
}

struct Gatherer<'a> {
    rollout: &'a Rollout,
    findings: Findings,
    now: Millis,
    turn: Option<Turn>,
    /// A message in the user's role, which is the user's own only if an event then says so.
    unclaimed: Vec<Content>,
    ids: HashSet<TurnId>,
    found: Vec<Found>,
}

pub fn read(rollout: &Rollout, mut take: impl FnMut(Found) -> Result<()>) -> Result<Findings> {
    let (findings, turn, unclaimed, ids, found) = <_>::default();
    let mut gatherer = Gatherer { rollout, findings, now: rollout.created_at, turn, unclaimed, ids, found };
    rollout.read(|read| {
        gatherer.push(read);
        gatherer.found.drain(..).try_for_each(&mut take)
    })?;
    gatherer.end(None);
    gatherer.found.into_iter().try_for_each(take)?;
    Ok(gatherer.findings)
}

impl Gatherer<'_> {
    fn push(&mut self, read: Read) {
        let (entry, at, bytes) = match read {
            Read::Entry { entry, at, bytes } => (entry, at, bytes),
            Read::Damage(damage) => {
                self.findings.damaged_lines += 1;
                self.findings.first_damage.get_or_insert(damage);
                self.findings.is_context_in_doubt = true;
                return;
            }
        };
        self.now = at.unwrap_or(self.now);
        match entry {
            Entry::Context(context) => self.configure(*context),
            Entry::Item(item, marks) => {
                self.cut_if_long(&item);
                self.item(item, &marks);
            }
            Entry::Event(event) => self.event(event),
            Entry::Compacted(summary) if summary.trim().is_empty() => self.findings.has_sealed_compaction = true,
            Entry::Compacted(summary) => {
                self.findings.has_sealed_compaction = false;
                self.add(Step::Compacted(summary));
            }
            Entry::Header(_) | Entry::Other => return,
        }
        self.turn.iter_mut().for_each(|turn| turn.bytes += bytes);
        if self.turn.as_ref().is_some_and(|turn| turn.bytes > 4 * MAX_TURN_BYTES) {
            self.cut();
        }
    }

    fn cut_if_long(&mut self, next: &Item) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.bytes > MAX_TURN_BYTES) else { return };
        let is_between_responses = match turn.steps.last() {
            Some((_, Step::Response(_, calls))) => !calls.is_empty() && calls.iter().all(|it| it.outcome.is_some()),
            _ => true,
        };
        if is_between_responses && !matches!(next, Item::FunctionCallOutput { .. }) {
            self.cut();
        }
    }

    fn cut(&mut self) {
        let is_marked = self.turn.as_ref().is_some_and(|turn| turn.is_marked);
        self.end(Some(Ending::Completed));
        self.turn().is_marked = is_marked;
    }

    fn configure(&mut self, mut context: Context) {
        let findings = &mut self.findings;
        context.model_provider_id = context.model_provider_id.or(findings.context.model_provider_id.take());
        findings.briefing = context.developer_instructions.take().or(findings.briefing.take());
        (findings.context, findings.is_context_in_doubt) = (context, false);
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::TaskStarted { turn_id } => {
                self.end(None);
                self.turn = Some(Turn { is_marked: true, ..self.new_turn(turn_id.and_then(|id| id.parse().ok())) });
            }
            Event::TaskComplete { error: Value::Null } => self.end(Some(Ending::Completed)),
            Event::TaskComplete { error } => {
                let message = format!("{:.4000}", error["message"].as_str().unwrap_or("it failed in Codex"));
                self.end(Some(Ending::Failed(TurnError { kind: ErrorKind::Other, message })));
            }
            Event::TurnAborted {} => self.end(Some(Ending::Interrupted)),
            Event::ThreadRolledBack { num_turns } => {
                self.end(None);
                self.found.push(Found::Rollback(num_turns));
            }
            Event::ThreadSettingsApplied { thread_settings } => self.configure(*thread_settings),
            Event::TokenCount { info: Some(counts) } => {
                let (last, total) = (usage(counts.last_token_usage), usage(counts.total_token_usage));
                let spend = Spend { last, total, context_window: None, context: 0 };
                self.turn.iter_mut().for_each(|turn| turn.spend = Some(spend.clone()));
            }
            Event::UserMessage { message, local_images } => self.user(vec![message], local_images.unwrap_or_default()),
            Event::ItemCompleted { item: Shown::UserMessage { content } } => {
                let (mut texts, mut paths) = (Vec::new(), Vec::new());
                for input in content {
                    match input {
                        Input::Text { text } => texts.push(text),
                        Input::LocalImage { path } => paths.push(path),
                        Input::Other => {}
                    }
                }
                self.user(texts, paths);
            }
            Event::PatchApplyEnd(patch) | Event::ItemCompleted { item: Shown::FileChange(patch) } => {
                if let Some(exchange) = self.open_call(&patch.call_id) {
                    exchange.patched(patch);
                }
            }
            Event::McpToolCallEnd { call_id, invocation, result } => {
                if let Some(exchange) = self.open_call(&call_id) {
                    exchange.served_by(invocation, result["Ok"].is_object() && result["Ok"]["isError"] != true);
                }
            }
            Event::ItemCompleted { item: Shown::McpToolCall { id, tool, status } } => {
                if let Some(exchange) = self.open_call(&id) {
                    exchange.served_by(tool, status == "completed");
                }
            }
            Event::TokenCount { info: None } | Event::ItemCompleted { item: Shown::Other } | Event::Other => {}
        }
    }

    fn item(&mut self, item: Item, marks: &Marks) {
        self.set_unclaimed_aside();
        let id = ItemId::generate();
        let call = |call_id, name, format, input| Output::Call(ToolCall { id, call_id, name, format, input });
        let output = match item {
            Item::Message { role, content, phase, labels } => match &*role {
                "assistant" if marks.compaction_output => return,
                "assistant" => Output::Message(AgentMessage { id, text: texts(content).concat().into(), phase }),
                "user" => return self.unclaimed = content,
                _ => return self.note(content, &labels, marks),
            },
            Item::Reasoning { summary, content, encrypted_content } => {
                let origin = self.findings.context.model.as_ref().map(|model| format!("{}/{model}", self.provider()));
                let sealed = origin.zip(encrypted_content).map(|(origin, data)| Sealed { origin, data });
                let (summary, content) = (texts(summary), texts(content.unwrap_or_default()));
                Output::Reasoning(Reasoning { id, summary, content, sealed })
            }
            Item::FunctionCall { call_id, namespace, name, arguments } => {
                let name = namespace.into_iter().chain([name]).collect::<Vec<_>>().join("__");
                call(call_id, name, CallFormat::Json, arguments)
            }
            Item::CustomToolCall { call_id, name, input } => call(call_id, name, CallFormat::Freeform, input),
            Item::LocalShellCall { call_id, action } => {
                call(call_id, LOCAL_SHELL.into(), CallFormat::Json, action.to_string().into())
            }
            Item::WebSearchCall { action } => {
                Output::Search(Arc::new(Search { id, sought: action.unwrap_or_default(), sealed: None }))
            }
            Item::FunctionCallOutput { call_id, output } => return self.result(&call_id, output),
            Item::Other => return,
        };
        self.output(output);
    }

    fn provider(&self) -> &str {
        let named = self.findings.context.model_provider_id.as_ref().or(self.rollout.header.model_provider.as_ref());
        named.map_or("openai", String::as_str)
    }

    /// Of the messages in the developer's role, only an app's own still hold.
    fn note(&mut self, content: Vec<Content>, labels: &Value, marks: &Marks) {
        for (at, text) in texts(content).into_iter().enumerate() {
            if labels["content_item_kinds"][at] == BRIEFING_LABEL {
                self.findings.briefing = Some(text);
            } else if marks.client_authored && !text.trim().is_empty() {
                self.add(Step::Aside(Injection::Note(text)));
            }
        }
    }

    fn user(&mut self, texts: Vec<Text>, paths: Vec<PathBuf>) {
        let urls: Vec<_> = mem::take(&mut self.unclaimed).into_iter().filter_map(|part| part.image_url).collect();
        // A file that could not be read has a path and no image, and then nothing says which belongs to which.
        let mut paths = Some(paths).filter(|paths| paths.len() == urls.len()).into_iter().flatten();
        let texts = texts.into_iter().filter(|text| !text.is_empty()).map(text);
        let parts = texts.chain(urls.into_iter().map(|url| image(url, paths.next()))).collect();
        if self.turn.as_ref().is_some_and(|turn| !turn.is_marked && turn.has_user()) {
            self.end(None);
        }
        self.add(Step::User(parts));
    }

    /// Such as the result of a review, or of a command that the user ran.
    fn set_unclaimed_aside(&mut self) {
        let part = |part: Content| {
            let said = part.text.filter(|it| !it.trim().is_empty() && !OWN_NOTES.iter().any(|own| it.starts_with(own)));
            part.image_url.map(|url| image(url, None)).or(said.map(text))
        };
        let parts: Vec<_> = mem::take(&mut self.unclaimed).into_iter().filter_map(part).collect();
        if !parts.is_empty() {
            self.add(Step::Aside(Injection::User(parts)));
        }
    }

    fn output(&mut self, output: Output) {
        let cwd = self.findings.context.cwd.as_ref().unwrap_or(&self.rollout.header.cwd);
        let exchange = if let Output::Call(call) = &output { Some(Exchange::new(call.clone(), cwd)) } else { None };
        match self.turn().steps.last_mut() {
            Some((_, Step::Response(outputs, calls))) if calls.iter().all(|call| call.outcome.is_none()) => {
                outputs.push(output);
                calls.extend(exchange);
            }
            _ => self.add(Step::Response(vec![output], exchange.into_iter().collect())),
        }
    }

    fn result(&mut self, call_id: &str, output: format::Output) {
        match self.open_call(call_id) {
            Some(exchange) => exchange.returned(output),
            None => self.findings.stray_results += 1,
        }
    }

    fn open_call(&mut self, call_id: &str) -> Option<&mut Exchange> {
        self.turn.as_mut()?.steps.iter_mut().rev().find_map(|(_, step)| match step {
            Step::Response(_, calls) => calls.iter_mut().find(|it| it.call.call_id == call_id && it.outcome.is_none()),
            _ => None,
        })
    }

    fn add(&mut self, step: Step) {
        let now = self.now;
        self.turn().steps.push((now, step));
    }

    fn turn(&mut self) -> &mut Turn {
        let turn = self.turn.take().unwrap_or_else(|| self.new_turn(None));
        self.turn.insert(turn)
    }

    /// An id that is missing or taken is made from the turn's time and place, so that every import makes the same.
    fn new_turn(&mut self, id: Option<TurnId>) -> Turn {
        let (now, place) = (self.now, self.ids.len() as u64);
        let id = id.filter(|id| !self.ids.contains(id)).unwrap_or_else(|| {
            let mut bytes = [0; 16];
            blake3::Hasher::new()
                .update(&now.to_le_bytes())
                .update(&place.to_le_bytes())
                .finalize_xof()
                .fill(&mut bytes);
            bytes[..6].copy_from_slice(&now.to_be_bytes()[2..]);
            (bytes[6], bytes[8]) = (0x70 | bytes[6] & 0x0f, 0x80 | bytes[8] & 0x3f);
            TurnId::from_bytes(bytes)
        });
        self.ids.insert(id);
        let (ending, steps) = (Ending::Interrupted, Vec::new());
        Turn { id, started_at: now, ended_at: now, ending, steps, spend: None, is_marked: false, bytes: 0 }
    }

    /// Without an `ending`, the file does not say how the turn ended.
    fn end(&mut self, ending: Option<Ending>) {
        self.set_unclaimed_aside();
        let Some(turn) = self.turn.take() else { return };
        let Some((last_at, last)) = turn.steps.last() else { return };
        let awaits_nothing = match last {
            Step::Response(_, calls) => calls.is_empty(),
            Step::User(_) => false,
            Step::Aside(_) | Step::Compacted(_) => true,
        };
        let ended_at = if ending.is_some() { self.now } else { *last_at };
        let presumed = if !turn.is_marked && awaits_nothing { Ending::Completed } else { Ending::Interrupted };
        self.found.push(Found::Turn(Box::new(Turn { ended_at, ending: ending.unwrap_or(presumed), ..turn })));
    }
}

impl Turn {
    pub fn has_user(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, Step::User(_)))
    }
}

fn texts(content: Vec<Content>) -> Vec<Text> {
    content.into_iter().filter_map(|part| part.text).collect()
}

fn text(text: Text) -> Part {
    Part::Text { text, spans: Vec::new() }
}

fn image(url: Text, path: Option<PathBuf>) -> Part {
    let is_remote = url.starts_with("https://") || url.starts_with("http://");
    match if is_remote { Ok(url) } else { checked_data_url(url) } {
        Ok(url) => Part::Image { url, path, detail: None },
        Err(cause) => text(prompt::left_out("An image", cause)),
    }
}

fn usage(tokens: Tokens) -> Usage {
    Usage {
        input: tokens.input_tokens,
        cached: tokens.cached_input_tokens,
        written: tokens.cache_write_input_tokens,
        output: tokens.output_tokens,
        reasoning: tokens.reasoning_output_tokens,
        cost: 0,
    }
}
