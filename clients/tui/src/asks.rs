//! The server's approvals and questions, as dialogs.

use std::path::PathBuf;

use rookery_client::approval::{OpenCalls, rights};
use rookery_protocol::{
    ApprovalDecision, ApprovalSubject, CommandAction, CommandApprovalKind, ElicitationMode, McpElicitationParams,
    ServerRequest, ThreadId, UserInputQuestion, rpc::RequestId,
};
use serde_json::{Map, Value, json};

use crate::{
    dialog::{Choice, Dialog, Field, some_words},
    show::{ACCENT, Block, FAINT, PLAIN, STRONG},
};

type Respond = Box<dyn Fn(Vec<Value>) -> Value>;

pub struct Ask {
    /// Absent from the loss of a connection until it is asked again. What was typed is kept meanwhile.
    pub id: Option<RequestId>,
    pub request: ServerRequest,
    pub thread: ThreadId,
    pub dialog: Dialog,
    pub respond: Respond,
}

impl Ask {
    /// Nothing for a request that no person answers.
    pub fn new(
        id: RequestId,
        request: ServerRequest,
        cwd_of: impl Fn(ThreadId) -> Option<PathBuf>,
        calls: &OpenCalls,
    ) -> Option<Self> {
        let (thread, (dialog, respond)) = match &request {
            ServerRequest::CommandApproval(it) => {
                let script = match it.command_actions.as_slice() {
                    [CommandAction::Unknown { command }] if it.kind == CommandApprovalKind::Command => &**command,
                    _ => &it.command,
                };
                // A carriage return is no line's end to a shell, and would not show.
                let mut details = vec![Block::Text(script.replace('\r', "\\r"), STRONG)];
                details.extend(
                    (cwd_of(it.subject.thread_id).as_ref() != Some(&it.cwd))
                        .then(|| Block::Text(format!("in {}", it.cwd.display()), FAINT)),
                );
                let title = match it.kind {
                    CommandApprovalKind::Command if it.leaves_sandbox => "Run this outside the sandbox?",
                    CommandApprovalKind::Command => "Run this command?",
                    CommandApprovalKind::WriteStdin => "Type this into a terminal?",
                };
                let choices = decisions(&it.available_decisions, "this command");
                (it.subject.thread_id, approval(title, &it.subject, details, choices))
            }
            ServerRequest::FileChangeApproval(it) => {
                let changes = calls.changes(it.subject.item_id).iter().cloned();
                let cwd = cwd_of(it.subject.thread_id).unwrap_or_default();
                let root = it.grant_root.iter().map(|root| Block::Text(format!("under {}", root.display()), FAINT));
                let details = root.chain(changes.map(|change| Block::Change(change, cwd.clone()))).collect();
                let offered = [ApprovalDecision::Accept, ApprovalDecision::AcceptForSession, ApprovalDecision::Cancel];
                let choices = decisions(&offered, "changes to these files");
                (it.subject.thread_id, approval("Make these changes?", &it.subject, details, choices))
            }
            ServerRequest::PermissionsApproval(it) => {
                let rights = rights(&it.permissions).into_iter().map(|right| Block::Text(right, STRONG));
                let grant = |scope| json!({"permissions": it.permissions, "scope": scope});
                let choices = vec![
                    Choice::new("Yes, for this turn", grant("turn")),
                    Choice::new("Yes, for the rest of the thread", grant("session")),
                    Choice::new("No", json!({"permissions": {}})),
                ];
                (it.subject.thread_id, approval("Widen the sandbox?", &it.subject, rights.collect(), choices))
            }
            ServerRequest::UserInput(it) => (it.thread_id, questions(&it.questions)?),
            ServerRequest::McpElicitation(it) => (it.thread_id, elicitation(it)),
            ServerRequest::DynamicToolCall(_) => return None,
        };
        Some(Self { id: Some(id), request, thread, dialog, respond })
    }
}

/// Each choice holds a whole response.
fn choose(title: &str, details: Vec<Block>, choices: Vec<Choice>) -> (Dialog, Respond) {
    let respond = |answers: Vec<Value>| answers.into_iter().next().unwrap_or_default();
    (Dialog::new(title, details, Field::new("", choices), Vec::new()), Box::new(respond))
}

fn approval(
    title: &str,
    subject: &ApprovalSubject,
    mut details: Vec<Block>,
    choices: Vec<Choice>,
) -> (Dialog, Respond) {
    // After the deed, so that a long reason cannot push it off the screen.
    details.extend(subject.reason.iter().map(|reason| Block::Text(format!("Reason: {reason}"), FAINT)));
    choose(title, details, choices)
}

