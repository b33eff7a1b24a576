//! Profiles many stretches of one process's time in a single pass over its calls.

use rustc_hash::FxHashMap;

use super::activity::{Activity, Profile};
use crate::analysis::Span;
use crate::analysis::calls::is_library;
use crate::model::{
    Bytes, Call, Event, Layer, Nanos, Object, Op, ProcessId, Row, Run, Scope, Sink,
};

/// Stretches that may overlap at one instant; any further ones stay without a profile.
const TRACKS: usize = 8;
/// Stretches that the calls of a process may cover beyond one each, which bounds hostile input.
const EFFORT: u64 = 1 << 24;

/// Stretches in order that do not overlap.
#[derive(Default)]
struct Track {
    spans: Vec<Span>,
    profiles: Vec<(usize, Profile)>,
    cursor: usize,
}

/// For each object, the instants at which a late rank entered one of its collectives, in order.
pub(super) type Arrivals = FxHashMap<Object, Vec<Nanos>>;

pub(super) struct Windows<'a> {
    late: &'a Arrivals,
    tracks: Vec<Track>,
    effort: u64,
}

/// Time that a process spent in one way.
#[derive(Clone, Copy)]
struct Spent {
    call: Call,
    object: Object,
    span: Span,
    busy: Nanos,
    bytes: Bytes,
    /// It lies within a call of HDF5 or PnetCDF.
    nested: bool,
}

impl<'a> Windows<'a> {
    /// The profiles of `spans`, each with the number that it came with.
    pub fn profile(
        run: &Run,
        late: &'a Arrivals,
        process: ProcessId,
        spans: &[(Span, usize)],
    ) -> Vec<(usize, Profile)> {
        let mut spans = spans.to_vec();
        spans.sort_unstable();
        let mut tracks: Vec<Track> = Vec::new();
        for (span, number) in spans {
            let free = tracks
                .iter()
                .position(|track| track.spans.last().is_none_or(|last| last.end <= span.start));
            if free.is_none() && tracks.len() < TRACKS {
                tracks.push(Track::default());
            } else if free.is_none() {
                continue;
            }
            let at = free.unwrap_or(tracks.len() - 1);
            tracks[at].spans.push(span);
            tracks[at].profiles.push((number, Profile::new(span)));
        }
        let mut windows = Self { late, tracks, effort: EFFORT };
        let (call, span) = (Call::MpiInit, Span::new(0, run.process(process).start));
        windows.add(&Spent {
            call,
            object: Object::None,
            span,
            busy: span.length(),
            bytes: 0,
            nested: false,
        });
        run.stream_unfiltered(process, &mut windows);
        windows.tracks.into_iter().flat_map(|track| track.profiles).collect()
    }

    #[inline]
    fn add(&mut self, spent: &Spent) {
        let Some(activity) = Activity::of(spent.call) else { return };
        let Spent { span, .. } = *spent;
        let is_whole_call = spent.call.is_collective() && spent.busy == span.length();
        let late = is_whole_call.then(|| self.late.get(&spent.object)).flatten();
        let entry = late.and_then(|late| late.get(late.partition_point(|&at| at <= span.start)));
        let Some(&entry) = entry.filter(|&&entry| entry < span.end) else {
            return self.spread(activity, spent);
        };
        let parts = [
            (Activity::Waiting, Span::new(span.start, entry)),
            (activity, Span::new(entry, span.end)),
        ];
        for (activity, span) in parts {
            self.spread(activity, &Spent { span, busy: span.length(), ..*spent });
        }
    }

    #[inline]
    fn spread(&mut self, activity: Activity, spent: &Spent) {
        let Spent { span, .. } = *spent;
        for Track { spans, profiles, cursor } in &mut self.tracks {
            let ended = |window: &Span| window.end <= span.start;
            if spans.get(*cursor).is_some_and(ended) || (*cursor > 0 && !ended(&spans[*cursor - 1]))
            {
                *cursor = spans.partition_point(ended);
            }
            for (window, (_, profile)) in spans[*cursor..].iter().zip(&mut profiles[*cursor..]) {
                if window.start >= span.end {
                    break;
                }
                let (mut nanos, mut bytes) = (spent.busy, spent.bytes);
                if window.overlap(span) < span.length() {
                    let share = window.overlap(span) as f64 / span.length() as f64;
                    (nanos, bytes) =
                        ((nanos as f64 * share) as Nanos, (bytes as f64 * share) as Bytes);
                }
                profile.add(activity, spent.call, spent.object, nanos, bytes);
                if spent.nested {
                    profile.lift(nanos);
                }
                let Some(effort) = self.effort.checked_sub(u64::from(window.end < span.end)) else {
                    break;
                };
                self.effort = effort;
            }
        }
    }
}

/// Whether a call within `outer` has time of its own, which it then takes from `outer`.
#[inline]
fn shows_through(outer: Call, call: Call) -> bool {
    outer.layer() == Layer::Tracer || (is_library(outer.layer()) && !is_library(call.layer()))
}

impl Sink for Windows<'_> {
    #[inline]
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        if inside.iter().all(|scope| shows_through(scope.call, event.call)) {
            let Event { call, object, start, end, .. } = *event;
            let bytes = if call.op() == Op::Flush { 0 } else { event.bytes };
            let nested = inside.iter().any(|scope| scope.call.layer() != Layer::Tracer);
            self.add(&Spent {
                call,
                object,
                span: Span::new(start, end),
                busy: end - start,
                bytes,
                nested,
            });
        }
    }

    fn row(&mut self, row: &Row) {
        if row.parent.is_none_or(|parent| shows_through(parent, row.call)) {
            let Row { call, object, busy, bytes, .. } = *row;
            let nested = row.parent.is_some_and(|parent| parent.layer() != Layer::Tracer);
            self.add(&Spent {
                call,
                object,
                span: Span::new(row.first, row.last),
                busy,
                bytes,
                nested,
            });
        }
    }
}
