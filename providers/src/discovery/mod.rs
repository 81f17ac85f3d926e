//! What providers say of their models, kept for a while. Each is asked in a task of its own, once at a time.

mod ask;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rookery_domain::{Dialect, Endpoint};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use crate::{
    Failure, Providers, models,
    refusal::{Refusal, Refused},
};

const MAX_ENDPOINTS: usize = 64;
const HOSTED_LIFE: Duration = Duration::from_secs(600);
/// For an error, and for a local server, whose user loads and unloads models.
const SHORT_LIFE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ListedModel {
    pub id: String,
    pub name: Option<String>,
    pub context_window: Option<u64>,
    pub takes_images: Option<bool>,
}

impl ListedModel {
    /// Ollama's usual tag may be left out.
    pub fn is(&self, name: &str) -> bool {
        self.id == name || self.id.strip_suffix(":latest") == Some(name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// From the last answer, however old. A local server's loaded models come first.
    pub models: Arc<[ListedModel]>,
    /// Why the latest question got none.
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Whatever is known. With nothing known, it waits until the question is this old.
    Any(Duration),
    /// It waits, unless the provider has answered lately.
    Recent,
    New,
}

/// The endpoint used last is first.
#[derive(Default)]
pub struct Cache(Mutex<Vec<(Endpoint, watch::Sender<Knowledge>)>>);

#[derive(Default)]
struct Knowledge {
    latest: Option<(Instant, Listing)>,
    asking_since: Option<Instant>,
    refused_by_model: HashMap<String, Refused>,
}

impl Providers {
    /// `None` if the provider has yet to answer. It is asked at once, if need be, whether this is awaited or not.
    pub fn models(&self, endpoint: &Endpoint, freshness: Freshness) -> impl Future<Output = Option<Listing>> + use<> {
        let mut knowledge = self.renew(endpoint, |listing| match freshness {
            Freshness::New => true,
            Freshness::Recent => listing.failure.is_some() || listing.models.is_empty(),
            Freshness::Any(_) => false,
        });
        let asking_since = knowledge.borrow().asking_since;
        async move {
            match (freshness, asking_since) {
                (_, None) => {}
                (Freshness::Any(patience), Some(since)) => {
                    drop(timeout_at(since + patience, knowledge.wait_for(|it| it.latest.is_some())).await);
                }
                _ => drop(knowledge.wait_for(|it| it.asking_since != asking_since).await),
            }
            knowledge.borrow().latest.as_ref().map(|(_, listing)| listing.clone())
        }
    }

    /// Asks nobody.
    pub fn models_at_hand(&self, endpoint: &Endpoint) -> Option<Listing> {
        self.discovery.read(endpoint, |knowledge| Some(knowledge.latest.as_ref()?.1.clone()))
    }

    /// How many tokens of input the model takes, if its provider has said so or its name tells. Never waits.
    pub fn context_window(&self, endpoint: &Endpoint, model: &str) -> Option<u64> {
        let by_name = || models::context_window(model).filter(|_| !endpoint.dialect.is_local());
        self.listed_window(endpoint, model).or_else(by_name)
    }

    fn listed_window(&self, endpoint: &Endpoint, model: &str) -> Option<u64> {
        self.discovery.read(endpoint, |it| find(&it.latest.as_ref()?.1, endpoint, model)?.context_window)
    }

    /// Called once a model has taken a call, which is when a local server has loaded it and knows its window.
    pub(crate) fn learn_window(&self, endpoint: &Endpoint, model: &str) {
        if endpoint.dialect.is_local() || endpoint.dialect == Dialect::OpenRouter {
            let was_unloaded = |it: &Listing| find(it, endpoint, model).is_some_and(|it| it.context_window.is_none());
            self.renew(endpoint, |listing| endpoint.dialect.is_local() && was_unloaded(listing));
        }
    }

    /// Asks, unless a question is under way, or the last answer is neither old nor `is_wanting`.
    fn renew(&self, endpoint: &Endpoint, is_wanting: impl Fn(&Listing) -> bool) -> watch::Receiver<Knowledge> {
        let knowledge = self.discovery.of(endpoint);
        let is_stale = |(at, listing): &(Instant, Listing)| {
            let is_fleeting = endpoint.dialect.is_local() || listing.failure.is_some();
            at.elapsed() > if is_fleeting { SHORT_LIFE } else { HOSTED_LIFE } || is_wanting(listing)
        };
        let is_asking = knowledge.send_if_modified(|it| {
            let is_due = it.asking_since.is_none() && it.latest.as_ref().is_none_or(is_stale);
            it.asking_since = it.asking_since.or(is_due.then(Instant::now));
            is_due
        });
        let receiver = knowledge.subscribe();
        if is_asking {
            let (pools, endpoint) = (self.pools.clone(), endpoint.clone());
            tokio::spawn(async move {
                let answer = ask::models(&pools, &endpoint).await.map_err(|failure| failure.published(&endpoint));
                knowledge.send_modify(|it| it.take(answer));
            });
        }
        receiver
    }
}

impl Knowledge {
    fn take(&mut self, answer: Result<Vec<ListedModel>, Failure>) {
        let listing = match answer {
            Ok(models) => Listing { models: models.into(), failure: None },
            Err(failure) => Listing { failure: Some(failure), ..self.latest.take().map(|it| it.1).unwrap_or_default() },
        };
        (self.latest, self.asking_since) = (Some((Instant::now(), listing)), None);
    }
}

impl Cache {
    pub fn refused(&self, endpoint: &Endpoint, model: &str) -> Refused {
        self.read(endpoint, |knowledge| knowledge.refused_by_model.get(model).cloned()).unwrap_or_default()
    }

    pub fn note_refusal(&self, endpoint: &Endpoint, model: &str, refusal: &Refusal<'_>) {
        self.of(endpoint).send_modify(|it| it.refused_by_model.entry(model.to_owned()).or_default().add(refusal));
    }

    fn read<T>(&self, endpoint: &Endpoint, read: impl FnOnce(&Knowledge) -> Option<T>) -> Option<T> {
        read(&self.0.lock().iter().find(|(known, _)| known == endpoint)?.1.borrow())
    }

    fn of(&self, endpoint: &Endpoint) -> watch::Sender<Knowledge> {
        let mut all = self.0.lock();
        let known = all.iter().position(|(known, _)| known == endpoint).map(|at| all.remove(at));
        all.truncate(MAX_ENDPOINTS - 1);
        all.insert(0, known.unwrap_or_else(|| (endpoint.clone(), watch::Sender::default())));
        all[0].1.clone()
    }
}

fn find<'a>(listing: &'a Listing, endpoint: &Endpoint, model: &str) -> Option<&'a ListedModel> {
    match &*listing.models {
        // It answers to any name.
        [only] if endpoint.dialect == Dialect::LlamaCpp => Some(only),
        models => models.iter().find(|it| it.is(model)),
    }
}