/// A plain no is always there, before the one that stops the turn.
fn decisions(offered: &[ApprovalDecision], what: &str) -> Vec<Choice> {
    let noes = [ApprovalDecision::Decline, ApprovalDecision::Cancel];
    let choice = |decision: &ApprovalDecision| {
        let label = match decision {
            ApprovalDecision::Accept => "Yes".into(),
            ApprovalDecision::AcceptForSession => format!("Yes, and allow {what} for the rest of the thread"),
            ApprovalDecision::AcceptWithExecpolicyAmendment { execpolicy_amendment: words } => {
                format!("Yes, and always allow commands that start with `{}`, in every thread", words.join(" "))
            }
            ApprovalDecision::ApplyNetworkPolicyAmendment { network_policy_amendment: rule } => {
                format!("{:?} {} from now on", rule.action, rule.host)
            }
            ApprovalDecision::Decline => "No".into(),
            ApprovalDecision::Cancel => "No, and stop the turn".into(),
        };
        Choice::new(label, json!({ "decision": decision }))
    };
    offered.iter().filter(|decision| !noes.contains(decision)).chain(&noes).map(choice).collect()
}

fn questions(questions: &[UserInputQuestion]) -> Option<(Dialog, Respond)> {
    let mut fields = questions.iter().map(|question| {
        let options = question.options.iter().flatten();
        let choices = options.map(|it| Choice::new(described(&it.label, Some(&it.description)), &*it.label));
        let field = Field { is_secret: question.is_secret, ..Field::new(&question.question, choices) };
        match field.choices.is_empty() {
            true => field.or_words("Your answer", some_words),
            false if question.is_other => field.or_words("A number, or your own answer", some_words),
            false => field,
        }
    });
    let dialog = Dialog::new("The agent asks", Vec::new(), fields.next()?, fields.collect());
    let ids: Vec<_> = questions.iter().map(|question| question.id.clone()).collect();
    let respond = move |answers: Vec<Value>| {
        let answers = ids.iter().cloned().zip(answers.into_iter().map(|answer| json!({ "answers": [answer] })));
        json!({ "answers": answers.collect::<Map<_, _>>() })
    };
    Some((dialog, Box::new(respond)))
}

fn described(name: &str, description: Option<&str>) -> String {
    description.filter(|text| !text.is_empty()).map_or_else(|| name.into(), |text| format!("{name}: {text}"))
}

fn elicitation(McpElicitationParams { server_name, elicitation, .. }: &McpElicitationParams) -> (Dialog, Respond) {
    let (title, mut details) = (format!("The MCP server {server_name} asks"), Vec::new());
    details.push(Block::Text(elicitation.message.clone(), PLAIN));
    let yes = |label| Choice::new(label, json!({"action": "accept"}));
    let no = Choice { is_final: true, ..Choice::new("No", json!({"action": "decline"})) };
    if let Some(arguments) = elicitation.call_to_approve() {
        details.push(Block::Text(format!("{arguments:#}"), STRONG));
        let always = json!({"action": "accept", "_meta": {"persist": "session"}});
        let always = Choice::new("Yes, and allow this tool for the rest of the thread", always);
        return choose("Call this tool?", details, vec![yes("Yes"), always, no]);
    }
    let schema = match &elicitation.mode {
        ElicitationMode::Form { requested_schema } => requested_schema,
        ElicitationMode::Url { url, .. } => {
            details.push(Block::Text(url.clone(), ACCENT));
            return choose(&title, details, vec![yes("I will open this address"), no]);
        }
    };
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let fields = properties.iter().map(|(name, property)| form_field(name, property, is_required(name))).collect();
    let first = Field::new("", [yes(if properties.is_empty() { "Yes" } else { "Answer" }), no]);
    let respond = move |answers: Vec<Value>| {
        let mut answers = answers.into_iter();
        let mut response = answers.next().unwrap_or_default();
        if response["action"] == "accept" {
            response["content"] = properties.keys().cloned().zip(answers).filter(|(_, it)| !it.is_null()).collect();
        }
        response
    };
    (Dialog::new(title, details, first, fields), Box::new(respond))
}

