//! A Perfetto trace: a track for each process and thread, with calls nested as they were made.
//!
//! Slices on one track must nest, so calls that overlap others, as asynchronous ones and sums do,
//! go to as many further tracks as they need.

mod proto;
mod samples;
mod tracks;

use std::collections::BTreeMap;
use std::io::{self, Write};

use self::tracks::{Details, Title, Track, Tracks};
use super::check_whole;
use super::table::{self, COLUMNS, Cell, Cells, FIRST_FACT, RowMaker};
use crate::model::{
    Call, Event, FileId, Nanos, Object, Process, Row, Run, Scope, Sink, Span, Text,
};
use crate::text;
use crate::timeline::{self, Faulted, Setting};

/// A search for a free track gives up after this many, and adds another.
const LANES_TRIED: usize = 256;

/// Writes a slice for each call that passes the run's filter.
pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let mut tracks = Tracks::new(out);
    let name = if run.command.is_empty() { "job".into() } else { text::command_line(&run.command) };
    let job = tracks.add(None, name);
    let sources = crate::source::Sources::new(&run.program);
    let texts = &table::texts(run, Text::to_string);
    let setting = Setting::of(run);
    for id in run.process_ids().filter(|&id| run.keeps_process(id)) {
        let process = run.process(id);
        let parent = tracks.add(Some(job), title(run, process));
        let (threads, lanes) = Default::default();
        let rows = RowMaker::new(run, id);
        let mut slices = Slices { run, rows, texts, tracks: &mut tracks, parent, threads, lanes };
        run.stream(id, &mut slices);
        timeline::page_faults(&setting, id).iter().for_each(|it| slices.page_faults(it));
        slices.finish(process);
        samples::write(run, &sources, id, &mut tracks, parent);
        tracks.flush()?;
    }
    tracks.flush()?;
    check_whole(run)
}

fn title(run: &Run, process: &Process) -> String {
    let program = process.command.first().map_or("process".into(), Text::to_string);
    let name = match run.rank_of(process) {
        _ if process.shared => return "all ranks".into(),
        Some(rank) => format!("rank {rank}"),
        None => text::base_name(&program).to_owned(),
    };
    let host = Some(run.host(process.host).name.to_string()).filter(|name| !name.is_empty());
    let pid = (process.pid != 0).then(|| format!("pid {}", process.pid));
    let place = Vec::from_iter(host.into_iter().chain(pid)).join(", ");
    if place.is_empty() { name } else { format!("{name} ({place})") }
}

struct Thread {
    track: Track,
    /// The slices that have begun and not ended, by call and start.
    open: Vec<(Call, Nanos)>,
    /// The time of the last begin or end.
    now: Nanos,
}

struct Slices<'a, W: Write> {
    run: &'a Run,
    rows: RowMaker<'a>,
    texts: &'a [Vec<String>],
    tracks: &'a mut Tracks<W>,
    parent: Track,
    threads: BTreeMap<u32, Thread>,
    /// For each kind of overlapping slice, its tracks and when each is free again.
    lanes: BTreeMap<&'static str, Vec<(Track, Nanos)>>,
}

