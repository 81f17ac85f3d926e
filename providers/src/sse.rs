//! Splits a body into server-sent events.

use std::{mem, ops::ControlFlow};

use crate::{Failure, limits};

/// A buffer that one large event grew beyond this is given back.
const KEPT_CAPACITY: usize = 4 << 10;

pub struct Event<'a> {
    /// Empty if the server gave none.
    pub name: &'a [u8],
    pub data: &'a [u8],
}

type Flow = Result<ControlFlow<()>, Failure>;

/// Judges a body by what it holds, since servers label their streams with all kinds of content type.
#[derive(Default)]
pub struct Parser {
    /// The start of a line whose end is in a later chunk.
    partial: Vec<u8>,
    after_carriage_return: bool,
    name: Vec<u8>,
    data: Vec<u8>,
    seen_data: bool,
    /// What came before any data and is no part of an event, such as a web page.
    stray: Vec<u8>,
}

impl Parser {
    /// Calls `handle` with each event that the chunk completes, until it breaks.
    pub fn feed(&mut self, mut chunk: &[u8], handle: &mut impl FnMut(Event<'_>) -> Flow) -> Flow {
        while let Some((&first, rest)) = chunk.split_first() {
            if mem::take(&mut self.after_carriage_return) && first == b'\n' {
                chunk = rest;
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            if self.data.len() + self.partial.len() + end.unwrap_or(chunk.len()) > limits::EVENT_BYTES {
                return Err(Failure::nonsense(format_args!("an event of over {} MiB", limits::EVENT_BYTES >> 20)));
            }
            let Some(end) = end else {
                self.partial.extend_from_slice(chunk);
                break;
            };
            let flow = if self.partial.is_empty() {
                self.line(&chunk[..end], handle)?
            } else {
                let mut line = mem::take(&mut self.partial);
                line.extend_from_slice(&chunk[..end]);
                self.line(&line, handle)?
            };
            if flow.is_break() {
                return Ok(flow);
            }
            self.after_carriage_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Ends the body, whose last event may lack its blank line.
    pub fn finish(&mut self, handle: &mut impl FnMut(Event<'_>) -> Flow) -> Flow {
        let mut handle_if_whole = |event: Event<'_>| match serde_json::from_slice(event.data) {
            Ok(serde::de::IgnoredAny) => handle(event),
            Err(_) => Ok(ControlFlow::Continue(())),
        };
        // Not even a whole field name came, so the line is not evidence of a web page.
        if [&b"data"[..], b"event"].iter().any(|field| field.starts_with(&self.partial)) {
            self.partial.clear();
        }
        match self.feed(b"\n\n", &mut handle_if_whole)? {
            ControlFlow::Continue(()) if !self.stray.is_empty() => Err(Failure::unstreamed(&self.stray)),
            flow => Ok(flow),
        }
    }

    fn line(&mut self, line: &[u8], handle: &mut impl FnMut(Event<'_>) -> Flow) -> Flow {
        if line.is_empty() {
            return self.dispatch(handle);
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (field, value) = match line.iter().position(|&byte| byte == b':') {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                if !self.data.is_empty() {
                    self.data.push(b'\n');
                }
                self.data.extend_from_slice(value);
                if !mem::replace(&mut self.seen_data, true) {
                    self.stray = Vec::new();
                }
            }
            b"event" => value.clone_into(&mut self.name),
            b"" | b"id" | b"retry" => {}
            _ if self.seen_data => {}
            _ => {
                self.stray.extend(line.iter().chain(b"\n").take(limits::ERROR_BYTES - self.stray.len()));
                if self.stray.len() == limits::ERROR_BYTES {
                    return Err(Failure::unstreamed(&self.stray));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn dispatch(&mut self, handle: &mut impl FnMut(Event<'_>) -> Flow) -> Flow {
        let data = self.data.trim_ascii();
        let flow =
            if data.is_empty() { Ok(ControlFlow::Continue(())) } else { handle(Event { name: &self.name, data }) };
        for buffer in [&mut self.name, &mut self.data] {
            buffer.clear();
            if buffer.capacity() > KEPT_CAPACITY {
                *buffer = Vec::new();
            }
        }
        flow
    }
}
