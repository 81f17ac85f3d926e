//! `thread/inject_items`. What would make a request invalid is refused here, since it would stay in every later one.

use rookery_actors::Command;
use rookery_domain::{AgentMessage, CallFormat, Injection, ItemId, Text, ToolCall, wire};
use rookery_protocol::{HistoryContent, HistoryItem, HistoryPart, HistoryRole, InjectItemsParams, UserInput, rpc};

use super::{Call, Handled, input};
use crate::connection::Session;

const MAX_ITEMS: usize = 4096;
/// What providers take for a call's id and its tool's name.
const MAX_NAME_BYTES: usize = 64;

pub(super) async fn inject(call: Call, params: InjectItemsParams) -> Handled {
    if !(1..=MAX_ITEMS).contains(&params.items.len()) {
        return Err(rpc::Error::invalid(format!("`items` must have from 1 to {MAX_ITEMS} items")));
    }
    let mut reader = Reader::default();
    for (at, mut item) in params.items.into_iter().enumerate() {
        // The Responses API lets a message leave its type out.
        item.as_object_mut().map(|fields| fields.entry("type").or_insert("message".into()));
        let read = match serde_json::from_value(item) {
            Ok(item) => reader.read(&call.session, item).await,
            Err(cause) => Err(cause.to_string()),
        };
        read.map_err(|cause| rpc::Error::invalid(format!("items[{at}] cannot be injected: {cause:.300}")))?;
    }
    if let Some(open) = reader.open_calls.first() {
        return Err(rpc::Error::invalid(format!("the call {} has no output in `items`", open.call_id)));
    }
    if reader.injections.is_empty() {
        return Err(rpc::Error::invalid("`items` has only reasoning, which cannot be injected"));
    }
    if reader.injections.iter().map(Injection::text_bytes).sum::<usize>() > input::MAX_TEXT_BYTES {
        return Err(rpc::Error::invalid(format!(
            "`items` may hold {} MiB of text at most",
            input::MAX_TEXT_BYTES >> 20
        )));
    }
    call.submit(params.thread_id, Command::Inject(reader.injections.into()))
}

#[derive(Default)]
struct Reader {
    injections: Vec<Injection>,
    open_calls: Vec<ToolCall>,
}

impl Reader {
    async fn read(&mut self, session: &Session, item: HistoryItem) -> Result<(), String> {
        let injection = match item {
            HistoryItem::Message { role: HistoryRole::User, content, .. } => {
                let message = input::message(session, user_input(content), None).await.map_err(|it| it.message)?;
                Injection::User(message.parts.clone())
            }
            HistoryItem::Message { role, content, phase } => match text(content)? {
                text if text.trim().is_empty() => return Err("the message is empty".into()),
                text if role == HistoryRole::Assistant => Injection::Agent(AgentMessage {
                    id: ItemId::generate(),
                    text,
                    phase: phase.and_then(wire::name_of),
                }),
                text => Injection::Note(text),
            },
            HistoryItem::FunctionCall { call_id, name, arguments } => {
                return self.open(call_id, name, CallFormat::Json, arguments);
            }
            HistoryItem::CustomToolCall { call_id, name, input } => {
                return self.open(call_id, name, CallFormat::Freeform, input);
            }
            HistoryItem::FunctionCallOutput { call_id, output }
            | HistoryItem::CustomToolCallOutput { call_id, output } => {
                let call = self.open_calls.extract_if(.., |call| call.call_id == call_id).next();
                let call =
                    call.ok_or_else(|| format!("no call before it in `items` awaits the output for {call_id}"))?;
                Injection::Exchange { call, result: text(output)? }
            }
            // Only the model that made it can read it, and nothing says which that was.
            HistoryItem::Reasoning {} => return Ok(()),
        };
        self.injections.push(injection);
        Ok(())
    }

    fn open(&mut self, call_id: String, name: String, format: CallFormat, input: Text) -> Result<(), String> {
        if [&call_id, &name].iter().any(|text| !(1..=MAX_NAME_BYTES).contains(&text.len())) {
            return Err(format!("`call_id` and `name` must each have from 1 to {MAX_NAME_BYTES} bytes"));
        }
        self.open_calls.push(ToolCall { id: ItemId::generate(), call_id, name, format, input });
        Ok(())
    }
}

fn user_input(content: HistoryContent) -> Vec<UserInput> {
    let input = |part| match part {
        HistoryPart::InputText { text } | HistoryPart::OutputText { text } => {
            UserInput::Text { text, text_elements: Vec::new() }
        }
        HistoryPart::InputImage { image_url, detail } => UserInput::Image { url: image_url, detail },
    };
    match content {
        HistoryContent::Text(text) => vec![input(HistoryPart::InputText { text })],
        HistoryContent::Parts(parts) => parts.into_iter().map(input).collect(),
    }
}

fn text(content: HistoryContent) -> Result<Text, String> {
    let text = |input| match input {
        UserInput::Text { text, .. } => Ok(text),
        _ => Err("only a user's message may have an image"),
    };
    Ok(user_input(content).into_iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n").into())
}
