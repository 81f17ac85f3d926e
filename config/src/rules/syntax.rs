//! The part of Starlark that rules are written in: calls whose named arguments are strings and lists.

use std::collections::BTreeMap;

use rookery_domain::{Rule, Ruling};
use serde_json::{Value, json};

/// A list of words, or of their alternatives.
const MAX_NESTING: usize = 2;

type Parsed<T> = Result<T, String>;

/// `allowing` is what `decision = "allow"` means in this file.
pub fn parse(text: &str, allowing: Ruling) -> Parsed<Vec<Rule>> {
    let (mut reader, mut rules) = (Reader(text), Vec::new());
    while !reader.rest().is_empty() {
        let start = text.len() - reader.0.len();
        let at_line = |problem| format!("line {}: {problem}", text[..start].matches('\n').count() + 1);
        rules.extend(reader.statement(allowing).map_err(at_line)?);
    }
    Ok(rules)
}

pub fn allowing(words: &[String]) -> String {
    let words: Vec<_> = words.iter().map(|word| json!(word).to_string()).collect();
    format!("prefix_rule(pattern=[{}], decision=\"allow\")", words.join(", "))
}

fn rule(mut arguments: BTreeMap<&str, Value>, allowing: Ruling) -> Parsed<Rule> {
    let choices = |word: &Value| match word {
        Value::String(word) => Some(vec![word.clone()]),
        list => serde_json::from_value(list.clone()).ok().filter(|words: &Vec<String>| !words.is_empty()),
    };
    let pattern = arguments.remove("pattern").and_then(|words| words.as_array()?.iter().map(choices).collect());
    let pattern = pattern.filter(|words: &Vec<_>| !words.is_empty()).ok_or("`pattern` must be a list of words")?;
    let ruling = match arguments.remove("decision").unwrap_or("allow".into()).as_str() {
        Some("allow") => allowing,
        Some("prompt") => Ruling::Prompt,
        Some("forbidden") => Ruling::Forbid,
        _ => return Err("`decision` must be allow, prompt or forbidden".into()),
    };
    let justification = arguments.remove("justification").and_then(|text| text.as_str().map(String::from));
    // A misspelt `decision` would allow what it was meant to forbid.
    match arguments.into_keys().find(|name| !["match", "not_match"].contains(name)) {
        Some(name) => Err(format!("prefix_rule has no argument `{name:.100}`")),
        None => Ok(Rule { pattern, ruling, justification }),
    }
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn statement(&mut self, allowing: Ruling) -> Parsed<Option<Rule>> {
        let function = self.name();
        if !["prefix_rule", "host_executable", "network_rule"].contains(&function) {
            return Err("expected prefix_rule(…); Rookery reads no variables, loops or functions".into());
        }
        self.expect("(")?;
        let listed = self.list(")", |reader| {
            let name = reader.name();
            // The pattern comes first, and may go without its name.
            if !name.is_empty() {
                reader.expect("=")?;
            }
            Ok((if name.is_empty() { "pattern" } else { name }, reader.value(0)?))
        })?;
        let (count, arguments) = (listed.len(), BTreeMap::from_iter(listed));
        if arguments.len() < count {
            return Err("each argument must be named, and given once".into());
        }
        (function == "prefix_rule").then(|| rule(arguments, allowing)).transpose()
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth < MAX_NESTING && self.take("[") {
            return self.list("]", |reader| reader.value(depth + 1)).map(Value::Array);
        }
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.take(quote));
        self.string(quote.ok_or("expected a string or a list")?).map(Value::String)
    }

    fn string(&mut self, quote: &str) -> Parsed<String> {
        let (mut text, mut rest) = (String::new(), self.0.chars());
        while !rest.as_str().starts_with(quote) {
            match rest.next().filter(|c| *c != '\n' || quote.len() > 1).ok_or("a string is not closed")? {
                '\\' => match rest.next() {
                    Some(plain @ ('\\' | '"' | '\'')) => text.push(plain),
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    Some('b') => text.push('\u{8}'),
                    Some('f') => text.push('\u{c}'),
                    Some('u') => {
                        let code = u32::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16).ok();
                        text.push(code.and_then(char::from_u32).ok_or("`\\u` needs four hexadecimal digits")?);
                    }
                    Some('\n') => {}
                    other => text.extend(['\\'].into_iter().chain(other)),
                },
                c => text.push(c),
            }
        }
        self.0 = &rest.as_str()[quote.len()..];
        Ok(text)
    }

    fn list<T>(&mut self, end: &str, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut elements = Vec::new();
        while !self.take(end) {
            elements.push(element(self)?);
            if !self.take(",") {
                self.expect(end)?;
                break;
            }
        }
        Ok(elements)
    }

    fn name(&mut self) -> &'a str {
        let rest = self.rest();
        self.0 = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        &rest[..rest.len() - self.0.len()]
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    /// From the next token on.
    fn rest(&mut self) -> &'a str {
        while let Some(comment) = self.0.trim_start().strip_prefix('#') {
            self.0 = comment.split_once(['\n', '\r']).map_or("", |(_, rest)| rest);
        }
        self.0 = self.0.trim_start();
        self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn rules_are_read_as_people_write_them() {
        let text = r#"
            # Publishing
            prefix_rule(
                pattern = ["git", ['push', "tag"]],  # either
                decision = "prompt",
                justification = """It's "public" # for good""",
                match = [["git", "push"], "git tag v1"],
            )
            host_executable(name = "git", paths = ["/usr/bin/git"])
            prefix_rule(["make"]) # the end"#;
        let [first, second] = &parse(text, Ruling::Allow).unwrap()[..] else { panic!() };
        assert_eq!((json!(first.pattern), first.ruling), (json!([["git"], ["push", "tag"]]), Ruling::Prompt));
        assert_eq!(first.justification.as_deref(), Some("It's \"public\" # for good"));
        assert_eq!((json!(second.pattern), second.ruling), (json!([["make"]]), Ruling::Allow));
    }

    #[test]
    fn a_comment_ends_at_any_kind_of_line_end() {
        assert_eq!(parse("# a\rprefix_rule(['a'])\r# b\nprefix_rule(['b'])", Ruling::Allow).unwrap().len(), 2);
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_allows_nothing() {
        for (text, problem) in [
            ("prefix_rule(pattern=[])", "`pattern` must"),
            ("prefix_rule(pattern=[[]])", "`pattern` must"),
            ("prefix_rule(pattern='rm')", "`pattern` must"),
            ("prefix_rule(pattern=['rm'], decison='forbidden')", "no argument `decison`"),
            ("prefix_rule(pattern=['rm'], decision='deny')", "`decision` must"),
            ("prefix_rule(['rm'], 'forbidden')", "must be named"),
            ("prefix_rule(pattern=['rm)", "not closed"),
            ("prefix_rule(pattern=['rm']", "expected `)`"),
            ("prefix_rule(pattern=[[[[", "expected a string"),
            ("TOOLS = ['rm']", "no variables"),
        ] {
            let said = parse(&format!("# first\n{text}"), Ruling::Allow).unwrap_err();
            assert!(said.starts_with("line 2: ") && said.contains(problem), "{text}: {said}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn any_words_that_are_saved_come_back_as_one_rule(words in prop::collection::vec("(?s)(.|[\"'\\\\\\x00-\\x1f]){0,6}", 1..4)) {
            let rules = parse(&allowing(&words), Ruling::Allow).unwrap();
            prop_assert_eq!(rules.iter().map(|rule| rule.pattern.concat()).collect::<Vec<_>>(), [words]);
        }
    }
}
