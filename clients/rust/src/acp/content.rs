//! The user's messages, from ACP's content blocks and back.

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource as Resource};
use rookery_protocol::UserInput;

use super::errors::invalid;

pub fn input(prompt: Vec<ContentBlock>) -> acp::Result<Vec<UserInput>> {
    prompt.into_iter().map(part).collect()
}

fn part(block: ContentBlock) -> acp::Result<UserInput> {
    Ok(match block {
        ContentBlock::Text(text) => UserInput::text(text.text),
        ContentBlock::Image(picture) => image(&picture.mime_type, &picture.data),
        ContentBlock::ResourceLink(link) => UserInput::text(format!("[{}]({})", link.name, link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            Resource::TextResourceContents(file) => {
                UserInput::text(format!("<resource uri={:?}>\n{}\n</resource>", file.uri, file.text))
            }
            Resource::BlobResourceContents(file) => match file.mime_type {
                Some(kind) if kind.starts_with("image/") => image(&kind, &file.blob),
                // The agent can still open it with its tools.
                _ => UserInput::text(format!("<resource uri={:?} binary=\"true\"/>", file.uri)),
            },
            _ => return Err(invalid("an embedded resource must have a text or a blob")),
        },
        _ => return Err(invalid("a prompt can hold text, images and resources, but no audio")),
    })
}

fn image(mime_type: &str, base64: &str) -> UserInput {
    UserInput::Image { url: format!("data:{mime_type};base64,{base64}").into(), detail: None }
}

pub fn block(part: &UserInput) -> ContentBlock {
    match part {
        UserInput::Text { text, .. } => text.to_string().into(),
        UserInput::Image { url, .. } => match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((mime_type, data)) => ContentBlock::Image(acp::ImageContent::new(data, mime_type)),
            None => ContentBlock::ResourceLink(acp::ResourceLink::new("image", url.to_string())),
        },
        UserInput::LocalImage { path, .. } => format!("[image {}]", path.display()).into(),
        UserInput::Skill { name, .. } | UserInput::Mention { name, .. } => format!("[{name}]").into(),
    }
}
