//! Reads an export, and checks that each line follows from those before.

use std::mem;

use rookery_domain::{Record, Seq, ThreadId};
use rookery_protocol::{BadLine, StoreImportResponse, StoreProblem, rpc};

use super::{
    line::Line,
    staging::{Adoption, Staging},
};
use crate::{
    Error, FORMAT, Result, Store,
    keys::{Head, Link, Segment},
};

/// Twice the largest request, since a record may hold all of one.
const MAX_LINE_BYTES: usize = 2 * rpc::MAX_LINE_BYTES;
/// Clients hold seqs as JavaScript numbers.
const MAX_SEQ: Seq = Seq(1 << 52);

/// Dropping it, or a crash, takes back whatever belongs to no imported thread.
pub struct Import {
    staging: Staging,
    unfinished_line: Vec<u8>,
    lines_read: u64,
    place: Place,
    report: StoreImportResponse,
}

#[derive(Clone, Copy)]
enum Place {
    Start,
    Body(Option<OpenSegment>),
    End,
}

#[derive(Clone, Copy)]
struct OpenSegment {
    segment: Segment,
    base: Option<Link>,
    next: Option<Seq>,
}

enum Stop {
    BadLine(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

fn bad<T>(message: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::BadLine(message.into()))
}

impl Store {
    /// Starts an import. It blocks.
    pub fn import(&self) -> Result<Import> {
        let (staging, report) = (Staging::new(self)?, StoreImportResponse::default());
        Ok(Import { staging, unfinished_line: Vec::new(), lines_read: 0, place: Place::Start, report })
    }
}

impl Import {
    /// Takes the next bytes, cut anywhere. It blocks. After an error or a bad line, the import cannot go on.
    pub fn write(&mut self, bytes: &[u8], last: bool) -> Result<StoreImportResponse> {
        match self.read_lines(bytes, last) {
            Ok(()) => {}
            Err(Stop::BadLine(message)) => self.report.bad_line = Some(BadLine { line: self.lines_read + 1, message }),
            Err(Stop::Failed(error)) => return Err(error),
        }
        Ok(mem::take(&mut self.report))
    }

    fn read_lines(&mut self, bytes: &[u8], last: bool) -> Result<(), Stop> {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.unfinished_line.len() + part.len() > MAX_LINE_BYTES {
                return bad(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20));
            }
            self.unfinished_line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.finish_line()?;
            }
        }
        if last && !self.unfinished_line.is_empty() {
            self.finish_line()?;
        }
        match self.place {
            Place::Start if last => bad("the file is empty"),
            Place::Body(_) if last => bad("the file stops before its `end` line, so it was cut off"),
            _ => Ok(()),
        }
    }

    fn finish_line(&mut self) -> Result<(), Stop> {
        let parsed = Line::parse(&mem::take(&mut self.unfinished_line));
        match (self.place, parsed) {
            (_, Ok(None)) => {}
            (Place::Body(open), Ok(Some(line))) => self.place = self.read_body(open, line)?,
            (_, Ok(Some(Line::RookeryExport { format: 1..=FORMAT }))) => self.place = Place::Body(None),
            (_, Ok(Some(Line::RookeryExport { format }))) => {
                return bad(format!("its format is {format}, and this release reads 1 to {FORMAT}: upgrade Rookery"));
            }
            (Place::Start, Err(why)) => return bad(format!("this is not a Rookery export: {why}")),
            (_, Err(why)) => return bad(why),
            (_, Ok(Some(_))) => return bad("expected the `rookery_export` line that starts an export"),
        }
        self.lines_read += 1;
        Ok(())
    }

    fn read_body(&mut self, open: Option<OpenSegment>, line: Line) -> Result<Place, Stop> {
        match (line, open) {
            (Line::Segment { owner, first, base }, _) => return self.open(Segment { owner, first }, base),
            (Line::Record(record), Some(open)) => return self.add(open, record.seq, Ok(&record)),
            (Line::Lost { seq, why }, Some(open)) => return self.add(open, seq, Err(&why)),
            (Line::Record(_) | Line::Lost { .. }, None) => return bad("a record needs a `segment` line before it"),
            (Line::Thread { id, first, last }, _) => self.adopt(Head(first, last).link(id))?,
            (Line::Damaged { id, why }, _) => self.refuse(id, damaged_at_export(&why)),
            (Line::RookeryExport { .. }, _) => return bad("the export before this one has no `end` line"),
            (Line::End {}, _) => return Ok(Place::End),
        }
        Ok(Place::Body(None))
    }

    fn open(&mut self, segment: Segment, base: Option<Link>) -> Result<Place, Stop> {
        if !segment.can_stand_on(base) || segment.first > MAX_SEQ {
            return bad("a segment must start at seq 1, or after its base");
        }
        if let Some(base) = base {
            self.expect_known(base)?;
        }
        self.staging.open(segment, base)?;
        Ok(Place::Body(Some(OpenSegment { segment, base, next: None })))
    }

    fn add(&mut self, open: OpenSegment, seq: Seq, record: Result<&Record, &str>) -> Result<Place, Stop> {
        let OpenSegment { segment, base, next } = open;
        match next {
            Some(next) if seq != next => return bad(format!("expected record {next}, and found {seq}")),
            None if seq != segment.first => self.expect_known(Link { segment, last: seq.previous() })?,
            _ => {}
        }
        match record {
            Ok(record) => match segment.misfit(base, seq, record) {
                Some(why) => return bad(format!("record {seq}: {why}")),
                None => self.staging.add(segment, base, record)?,
            },
            Err(why) => self.staging.rule_out(segment, seq, &damaged_at_export(why)),
        }
        Ok(Place::Body(Some(OpenSegment { next: Some(seq.next()), ..open })))
    }

    fn adopt(&mut self, head: Link) -> Result<(), Stop> {
        let Some(adoption) = self.staging.adopt(head)? else { return unknown(head) };
        match adoption {
            Adoption::Imported => self.report.imported += 1,
            Adoption::Present => self.report.present += 1,
            Adoption::Refused(why) => self.refuse(head.segment.owner, why),
        }
        Ok(())
    }

    fn expect_known(&mut self, link: Link) -> Result<(), Stop> {
        if self.staging.knows(link)? { Ok(()) } else { unknown(link) }
    }

    fn refuse(&mut self, thread_id: ThreadId, message: String) {
        self.report.refused.push(StoreProblem { thread_id, message });
    }
}

fn unknown(Link { segment: Segment { owner, first }, last }: Link) -> Result<(), Stop> {
    bad(format!("it needs record {last} of the segment of {owner} at {first}, which no earlier line holds"))
}

fn damaged_at_export(why: &str) -> String {
    format!("it was damaged when it was exported: {why:.300}")
}
