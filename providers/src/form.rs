//! Whom a history is encoded for.

use std::sync::Arc;

use rookery_domain::{Dialect, Sealed, WebSearch, WireApi};

use crate::{models::Family, refusal::Omissions};

/// All that the bytes of a [`Transcript`](crate::Transcript) depend on, besides its entries.
#[derive(Debug, Clone, PartialEq)]
pub struct Form {
    pub(crate) api: WireApi,
    pub(crate) dialect: Dialect,
    /// See [`Settings::origin`](rookery_domain::Settings::origin).
    pub(crate) origin: Arc<str>,
    pub(crate) omissions: Omissions,
    pub(crate) web_search: WebSearch,
}

impl Form {
    pub fn without_search(self) -> Self {
        Self { web_search: WebSearch::Off, ..self }
    }

    pub(crate) fn new(api: WireApi, dialect: Dialect, origin: String) -> Self {
        Self { api, dialect, origin: origin.into(), omissions: Omissions::default(), web_search: WebSearch::Off }
    }

    /// Other models and servers refuse `custom` tools, so they get each as a function of one string.
    pub(crate) fn takes_custom_tools(&self) -> bool {
        self.api == WireApi::Responses && !self.dialect.is_local() && Family::of(&self.origin) == Family::Current
    }

    /// Many chat templates refuse that role, and any system message but the first.
    pub(crate) fn takes_developer_role(&self) -> bool {
        let is_templated = self.dialect.is_local() || self.is_deepseek() || self.is_mistral() || self.names("qwen");
        self.api == WireApi::Responses && !is_templated
    }

    pub(crate) fn is_deepseek(&self) -> bool {
        self.dialect == Dialect::DeepSeek || self.names("deepseek")
    }

    /// Mistral's rules travel with its models' tokenizers: Devstral, Codestral and the rest.
    pub(crate) fn is_mistral(&self) -> bool {
        self.dialect == Dialect::Mistral || ["istral", "devstral", "codestral"].iter().any(|it| self.names(it))
    }

    fn names(&self, word: &str) -> bool {
        self.origin.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    }

    pub(crate) fn seal(&self, data: &str) -> Sealed {
        Sealed { origin: format!("{}{}", self.origin, self.seal_suffix()), data: data.into() }
    }

    /// What this model sealed, if it did.
    pub(crate) fn unseal<'a>(&self, sealed: &'a Option<Sealed>) -> Option<&'a str> {
        let sealed = sealed.as_ref()?;
        (sealed.origin.strip_suffix(self.seal_suffix())? == &*self.origin).then_some(&*sealed.data)
    }

    /// What this model sealed of a search. It is refused in a request that offers none.
    pub(crate) fn unseal_search<'a>(&self, search: &'a rookery_domain::Search) -> Option<&'a str> {
        self.unseal(&search.sealed).filter(|_| self.web_search != WebSearch::Off)
    }

    /// A provider may be given another `wire_api`, to which the old seals mean nothing.
    fn seal_suffix(&self) -> &'static str {
        match self.api {
            WireApi::Responses => "",
            WireApi::Chat => " chat",
            WireApi::Messages => " messages",
        }
    }
}
