//! Keeps account of the time that rules have explained, so that none is charged twice.
//!
//! A claim uses up all the time that a rule explains, of which the rule reports only the part that
//! its advice would save.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::share;
use crate::analysis::Span;
use crate::analysis::calls::Route;
use crate::analysis::collective::file_of;
use crate::analysis::usage::Usage;
use crate::model::{FileId, Nanos, ProcessId, seconds};
use crate::report::Direction;

/// A kind of time in a [`Usage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Read,
    Write,
    ReadBack,
    Sync,
    Lock,
    Metadata,
    /// See [`Usage::library_nanos`].
    Library,
}

impl Pool {
    pub const ALL: [Self; 7] = [
        Self::Read,
        Self::Write,
        Self::ReadBack,
        Self::Sync,
        Self::Lock,
        Self::Metadata,
        Self::Library,
    ];

    pub fn of(direction: Direction) -> Self {
        if direction == Direction::Read { Self::Read } else { Self::Write }
    }

    fn nanos(self, usage: &Usage) -> Nanos {
        match self {
            Self::Read => usage.flow(Direction::Read).all().nanos,
            Self::Write => usage.flow(Direction::Write).all().nanos,
            Self::ReadBack => usage.read_back.nanos,
            Self::Sync => usage.syncs.nanos,
            Self::Lock => usage.locks.nanos,
            Self::Metadata => usage.metadata.nanos + usage.seek_nanos,
            Self::Library => usage.library_nanos(),
        }
    }
}

/// Seconds: all that there were, and those that no rule has claimed.
#[derive(Clone, Copy, Debug, Default)]
struct Account {
    whole: f64,
    left: f64,
}

impl Account {
    fn new(whole: f64) -> Self {
        Self { whole, left: whole }
    }

    fn take(&mut self, wanted: f64) -> f64 {
        let taken = wanted.clamp(0.0, self.left);
        self.left -= taken;
        taken
    }
}

pub struct Ledger<'a> {
    case: &'a Case<'a>,
    usages: Vec<[Account; Pool::ALL.len()]>,
    /// For each series, the I/O and the rest of its critical path.
    series: Vec<[Account; 2]>,
    /// The I/O inside a file's collectives is in both its usages and its series. This is the
    /// usages' side, whose claims shrink those on the series.
    collective_io: BTreeMap<Option<FileId>, Account>,
    /// Stretches in which every wait for another rank has been explained.
    pub explained: Vec<Span>,
    /// The share of waiting for late ranks that is really waiting for a core.
    pub waiting_for_cores: f64,
    /// Files whose time inside HDF5 has been explained.
    pub libraries: BTreeSet<FileId>,
    /// The places of each file's usages, worked out when they are first needed.
    by_file: BTreeMap<Option<FileId>, Vec<usize>>,
}

