//! Spreads calls over the cells of rank-by-time heatmaps.

use std::collections::BTreeMap;

use super::calls::{Calls, LAYERS};
use super::lanes::Lanes;
use crate::model::{Event, Nanos, Row, Run, Scope, Sink};
use crate::report::{Cell, Direction, Layer, Load, limits};

const COLUMNS: usize = limits::COLUMNS;
const DIRECTIONS: [Direction; 3] = [Direction::Read, Direction::Write, Direction::Other];
const MAPS: usize = LAYERS * DIRECTIONS.len();

/// Bytes, calls and nanoseconds.
type Amounts = [f64; 3];

pub type Cells = BTreeMap<(Layer, Direction), Vec<Cell>>;

pub fn merge_cells(all: &mut Cells, more: Cells) {
    for (map, mut cells) in more {
        let all = all.entry(map).or_default();
        all.append(&mut cells);
        all.sort_by_key(|cell| cell.row);
    }
}

/// The cells of one row of each map, filled one process after another.
pub struct Heat {
    origin: Nanos,
    /// A Darshan log's sums may reach over the whole run, and say nothing of when.
    draws_rows: bool,
    /// Columns in a nanosecond.
    scale: f64,
    own: Vec<Amounts>,
    /// The places in `own` that are in use, so that an idle process costs nothing.
    touched: Vec<u32>,
    /// The total and the peak of the row.
    row: Vec<(Amounts, Amounts)>,
    /// Most rows of a Darshan log have no cell, and need no search for one.
    has_cells: bool,
}

impl Heat {
    pub fn new(run: &Run) -> Self {
        let window = run.span();
        Self {
            draws_rows: run.knows.nesting,
            origin: window.start,
            scale: COLUMNS as f64 / window.length().max(1) as f64,
            own: vec![Amounts::default(); MAPS * COLUMNS],
            touched: Vec::new(),
            row: vec![Default::default(); MAPS * COLUMNS],
            has_cells: false,
        }
    }

    #[inline(always)]
    fn position(&self, time: Nanos) -> f64 {
        time.saturating_sub(self.origin) as i64 as f64 * self.scale
    }

    /// An instant up to which the column that holds `time` reaches.
    pub fn column_end(&self, time: Nanos) -> Nanos {
        let next = (self.position(time) as u32).saturating_add(1);
        self.origin.saturating_add((f64::from(next) / self.scale) as Nanos).saturating_sub(1)
    }

    #[inline(always)]
    pub fn add(&mut self, calls: &Calls) {
        if !calls.single && !self.draws_rows {
            return;
        }
        let base = (calls.layer as usize * DIRECTIONS.len() + calls.direction as usize) * COLUMNS;
        let amounts = [calls.moved(), calls.count, calls.nanos].map(|amount| amount as i64 as f64);
        let (from, to) = (self.position(calls.span.start), self.position(calls.span.end));
        let first = (from as u32 as usize).min(COLUMNS - 1);
        if to <= (first + 1) as f64 || to <= from {
            self.put(base + first, amounts, 1.0);
        } else {
            for column in first..(to.ceil() as usize).min(COLUMNS) {
                let covered = to.min((column + 1) as f64) - from.max(column as f64);
                self.put(base + column, amounts, covered.max(0.0) / (to - from));
            }
        }
    }

    #[inline(always)]
    fn put(&mut self, at: usize, amounts: Amounts, share: f64) {
        let cell = &mut self.own[at];
        let was_idle = cell[1] + cell[2] == 0.0;
        cell.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount * share);
        if was_idle && cell[1] + cell[2] > 0.0 {
            self.touched.push(at as u32);
        }
    }

    /// Adds the process to the row if it is `shown`.
    pub fn end_process(&mut self, shown: bool) {
        self.has_cells |= !self.touched.is_empty();
        for at in self.touched.drain(..).map(|at| at as usize) {
            let amounts = std::mem::take(&mut self.own[at]);
            let (total, peak) = &mut self.row[at];
            for (measure, amount) in amounts.into_iter().enumerate().filter(|_| shown) {
                total[measure] += amount;
                peak[measure] = peak[measure].max(amount);
            }
        }
    }

    pub fn end_row(&mut self, row: usize, into: &mut Cells) {
        if !std::mem::take(&mut self.has_cells) {
            return;
        }
        let load = |[bytes, calls, nanos]: Amounts| Load {
            bytes: bytes as f32,
            calls: calls as f32,
            seconds: (nanos / 1e9) as f32,
        };
        for (at, sums) in self.row.iter_mut().enumerate() {
            if sums.0 != Amounts::default() {
                let (total, peak) = std::mem::take(sums);
                let (row, column) = (row as u16, (at % COLUMNS) as u16);
                let cell = Cell { row, column, total: load(total), peak: load(peak) };
                into.entry(map_at(at)).or_default().push(cell);
            }
        }
    }
}

fn map_at(at: usize) -> (Layer, Direction) {
    let map = at / COLUMNS;
    (Layer::ALL[map / DIRECTIONS.len()], DIRECTIONS[map % DIRECTIONS.len()])
}

/// The cells of one rank, all in row 0. In a shared row its peers would hide its idleness.
pub fn of_rank(run: &Run, lanes: &Lanes, rank: u32) -> Cells {
    let mut heat = Heat::new(run);
    for process in run.process_ids().filter(|&process| lanes.label(process) == Some(rank)) {
        run.stream(process, &mut heat);
        heat.end_process(true);
    }
    let mut cells = Cells::default();
    heat.end_row(0, &mut cells);
    cells
}

impl Sink for Heat {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        Calls::of_event(event, inside).iter().for_each(|calls| self.add(calls));
    }

    fn row(&mut self, row: &Row) {
        Calls::of_row(row).iter().for_each(|calls| self.add(calls));
    }
}
