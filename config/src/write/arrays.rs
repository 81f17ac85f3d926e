//! Rewriting an array, while each element that stays keeps its comments.

use toml::de::DeValue;
use toml_edit::{Array, RawString, Value};

use crate::layer::to_json;

pub fn is_same(one: &Value, other: &Value) -> bool {
    let meaning = |value: &Value| {
        let text = value.clone().decorated("", "").to_string();
        DeValue::parse(&text).ok().map(|value| to_json(value.get_ref()))
    };
    meaning(one) == meaning(other)
}

/// Elements keep their spelling too. `new` gets one a line if `old` has several lines.
pub fn lay_out_like(old: &Array, new: &mut Array) {
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let mut gaps: Vec<String> = old.iter().map(|item| text(item.decor().prefix())).collect();
    let last_suffix = old.iter().last().map(|item| text(item.decor().suffix())).unwrap_or_default();
    gaps.push(last_suffix + &text(Some(old.trailing())));
    let is_one_line = !gaps.iter().any(|gap| gap.contains('\n'));
    // A gap is the rest of one element's line, and then what leads up to the next.
    let gaps: Vec<(&str, &str)> = gaps.iter().map(|gap| gap.split_once('\n').unwrap_or_default()).collect();
    let indent = gaps[0].1.rsplit('\n').next().filter(|_| !old.is_empty()).unwrap_or("  ");

    let mut unused: Vec<(usize, &Value)> = old.iter().enumerate().collect();
    let mut line_end = gaps[0].0;
    for item in new.iter_mut() {
        let kept = unused.iter().position(|(_, old)| is_same(old, item)).map(|position| unused.remove(position));
        let (lead, end) = kept.map_or((indent, ""), |(index, _)| (gaps[index].1, gaps[index + 1].0));
        *item = kept.map_or(&*item, |(_, old)| old).clone().decorated(format!("{line_end}\n{lead}"), "");
        line_end = end;
    }
    if is_one_line {
        return new.fmt();
    }
    new.set_trailing_comma(true);
    new.set_trailing(format!("{line_end}\n{}", gaps[old.len()].1));
}
