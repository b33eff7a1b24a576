//! Judges which of the program's calls are there for I/O.
//!
//! Only a call with file calls beneath it can be. The less its name says, the less work it may do
//! beside them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Sited, Volume};
use crate::source::{ProgramCall, Sign, Sources, Work};
use crate::timeline::Family;

/// The most nanoseconds that converting a value takes, on its way to a file call of its own.
const CONVERTING: f64 = 100.0;
/// Less than this share of a function's time does not tell what it is for.
const SLIGHT: f64 = 0.1;
/// Were this share of its time computing, its I/O would still be right to within a quarter.
const STRAY: f64 = 0.2;

/// What is known of a call that has file calls beneath it. Times are nanoseconds in all processes.
#[derive(Default)]
struct Evidence {
    volume: Volume,
    /// In file calls, compression, text and I/O libraries.
    io: f64,
    /// In the functions on the way to the file calls, and in those that lead to none.
    own: f64,
    foreign: f64,
    /// Of `io`, the text that no call of its own takes to a file. Of the work, that in C++'s streams.
    text: f64,
    streams: f64,
}

impl Evidence {
    /// The sign that it bears out, given that of the name.
    fn sign(&self, named: Sign) -> Option<Sign> {
        let (work, time) = (self.own + self.foreign, self.own + self.foreign + self.io);
        let is_coding = work <= self.volume.most_work();
        let is_all_text = self.text > SLIGHT * time && work - self.streams <= STRAY * time;
        let holds = match named {
            Sign::Library(_) | Sign::Import => true,
            _ if is_coding && is_all_text => return Some(Sign::Library(Work::Text)),
            Sign::Verb => is_coding,
            Sign::Word => is_coding && 0.0 < work && work <= self.io,
            Sign::None => {
                self.foreign <= SLIGHT * time
                    && (SLIGHT * time..CONVERTING * self.volume.calls).contains(&self.own)
            }
        };
        holds.then_some(named)
    }
}

/// The functions that are, each with the sign that the evidence bears out. `calls` and the weights
/// of the `sampled` time outside file calls are by stack.
pub fn judge<'a>(
    calls: &[Vec<ProgramCall<'a>>],
    sites: &[Sited],
    sampled: &[f64],
    sources: &Sources,
) -> FxHashMap<ProgramCall<'a>, Sign> {
    let functions = |stack: usize| {
        // A function that calls itself counts once.
        let mut seen = FxHashSet::default();
        Vec::from_iter(calls[stack].iter().map(ProgramCall::function).filter(|it| seen.insert(*it)))
    };
    let mut evidence = FxHashMap::<ProgramCall, Evidence>::default();
    for it in sites.iter().filter(|it| it.site.file.is_some()) {
        for call in functions(it.site.stack) {
            let known = evidence.entry(call).or_default();
            known.volume.add(it.volume, 1.0);
            known.io += if it.like.0 == Family::None { 0.0 } else { it.site.nanos as f64 };
        }
    }
    for (stack, &weight) in sampled.iter().enumerate().filter(|it| *it.1 > 0.0) {
        let calls = functions(stack);
        let innermost = calls.iter().rposition(|it| evidence.contains_key(it));
        // The time of folded calls is with their sites.
        if innermost.is_none() || sources.is_in_hook(stack) {
            continue;
        }
        let strays = calls.iter().rposition(|it| !it.is_beneath() && !evidence.contains_key(it));
        let work = sources.cached_code(stack).work;
        let is_streams = work == Work::Program && sources.is_in_cxx_runtime(stack);
        for (depth, call) in calls.iter().enumerate() {
            let Some(known) = evidence.get_mut(call) else { continue };
            known.text += if work == Work::Text && innermost == Some(depth) { weight } else { 0.0 };
            known.streams += if is_streams { weight } else { 0.0 };
            *match work {
                Work::Compression | Work::Text | Work::Library => &mut known.io,
                _ if strays > Some(depth) => &mut known.foreign,
                _ => &mut known.own,
            } += weight;
        }
    }
    evidence.iter().filter_map(|(call, known)| Some((*call, known.sign(call.sign())?))).collect()
}
