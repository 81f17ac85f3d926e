//! Token counts, as each API words them. A count that makes no sense is not worth losing the response for.

use rookery_domain::Usage;
use serde_json::Value;

/// Chat Completions and Responses.
pub fn openai(counts: &Value) -> Option<Usage> {
    let count = |places: &[&str]| places.iter().find_map(|place| counts.pointer(place)?.as_u64());
    let input = count(&["/input_tokens", "/prompt_tokens"])?;
    let written = count(&["/output_tokens", "/completion_tokens"])?;
    // Gemini counts its thoughts in the total alone.
    let unlisted = count(&["/total_tokens"]).unwrap_or(0).saturating_sub(input).saturating_sub(written);
    let cached =
        ["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens"];
    let cache_writes = ["/input_tokens_details/cache_write_tokens", "/prompt_tokens_details/cache_write_tokens"];
    let reasoning = ["/output_tokens_details/reasoning_tokens", "/completion_tokens_details/reasoning_tokens"];
    Some(Usage {
        input,
        cached: count(&cached).unwrap_or(0),
        written: count(&cache_writes).unwrap_or(0),
        output: written + unlisted,
        reasoning: count(&reasoning).unwrap_or(unlisted),
        cost: cost(counts),
    })
}

/// Its `input_tokens` leaves out what was read from the cache or written to it.
pub fn anthropic(counts: &Value) -> Option<Usage> {
    let count = |name: &str| counts[name].as_u64().unwrap_or(0);
    let (cached, written) = (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
    Some(Usage {
        input: count("input_tokens").saturating_add(written).saturating_add(cached),
        cached,
        written,
        output: counts["output_tokens"].as_u64()?,
        reasoning: counts["output_tokens_details"]["thinking_tokens"].as_u64().unwrap_or(0),
        cost: cost(counts),
    })
}

/// OpenRouter's, in dollars. With the user's own upstream key, `cost` is only its fee.
fn cost(counts: &Value) -> u64 {
    let upstream = counts["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| counts["is_byok"] == true);
    ((counts["cost"].as_f64().unwrap_or(0.0) + upstream.unwrap_or(0.0)) * 1e9).round() as u64
}
