//! What a server can make this crate hold. Each limit is far above what a working model sends.

/// One event. The last of a response repeats all its output, escaped.
pub const EVENT_BYTES: usize = 16 << 20;
/// The text, arguments and sealed reasoning of one response.
pub const OUTPUT_BYTES: usize = 8 << 20;
/// All that is read for one response, whether it is kept or not.
pub const RESPONSE_BYTES: usize = 256 << 20;
/// The items of a response, and the parts of an item.
pub const ITEMS: usize = 1024;
/// What is read of an error, or of a body that is no event stream.
pub const ERROR_BYTES: usize = 64 << 10;
/// An answer that is read whole, such as a list of models.
pub const ANSWER_BYTES: usize = 16 << 20;
/// What a failure's message shows of its cause.
pub const MESSAGE_BYTES: usize = 1000;
