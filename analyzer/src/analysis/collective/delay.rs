//! Measures how long the last arrival held a collective up, and who tends to be late.

use super::cost::Cost;
use super::split::{Member, Splitter};
use crate::analysis::Span;
use crate::analysis::traceback::Cause;
use crate::model::{Call, Nanos, Object, ProcessId};

/// Shorter delays are part of any collective.
const SHORTEST: Nanos = 50_000;
/// Late ranks that one worker remembers, over all delays.
const MAX_COMPANY: usize = 1 << 21;

/// A collective that waited for its last rank.
#[derive(Clone, Debug)]
pub struct Delay {
    pub object: Object,
    pub call: Call,
    pub last: ProcessId,
    /// The rank that entered in the middle. Had all kept its pace, nobody would have waited long.
    pub typical: ProcessId,
    /// From the typical rank's entry to the last one's.
    pub span: Span,
    /// The wall-clock time lost: at most `span`, and at most what somebody waited.
    pub nanos: Nanos,
    /// It stands out from the scatter of the other ranks and from the work before it.
    pub stark: bool,
    /// The ranks that were over half as late, the last one included.
    pub company: Vec<ProcessId>,
    /// What the last rank did that the typical one did not, the largest first.
    pub causes: Vec<Cause>,
}

/// How often one process was among the late ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habit {
    pub count: u64,
    pub late: Nanos,
    /// The sum of the squares, in square microseconds.
    pub squares: u128,
    /// The part of `late` in stark delays.
    pub stark: Nanos,
    /// What `late` would be if the late ranks had been drawn by lot.
    pub by_chance: Nanos,
}

impl Habit {
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.late = self.late.saturating_add(other.late);
        self.squares += other.squares;
        self.stark = self.stark.saturating_add(other.stark);
        self.by_chance = self.by_chance.saturating_add(other.by_chance);
    }
}

#[derive(Default)]
pub struct DelayMeter {
    /// By process.
    pub habits: Vec<Habit>,
    entries: Vec<(Nanos, ProcessId)>,
    company: usize,
}

impl DelayMeter {
    pub fn new(processes: usize) -> Self {
        Self { habits: vec![Habit::default(); processes], ..Self::default() }
    }

    pub fn measure(
        &mut self,
        object: Object,
        members: &[Member],
        splitter: &Splitter,
        cost: &Cost,
    ) -> Option<Delay> {
        let shortest = SHORTEST.max(splitter.uncertainty);
        if cost.longest_wait <= shortest {
            return None;
        }
        self.entries.clear();
        self.entries.extend(members.iter().map(|m| (m.arrival.span.start, m.arrival.process)));
        let (before, &mut typical, after) =
            self.entries.select_nth_unstable((members.len() - 1) / 2);
        // Where ranks pass through without meeting, it is the last one that anybody waited for.
        let entered = splitter.shares.iter().filter(|share| share.parts.late > shortest);
        let entered = entered.map(|share| share.waited_until).max()?;
        let last = members.iter().map(|member| member.arrival).filter(|a| a.span.start == entered);
        let last = last.max_by_key(|arrival| arrival.process)?;
        let span = Span::new(typical.0, entered);
        let nanos = span.length().min(cost.longest_wait);
        if nanos <= shortest {
            return None;
        }
        // Among many ranks the last is far out by chance alone, the further the more there are.
        let scatter = if members.len() < 8 { 0 } else { scatter(before, typical.0, after) };
        let stands_out = nanos as f64 >= scatter as f64 * (3.0 + (members.len() as f64).ln());
        let stark = stands_out && nanos >= last.pause / 10;
        let (call, company, causes) = (last.call, Vec::new(), Vec::new());
        let mut delay = Delay {
            object,
            call,
            last: last.process,
            typical: typical.1,
            span,
            nanos,
            stark,
            company,
            causes,
        };
        self.note_habits(&mut delay);
        Some(delay)
    }

    fn note_habits(&mut self, delay: &mut Delay) {
        let Delay { span, nanos, .. } = *delay;
        let lateness = |entry: Nanos| {
            let behind = entry.saturating_sub(span.start);
            if behind > span.length() / 2 { behind.min(nanos) } else { 0 }
        };
        let total: u128 = self.entries.iter().map(|entry| u128::from(lateness(entry.0))).sum();
        let by_chance = (total / self.entries.len() as u128) as Nanos;
        for &(entry, process) in &self.entries {
            let (late, habit) = (lateness(entry), &mut self.habits[process.index()]);
            habit.by_chance = habit.by_chance.saturating_add(by_chance);
            if late > 0 {
                let stark = if delay.stark { late } else { 0 };
                if self.company < MAX_COMPANY && nanos >= 20 * SHORTEST {
                    self.company += 1;
                    delay.company.push(process);
                }
                let squares = u128::from(late / 1000).pow(2);
                habit.merge(&Habit { count: 1, late, squares, stark, by_chance: 0 });
            }
        }
    }
}

/// The range between the quartiles, unless a large late group stretches the upper one.
fn scatter(
    before: &mut [(Nanos, ProcessId)],
    middle: Nanos,
    after: &mut [(Nanos, ProcessId)],
) -> Nanos {
    let lower = middle - before.select_nth_unstable(before.len() / 2).1.0;
    let upper = after.select_nth_unstable((after.len() - 1) / 2).1.0 - middle;
    lower + upper.min(3 * lower)
}
