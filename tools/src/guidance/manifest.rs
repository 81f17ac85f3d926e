//! What a skill says of itself: the front matter of `SKILL.md`, and `agents/openai.yaml` beside it.

use std::path::{Component, Path};

use rookery_protocol::{SkillDependencies, SkillInterface};
use serde::Deserialize;

const MAX_NAME_CHARS: usize = 64;

#[derive(Debug, PartialEq)]
pub struct Manifest {
    pub name: String,
    pub description: String,
    pub short_description: Option<String>,
    /// The model is not told of it, so it is used only when the user calls for it.
    pub is_manual: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    metadata: Option<Metadata>,
    disable_model_invocation: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    short_description: Option<String>,
}

/// The front matter, and the body after it.
pub fn split(text: &str) -> Result<(&str, &str), String> {
    let text = text.trim_start();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let start =
        lines.next().filter(is_fence).ok_or("it must start with front matter, between two lines of `---`")?.len();
    let end = start + lines.take_while(|line| !is_fence(line)).map(str::len).sum::<usize>();
    let body = text[end..].strip_prefix("---").ok_or("no line of `---` ends its front matter")?;
    Ok((&text[start..end], body))
}

impl Manifest {
    /// A skill without a name has that of its `folder`.
    pub fn parse(text: &str, folder: &str) -> Result<Self, String> {
        let (yaml, _) = split(text)?;
        let front = parse(yaml).or_else(|error| parse(&mended(yaml)).map_err(|_| error));
        let front = front.map_err(|error| format!("its front matter is not valid: {error}"))?;
        let name = one_line(front.name).unwrap_or_else(|| folder.to_owned());
        if name.chars().count() > MAX_NAME_CHARS {
            return Err(format!("its `name` may have {MAX_NAME_CHARS} characters at most"));
        }
        Ok(Self {
            name,
            description: one_line(front.description).ok_or("its front matter has no `description`")?,
            short_description: one_line(front.metadata.and_then(|metadata| metadata.short_description)),
            is_manual: front.disable_model_invocation.unwrap_or_default(),
        })
    }
}

fn parse(yaml: &str) -> Result<FrontMatter, yaml_serde::Error> {
    yaml_serde::from_str::<Option<FrontMatter>>(yaml).map(Option::unwrap_or_default)
}

/// People write front matter by hand, and `description: Use when: …` is not YAML. So a description that does not parse
/// is taken as text, and a broken entry that nothing depends on is dropped.
fn mended(yaml: &str) -> String {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut().filter(|_| !line.starts_with(char::is_alphanumeric)) {
            Some(entry) => entry.push_str(line),
            None => entries.push(line.to_owned()),
        }
    }
    let mend = |entry: String| match entry.split_once(':').map(|(key, value)| (key.trim(), value.trim())) {
        Some(("description", text)) if parse(&entry).is_err() && !text.starts_with(['"', '\'', '[', '{', '|', '>']) => {
            format!("description: {}\n", serde_json::Value::from(text))
        }
        Some(("name" | "description" | "disable-model-invocation", _)) | None => entry,
        Some(_) if parse(&entry).is_err() => String::new(),
        Some(_) => entry,
    };
    entries.into_iter().map(mend).collect()
}

fn one_line(text: Option<String>) -> Option<String> {
    Some(text?.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
}

/// `agents/openai.yaml`.
#[derive(Default, Deserialize)]
pub struct Extras {
    interface: Option<Interface>,
    pub dependencies: Option<SkillDependencies>,
    policy: Option<Policy>,
}

#[derive(Deserialize)]
struct Interface {
    display_name: Option<String>,
    short_description: Option<String>,
    icon_small: Option<String>,
    icon_large: Option<String>,
    brand_color: Option<String>,
    default_prompt: Option<String>,
}

#[derive(Deserialize)]
struct Policy {
    allow_implicit_invocation: Option<bool>,
}

impl Extras {
    pub fn parse(yaml: &str) -> Result<Self, String> {
        yaml_serde::from_str::<Option<Self>>(yaml).map(Option::unwrap_or_default).map_err(|error| error.to_string())
    }

    pub fn is_manual(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.allow_implicit_invocation == Some(false))
    }

    /// An icon counts only below the skill's `folder`.
    pub fn take_interface(&mut self, folder: &Path) -> Option<SkillInterface> {
        let icon = |path: Option<String>| {
            let is_below = |path: &String| {
                Path::new(path).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
            };
            Some(folder.join(path.filter(is_below)?).components().collect::<std::path::PathBuf>().display().to_string())
        };
        let Interface { display_name, short_description, icon_small, icon_large, brand_color, default_prompt } =
            self.interface.take()?;
        Some(SkillInterface {
            display_name,
            short_description,
            icon_small: icon(icon_small),
            icon_large: icon(icon_large),
            brand_color,
            default_prompt,
            ..SkillInterface::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(front: &str) -> Result<(String, String), String> {
        Manifest::parse(&format!("---\n{front}\n---\nBody.\n"), "folder").map(|it| (it.name, it.description))
    }

    #[test]
    fn front_matter_as_people_write_it_is_understood() {
        for (front, name, description) in [
            ("name: a\ndescription: Use when: it rains", "a", "Use when: it rains"),
            ("name: a\ndescription: Use it for\n  these: one, two\nlicense: MIT", "a", "Use it for these: one, two"),
            ("name: a\ndescription: Triggers:", "a", "Triggers:"),
            ("name: a\ndescription: `make` it \"so\"", "a", "`make` it \"so\""),
            ("description: >\n  Folded: over\n  lines\nname: 2048", "2048", "Folded: over lines"),
            ("description: 'Quoted: yes'\nargument-hint: [one] [two]\nmetadata: none", "folder", "Quoted: yes"),
        ] {
            assert_eq!(read(front), Ok((name.into(), description.into())), "{front}");
        }
    }

    #[test]
    fn a_fault_is_named() {
        for (front, cause) in [
            ("", "no `description`"),
            ("name: a\ndescription: \"  \"", "no `description`"),
            ("name: [a\ndescription: b", "not valid"),
            ("name: a\ndescription: \"open", "not valid"),
            (&format!("name: {}\ndescription: b", "n".repeat(65)), "64 characters"),
        ] {
            assert!(read(front).unwrap_err().contains(cause), "{front}: {:?}", read(front));
        }
        assert!(split("# Title").unwrap_err().contains("must start"));
        assert!(split("---\nname: a\n").unwrap_err().contains("ends its front matter"));
    }
}
