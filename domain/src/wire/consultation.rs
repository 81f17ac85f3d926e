//! The client's own tools and questions to the user, there and back.

use std::{collections::HashSet, sync::Arc};

use rookery_protocol::{
    DynamicToolCall, DynamicToolCallParams, DynamicToolCallResponse, DynamicToolContent, DynamicToolSpec,
    ServerRequest, ToolStatus, UserInputOption, UserInputParams, UserInputQuestion, UserInputResponse,
};
use serde_json::{Value, json};

use crate::{
    Address, Choice, ItemId, Json, Lender, LentCall, LentTool, Namer, Outcome, Piece, Question, Returned, ThreadId,
    ToolSpec, TurnId, prompt,
};

const MAX_TOOLS: usize = 512;
const MAX_DEFINITION_BYTES: usize = 1 << 20;

/// The tools of `dynamicTools`. The error is for the client.
pub fn client_tools(given: Vec<DynamicToolSpec>) -> Result<Arc<[LentTool]>, String> {
    let functions = given.into_iter().flat_map(|mut spec| match spec.tools.take() {
        Some(tools) => {
            tools.into_iter().map(|it| DynamicToolSpec { namespace: Some(spec.name.clone()), ..it }).collect()
        }
        None => vec![spec],
    });
    let (mut namer, mut seen, mut bytes) = (Namer::new(Lender::Client), HashSet::new(), 0);
    let lend = |DynamicToolSpec { name, description, input_schema, namespace, .. }| {
        let Some(Value::Object(mut schema)) = input_schema else {
            return Err(format!("the `inputSchema` of the dynamic tool `{name:.100}` must be a JSON Schema object"));
        };
        if schema.entry("type").or_insert(json!("object")) != "object" {
            return Err(format!("the `inputSchema` of the dynamic tool `{name:.100}` must be of the type `object`"));
        }
        let (parameters, address) = (Json::from(&Value::Object(schema)), Address { group: namespace, tool: name });
        if address.tool.trim().is_empty() || !seen.insert(address.clone()) {
            return Err(format!("each dynamic tool needs a name of its own, and `{:.100}` is not one", address.tool));
        }
        bytes += address.tool.len() + address.group.as_ref().map_or(0, String::len);
        bytes += description.len() + parameters.0.get().len();
        if seen.len() > MAX_TOOLS || bytes > MAX_DEFINITION_BYTES {
            return Err(format!("`dynamicTools` may hold {MAX_TOOLS} tools and 1 MiB at most"));
        }
        let spec = ToolSpec { name: namer.name(&address), description, parameters: Some(parameters) };
        Ok(LentTool { spec, address, read_only: false, consent: <_>::default() })
    };
    functions.map(lend).collect()
}

pub fn client_call((thread_id, turn_id, call_id): (ThreadId, TurnId, ItemId), call: &LentCall) -> ServerRequest {
    let Address { group: namespace, tool } = call.address.clone();
    let arguments = call.arguments.value();
    ServerRequest::DynamicToolCall(DynamicToolCallParams { thread_id, turn_id, call_id, namespace, tool, arguments })
}

/// Reads a client's result. Its images are not checked yet.
pub fn client_result(result: &str, duration_ms: u64) -> Result<Returned, serde_json::Error> {
    let DynamicToolCallResponse { success, content_items, structured_content, error_message } =
        serde_json::from_str(result)?;
    let content = content_items.into_iter().flatten().map(|content| match content {
        DynamicToolContent::InputText { text } => Piece::Text(text),
        DynamicToolContent::InputImage { image_url } => Piece::Image(image_url),
        DynamicToolContent::InputAudio { .. } => Piece::Text(prompt::left_out("Audio", "it cannot be passed on")),
    });
    let texts = structured_content.map(|value| value.to_string().into()).into_iter().chain(error_message);
    Ok(Returned { pieces: content.chain(texts.map(Piece::Text)).collect(), succeeded: success, duration_ms })
}

pub(super) fn client_call_item(call: &LentCall, status: ToolStatus, outcome: Option<&Outcome>) -> DynamicToolCall {
    let content = |piece: &Piece| match piece.clone() {
        Piece::Text(text) | Piece::Data { json: text, .. } => DynamicToolContent::InputText { text },
        Piece::Image(image_url) => DynamicToolContent::InputImage { image_url },
    };
    let (content_items, duration_ms) = match outcome {
        Some(Outcome::Returned(it)) => (Some(it.pieces.iter().map(content).collect()), Some(it.duration_ms)),
        _ => (outcome.map(|it| vec![DynamicToolContent::InputText { text: prompt::result(it, 0).into() }]), None),
    };
    DynamicToolCall {
        namespace: call.address.group.clone(),
        tool: call.address.tool.clone(),
        arguments: call.arguments.value(),
        status: if status == ToolStatus::Declined { ToolStatus::Failed } else { status },
        content_items,
        success: outcome.map(|_| status == ToolStatus::Completed),
        duration_ms,
    }
}

pub fn inquiry((thread_id, turn_id, item_id): (ThreadId, TurnId, ItemId), questions: &[Question]) -> ServerRequest {
    let option =
        |Choice { label, description }| UserInputOption { label, description: description.unwrap_or_default() };
    let question = |Question { id, header, question, options }| UserInputQuestion {
        header: header.unwrap_or_else(|| id.clone()),
        id,
        question,
        options: options.filter(|it| !it.is_empty()).map(|it| it.into_iter().map(option).collect()),
        is_other: true,
        // An answer goes into the log and to the provider.
        is_secret: false,
    };
    let questions = questions.iter().cloned().map(question).collect();
    let params =
        UserInputParams { thread_id, turn_id, item_id, questions, is_blocking: true, auto_resolution_ms: None };
    ServerRequest::UserInput(params)
}

/// What the model is told of a client's result, or of its refusal.
pub fn replies(questions: &[Question], result: Option<&str>) -> Outcome {
    let response = result.and_then(|result| serde_json::from_str::<UserInputResponse>(result).ok());
    let mut answers = response.map(|response| response.answers).unwrap_or_default();
    let replies = questions.iter().map(|it| (&*it.id, answers.remove(&it.id).map(|it| it.answers).unwrap_or_default()));
    Outcome::Returned(Returned::text(prompt::replies(&replies.collect::<Vec<_>>())).clipped())
}