impl<W: Write> Slices<'_, W> {
    /// The path, and the facts in the call's row of the table.
    fn about(&self, file: Option<FileId>, cells: Cells) -> Details {
        let path = file.map(|file| self.run.file(file).path.to_string());
        let facts = COLUMNS.iter().zip(cells).skip(FIRST_FACT);
        facts.fold(Details::default().text("path", path), |all, (&(name, _), cell)| match cell {
            Cell::Unknown => all,
            Cell::Integer(value) => all.number(name, Some(value)),
            Cell::Seconds(nanos) => all.number(&format!("{name}_ns"), Some(nanos)),
            Cell::Name(text) => all.text(name, Some(text.into())),
            Cell::Text(list, at) => all.text(name, Some(self.texts[list as usize][at].clone())),
            Cell::Peers(aux, offset) => all.text(name, Some(table::peers(aux, offset))),
        })
    }

    /// Brings a thread's track into the calls `inside`, and then into `leaving` if it is there.
    fn enter(&mut self, id: u32, inside: &[Scope], leaving: Option<(Call, Nanos)>) -> &mut Thread {
        let thread = self.threads.entry(id).or_insert_with(|| {
            let name = if id == 0 { "calls".into() } else { format!("thread {id}") };
            Thread { track: self.tracks.add(Some(self.parent), name), open: Vec::new(), now: 0 }
        });
        let shown = || inside.iter().filter(|scope| self.run.keeps_call(scope.file, scope.start));
        let wanted = shown().map(|scope| (scope.call, scope.start)).chain(leaving);
        let kept =
            thread.open.iter().zip(wanted).take_while(|&(open, wanted)| *open == wanted).count();
        // The program jumped out of these, or their ends were folded.
        for _ in thread.open.drain(kept..) {
            let details = Details::default().text("end", Some("not known".into()));
            self.tracks.end(thread.track, thread.now, details);
        }
        for scope in shown().skip(kept) {
            thread.now = thread.now.max(scope.start);
            thread.open.push((scope.call, scope.start));
            self.tracks.begin(thread.track, thread.now, scope.call.into(), Details::default());
        }
        thread
    }

    fn overlapping(&mut self, kind: &'static str, call: Call, span: Span, details: Details) {
        let track = self.free_lane(kind, span);
        self.tracks.slice(track, span, call.into(), details);
    }

    fn free_lane(&mut self, kind: &'static str, Span { start, end }: Span) -> Track {
        let lanes = self.lanes.entry(kind).or_default();
        let recent = lanes.len().saturating_sub(LANES_TRIED)..lanes.len();
        let at = recent.into_iter().find(|&at| lanes[at].1 <= start).unwrap_or_else(|| {
            lanes.push((self.tracks.add(Some(self.parent), kind.into()), 0));
            lanes.len() - 1
        });
        lanes[at].1 = end;
        lanes[at].0
    }

    fn page_faults(&mut self, faulted: &Faulted) {
        let cells = self.rows.of_faults(faulted);
        let details = self
            .about(faulted.file, cells)
            .number("faults", Some(faulted.count))
            .number("bytes", faulted.fetched)
            .number("busy_ns", Some(faulted.nanos));
        self.overlapping("page faults", Call::PageFaults, faulted.span, details);
    }

    /// Calls that never returned are left open, which Perfetto shows as "did not end".
    fn finish(mut self, process: &Process) {
        let stacks = process.open_calls.iter().map(|open| (open.thread, &open.stack[..]));
        let stacks = BTreeMap::from_iter(stacks);
        for id in Vec::from_iter(self.threads.keys().chain(stacks.keys()).copied()) {
            self.enter(id, stacks.get(&id).copied().unwrap_or_default(), None);
        }
    }
}

impl<W: Write> Sink for Slices<'_, W> {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let Event { call, start, end, .. } = *event;
        // The rows hold these same calls.
        if matches!(call, Call::FoldedReads | Call::FoldedWrites | Call::FoldedOthers) {
            return;
        }
        if let Object::Region(id) = event.object {
            let name = self.run.program.regions[id.index()].name.to_string();
            let track = self.free_lane("regions", event.span());
            let details = Details::default().number("io_ns", Some(event.bytes));
            self.tracks.begin(track, start, Title { name, ..call.into() }, Details::default());
            return self.tracks.end(track, end, details);
        }
        let cells = self.rows.of_event(event, inside);
        let details = self
            .about(event.file, cells)
            .number("offset", event.offset.filter(|_| !call.is_message()))
            .number("bytes", Some(event.bytes).filter(|&bytes| bytes > 0))
            .number("errno", Some(event.error.into()).filter(|&errno| errno != 0));
        if call.is_span() {
            return self.overlapping("asynchronous calls", call, event.span(), details);
        }
        let thread = self.enter(event.thread, inside, Some((call, start)));
        let track = thread.track;
        if thread.open.pop_if(|open| *open == (call, start)).is_some() {
            thread.now = thread.now.max(end);
            let now = thread.now;
            self.tracks.end(track, now, details);
        } else if start >= thread.now {
            thread.now = end;
            self.tracks.slice(track, event.span(), call.into(), details);
        } else {
            self.overlapping("overlapping calls", call, event.span(), details);
        }
    }

    fn row(&mut self, row: &Row) {
        let cells = self.rows.of_row(row);
        let details = self
            .about(row.file, cells)
            .number("calls", Some(row.count))
            .number("bytes", Some(row.bytes))
            .number("busy_ns", Some(row.busy))
            .number("failed", row.failed.then_some(row.count));
        self.overlapping("summed calls", row.call, Span::new(row.first, row.last), details);
    }
}