impl<'a> Ledger<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let mut collective_io: BTreeMap<_, Account> = BTreeMap::new();
        let mut usages = Vec::new();
        for (_, usage) in case.usages() {
            let accounts = Pool::ALL.map(|pool| Account::new(usage.wall(pool.nanos(usage))));
            if usage.route == Route::Collective {
                let sum = collective_io.entry(usage.file).or_default();
                *sum = Account::new(accounts.iter().fold(sum.whole, |sum, more| sum + more.whole));
            }
            usages.push(accounts);
        }
        let mut series = Vec::new();
        for own in &case.analysis.collectives.series {
            series.push([own.all.io, own.all.rest].map(|nanos| Account::new(seconds(nanos))));
        }
        Self {
            case,
            usages,
            series,
            collective_io,
            explained: Vec::new(),
            waiting_for_cores: 0.0,
            libraries: BTreeSet::new(),
            by_file: BTreeMap::new(),
        }
    }

    /// Claims up to `nanos` of a usage's time, and returns what there was of it in wall-clock seconds.
    pub fn claim(&mut self, at: usize, pool: Pool, nanos: Nanos) -> f64 {
        let usage = &self.case.analysis.usages[at];
        let taken = self.usages[at][pool as usize].take(usage.wall(nanos));
        if usage.route == Route::Collective {
            self.collective_io.entry(usage.file).or_default().take(taken);
        }
        taken
    }

    pub fn claim_all(&mut self, at: usize, pool: Pool) -> f64 {
        self.claim(at, pool, Nanos::MAX)
    }

    /// Claims up to `nanos` of the I/O on a series' critical path.
    pub fn claim_io(&mut self, at: usize, nanos: Nanos) -> f64 {
        let file = file_of(self.case.run, self.case.analysis.collectives.series[at].object);
        let taken = self.series[at][0].take(seconds(nanos));
        taken * self.io_left(file)
    }

    /// Claims up to `nanos` of the rest of a series' critical path.
    pub fn claim_rest(&mut self, at: usize, nanos: Nanos) -> f64 {
        self.series[at][1].take(seconds(nanos))
    }

    /// Claims `part` of the time in `pools` on a file, and returns the share of it that was free.
    fn claim_pools(
        &mut self,
        file: FileId,
        pools: &[Pool],
        part: impl Fn(Route, Pool) -> f64,
    ) -> f64 {
        if self.by_file.is_empty() {
            for (at, usage) in self.case.usages() {
                self.by_file.entry(usage.file).or_default().push(at);
            }
        }
        let (mut wanted, mut got) = (0.0, 0.0);
        for at in self.by_file.get(&Some(file)).cloned().unwrap_or_default() {
            let usage = &self.case.analysis.usages[at];
            for &pool in pools {
                let nanos = (pool.nanos(usage) as f64 * part(usage.route, pool)) as Nanos;
                wanted += usage.wall(nanos);
                got += self.claim(at, pool, nanos);
            }
        }
        share(got, wanted)
    }

    /// Claims `part` of a file's reads and writes, and returns the share of it that was free.
    pub fn claim_transfers(&mut self, file: FileId, part: f64) -> f64 {
        self.claim_pools(file, &[Pool::Read, Pool::Write], |_, _| part)
    }

    /// Claims `part` of a file's collectives, and what `independent` says of each other kind of time.
    pub fn claim_share(&mut self, file: FileId, part: f64, independent: impl Fn(Pool) -> f64) {
        let share = |route, pool| if route == Route::Collective { part } else { independent(pool) };
        self.claim_pools(file, &Pool::ALL, share);
        for &(at, series) in self.case.series_on(file) {
            self.claim_rest(at, (series.all.rest as f64 * part) as Nanos);
        }
    }

    /// The seconds of a series' rest that have been claimed.
    pub fn rest_claimed(&self, at: usize) -> f64 {
        self.series[at][1].whole - self.series[at][1].left
    }

    fn io_left(&self, file: Option<FileId>) -> f64 {
        left_share(self.collective_io.get(&file).or(self.collective_io.get(&None)))
    }

    /// The unclaimed share of a series' critical path.
    pub fn series_left(&self, at: usize) -> f64 {
        let (series, [io, rest]) = (&self.case.analysis.collectives.series[at], self.series[at]);
        let left = io.left * self.io_left(file_of(self.case.run, series.object)) + rest.left;
        share(left, io.whole + rest.whole)
    }

    /// The unclaimed share of a process's time in `pools` outside collectives: on `file` if that
    /// is known apart, else on all its files.
    pub fn usage_left(&self, process: ProcessId, file: Option<FileId>, pools: &[Pool]) -> f64 {
        let usages = &self.case.analysis.usages;
        let own = self
            .case
            .analysis
            .usages_of(process)
            .filter(|&at| usages[at].route != Route::Collective);
        let file = file.filter(|_| own.clone().any(|at| usages[at].file == file));
        let own = own.filter(|&at| file.is_none() || usages[at].file == file);
        let accounts =
            own.flat_map(|at| pools.iter().map(move |&pool| self.usages[at][pool as usize]));
        let sum = accounts.fold(Account::default(), |sum, more| Account {
            whole: sum.whole + more.whole,
            left: sum.left + more.left,
        });
        left_share(Some(&sum))
    }
}

fn left_share(account: Option<&Account>) -> f64 {
    account
        .filter(|account| account.whole > 0.0)
        .map_or(1.0, |account| share(account.left, account.whole))
}