/// Null stands for no answer.
fn form_field(name: &str, property: &Value, is_required: bool) -> Field {
    let question = described(property["title"].as_str().unwrap_or(name), property["description"].as_str());
    let mut choices = match property["type"].as_str() {
        Some("boolean") => vec![Choice::new("Yes", true), Choice::new("No", false)],
        _ => constants(property),
    };
    if !choices.is_empty() {
        choices.extend((!is_required).then(|| Choice::new("Leave it out", Value::Null)));
        return Field::new(question, choices);
    }
    let (property, listed) = (property.clone(), constants(&property["items"]));
    let hint = match &property["default"] {
        _ if !listed.is_empty() => {
            format!(
                "Any of these, with commas between: {}",
                listed.iter().map(|it| &*it.label).collect::<Vec<_>>().join(", ")
            )
        }
        Value::Null => if is_required { "Your answer" } else { "Optional" }.into(),
        default => format!("Enter takes {default}"),
    };
    Field::new(question, []).or_words(hint, move |text| match (text.trim(), property["type"].as_str()) {
        ("", _) if !is_required || !property["default"].is_null() => Ok(property["default"].clone()),
        (number, Some(kind @ ("integer" | "number"))) => {
            let number = number.parse::<serde_json::Number>().ok().filter(|it| kind == "number" || !it.is_f64());
            let number =
                number.ok_or(if kind == "number" { "This takes a number" } else { "This takes a whole number" })?;
            within(number.as_f64().unwrap_or_default(), &property["minimum"], &property["maximum"], "It")?;
            Ok(number.into())
        }
        (labels, Some("array")) => {
            let find = |label: &str| listed.iter().find(|it| it.label == label.trim()).map(|it| it.value.clone());
            labels.split(',').map(|label| find(label).ok_or_else(|| format!("{label:?} is not one of them"))).collect()
        }
        _ => within(text.chars().count() as f64, &property["minLength"], &property["maxLength"], "Its length")
            .and_then(|()| some_words(text)),
    })
}

fn within(value: f64, least: &Value, most: &Value, what: &str) -> Result<(), String> {
    match (least.as_f64(), most.as_f64()) {
        (Some(least), _) if value < least => Err(format!("{what} must be at least {least}")),
        (_, Some(most)) if value > most => Err(format!("{what} must be at most {most}")),
        _ => Ok(()),
    }
}

/// The values that a schema allows, in any of MCP's ways to list them.
fn constants(schema: &Value) -> Vec<Choice> {
    let list = |key| schema[key].as_array().into_iter().flatten();
    let choice = |title: &Value, value: &Value| {
        Choice::new(title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), str::to_owned), value.clone())
    };
    let plain = list("enum").enumerate().map(|(at, value)| choice(&schema["enumNames"][at], value));
    plain.chain(list("oneOf").chain(list("anyOf")).map(|it| choice(&it["title"], &it["const"]))).collect()
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;

    /// The response, after these keys. A line feed is Enter.
    fn answered(method: &str, mut params: Value, keys: &str) -> Option<Value> {
        ["threadId", "turnId", "itemId"].into_iter().for_each(|key| params[key] = json!(ThreadId::generate()));
        let request = serde_json::from_value(json!({"method": method, "params": params})).unwrap();
        let mut ask = Ask::new(RequestId::Integer(1), request, |_| None, &OpenCalls::default()).unwrap();
        let code = |key| match key {
            '\n' => KeyCode::Enter,
            '\x08' => KeyCode::Backspace,
            _ => KeyCode::Char(key),
        };
        keys.chars().find_map(|key| ask.dialog.press(code(key).into())).map(ask.respond)
    }

    #[test]
    fn only_a_number_and_enter_approve() {
        let patch = |keys| answered("item/fileChange/requestApproval", json!({"startedAtMs": 0}), keys);
        assert_eq!(["\n", "y\n", "1", "1 more thing\n", "0\n"].map(patch), [const { None }; 5]);
        let decisions = ["1\n", "2\n", "3\n", "4\n"].map(|keys| patch(keys).unwrap()["decision"].take());
        assert_eq!(decisions, ["accept", "acceptForSession", "decline", "cancel"]);
    }

    #[test]
    fn a_form_is_checked_field_by_field() {
        let properties = json!({
            "age": {"type": "integer", "maximum": 50},
            "nick": {"type": "string"},
            "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
            "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
            "sure": {"type": "boolean"},
        });
        let schema = json!({"properties": properties, "required": ["age"]});
        let params = json!({"serverName": "s", "message": "Who?", "mode": "form", "requestedSchema": schema});
        let form = |keys| answered("mcpServer/elicitation/request", params.clone(), keys).unwrap();
        let content = json!({"age": 9, "size": "l", "tags": ["b", "a"], "sure": false});
        assert_eq!(form("1\n\n99\n\x08\n\n2\nb, a\n2\n"), json!({"action": "accept", "content": content}));
        assert_eq!(form("2\n"), json!({"action": "decline"}));
    }
}
