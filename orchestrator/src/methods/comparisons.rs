//! `comparison/*`.

use std::sync::Arc;

use rookery_actors::{Compare, ComparisonCommand};
use rookery_config::Config;
use rookery_domain::{
    ComparisonId, Origin, SettingsChange, Source, Summary, ThreadId, UserMessage,
    comparison::{Check, Wish, stream_of},
};
use rookery_persistence::{Direction, ListQuery, Order, timeline};
use rookery_protocol::{
    ComparisonCancelParams, ComparisonCheckParams, ComparisonDiffParams, ComparisonDiscardParams, ComparisonListParams,
    ComparisonPromoteParams, ComparisonReadParams, ComparisonStartParams, VariantParams, rpc,
};

use super::{Call, Handled, choice, input, short};

const MAX_VARIANTS: usize = 32;
const MAX_LABEL_CHARS: usize = 64;
const DEFAULT_CHECK_TIMEOUT_MS: u64 = 10 * 60 * 1000;
/// The kernel takes no longer argument.
const MAX_CHECK_BYTES: usize = 100 << 10;

pub(super) async fn start(call: Call, params: ComparisonStartParams) -> Handled {
    let (parent, timeout_ms) = (params.thread_id, params.check_timeout_ms.unwrap_or(DEFAULT_CHECK_TIMEOUT_MS));
    if !(1..=MAX_VARIANTS).contains(&params.variants.len()) {
        return Err(rpc::Error::invalid(format!("a comparison takes 1 to {MAX_VARIANTS} variants")));
    }
    if timeout_ms == 0 {
        return Err(rpc::Error::invalid("`checkTimeoutMs` must be above 0"));
    }
    if params.check.as_ref().is_some_and(|it| it.trim().is_empty() || it.contains('\0') || it.len() > MAX_CHECK_BYTES) {
        let limit = MAX_CHECK_BYTES >> 10;
        return Err(rpc::Error::invalid(format!("`check` must be a shell command of at most {limit} KiB, not empty")));
    }
    let map = call.session.thread_config(parent);
    let config = call.session.config(map.as_ref())?;
    let mut wishes: Vec<Wish> = Vec::new();
    for variant in params.variants {
        if wishes.iter().any(|wish| wish.label == variant.label) {
            return Err(rpc::Error::invalid(format!("two variants have the label `{}`", variant.label)));
        }
        wishes.push(wish(&call, &config, parent, variant).await?);
    }
    let origin = call.origin(None, params.idempotency_key, false)?;
    let origin = Origin { source: Source::Comparison, forked_from: Some(parent), ..origin };
    let check = params.check.map(|script| Check { script: script.into(), timeout_ms });
    let budget = params.budget.map(Into::into);
    let id = call.agents().compare(Compare { parent, origin, wishes, check, budget, config: config.clone() }).await?;
    if map.is_some() {
        let agents = call.agents().clone();
        let variants = call.agents().read(move || agents.describe_comparison(stream_of(id))).await?.variants;
        variants.iter().for_each(|variant| call.session.set_thread_config(variant.thread_id, map.clone()));
    }
    call.submit_to(id, ComparisonCommand::Run(call.peer.clone(), config))
}

async fn wish(call: &Call, config: &Config, parent: ThreadId, variant: VariantParams) -> Result<Wish, rpc::Error> {
    let VariantParams { label, input, model, model_provider: provider, effort } = variant;
    if label.trim().is_empty() || label.chars().count() > MAX_LABEL_CHARS || label.contains(char::is_control) {
        return Err(rpc::Error::invalid(format!("a `label` must have 1 to {MAX_LABEL_CHARS} printable characters")));
    }
    let change =
        SettingsChange { provider, model: short("model", model)?, effort: short("effort", effort)?, ..<_>::default() };
    let change = choice::for_thread(&call.session, config, parent, change).await?;
    let message = Arc::unwrap_or_clone(input::message(&call.session, input, None).await?);
    // With an id, sending it again after a crash starts no second turn.
    Ok(Wish { label, change, message: Arc::new(UserMessage { client_id: Some(message.id.to_string()), ..message }) })
}

pub(super) async fn list(call: Call, params: ComparisonListParams) -> Handled {
    let limit = timeline::page_size(params.limit);
    let query = ListQuery {
        archived: false,
        sources: vec![Source::Comparison],
        cwds: None,
        order: Order::Created,
        direction: Direction::Backward,
        start: params.cursor.as_deref().map(str::parse).transpose()?,
        limit: limit + 1,
    };
    call.answer_from_store(move |agents| {
        let store = agents.store();
        let found = match params.thread_id {
            Some(parent) => store.list_among(&store.wards_of(parent, Source::Comparison)?, &query, |_| true)?,
            None => store.list(&query, |_| true)?,
        };
        // One that is damaged hides no other, and says what is wrong when it is read.
        let entry =
            |summary: &Summary| Some((query.order.cursor(summary), agents.describe_comparison(summary.id).ok()?));
        Ok(timeline::page(found.iter().filter_map(entry).collect(), limit))
    })
    .await
}

pub(super) async fn read(call: Call, params: ComparisonReadParams) -> Handled {
    call.session.wait_for_room(&call.reply).await;
    call.submit_to(params.comparison_id, ComparisonCommand::Read)
}

pub(super) async fn cancel(call: Call, params: ComparisonCancelParams) -> Handled {
    call.submit_to(params.comparison_id, ComparisonCommand::Cancel)
}

pub(super) async fn check(call: Call, params: ComparisonCheckParams) -> Handled {
    let (agents, stream) = (call.agents().clone(), stream_of(params.comparison_id));
    let parent =
        call.agents().read(move || agents.log(stream).summary()).await.ok().and_then(|it| it.origin.forked_from);
    let config = call.session.config(parent.and_then(|parent| call.session.thread_config(parent)).as_ref())?;
    call.submit_to(params.comparison_id, ComparisonCommand::Check(params.label, call.peer.clone(), config))
}

pub(super) async fn diff(call: Call, params: ComparisonDiffParams) -> Handled {
    call.session.wait_for_room(&call.reply).await;
    call.submit_to(params.comparison_id, ComparisonCommand::Diff { label: params.label, undone: params.undone })
}

pub(super) async fn promote(call: Call, params: ComparisonPromoteParams) -> Handled {
    call.submit_to(params.comparison_id, ComparisonCommand::Promote(params.label))
}

pub(super) async fn discard(call: Call, params: ComparisonDiscardParams) -> Handled {
    call.submit_to(params.comparison_id, ComparisonCommand::Discard(params.label))
}

impl Call {
    fn submit_to(&self, comparison: ComparisonId, command: ComparisonCommand) -> Handled {
        self.agents().submit_to_comparison(comparison, command, self.reply.clone());
        Ok(())
    }
}
