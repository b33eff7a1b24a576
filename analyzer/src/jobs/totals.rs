//! Sums the jobs by cause, program, user, file system and week, and finds the busiest files.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Weekday;
use serde::Serialize;

use super::job::{File, Loss, UNKNOWN, tidy};
use super::{Job, choice};
use crate::lists::Lists;

const BUSIEST: usize = 100;
/// Past twice this many files the least busy are forgotten.
const CANDIDATES: usize = 5000;

#[derive(Clone, Default, Serialize)]
pub struct Total {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub jobs: u64,
    /// What those jobs used.
    pub core_hours: f64,
    pub core_hours_lost: f64,
    pub core_hours_curable: f64,
    pub core_hours_unexplained: f64,
}

#[derive(Default, Serialize)]
pub struct Busy {
    #[serde(flatten)]
    pub file: File,
    pub jobs: u64,
}

/// Each list has the most curable core-hours first, but the weeks are in order.
#[derive(Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub all: Total,
    pub by_cause: Vec<Total>,
    pub by_program: Vec<Total>,
    pub by_user: Vec<Total>,
    pub by_file_system: Vec<Total>,
    /// Named by their Mondays.
    pub by_week: Vec<Total>,
    #[serde(skip)]
    pub files: Vec<Busy>,
}

type Groups = BTreeMap<String, Total>;

#[derive(Default)]
pub struct Sums {
    all: Total,
    causes: Groups,
    programs: Groups,
    users: Groups,
    file_systems: Groups,
    weeks: Groups,
    files: BTreeMap<String, Busy>,
}

impl Total {
    fn add(&mut self, job: &Job, counts: impl Fn(&Loss) -> bool) {
        self.jobs += 1;
        self.core_hours += job.core_hours;
        for loss in job.findings.iter().filter(|loss| counts(loss)) {
            self.core_hours_curable += loss.curable();
            self.core_hours_unexplained += loss.unexplained();
        }
    }

    fn named(self, name: String) -> Self {
        Self {
            name,
            jobs: self.jobs,
            core_hours: tidy(self.core_hours),
            core_hours_lost: tidy(self.core_hours_curable + self.core_hours_unexplained),
            core_hours_curable: tidy(self.core_hours_curable),
            core_hours_unexplained: tidy(self.core_hours_unexplained),
        }
    }
}

fn group<'a>(groups: &'a mut Groups, name: Option<&str>) -> &'a mut Total {
    groups.entry(name.unwrap_or(UNKNOWN).to_owned()).or_default()
}

fn by_name(groups: Groups) -> impl Iterator<Item = Total> {
    groups.into_iter().map(|(name, total)| total.named(name))
}

/// Most curable core-hours first, and among equals most lost ones.
fn by_loss(groups: Groups) -> Vec<Total> {
    let by_all = by_name(groups).most_first(|total| total.core_hours_lost);
    by_all.into_iter().most_first(|total| total.core_hours_curable)
}

impl Sums {
    pub fn add(&mut self, job: &Job) {
        self.all.add(job, |_| true);
        group(&mut self.programs, Some(&job.program)).add(job, |_| true);
        group(&mut self.users, job.user.as_deref()).add(job, |_| true);
        let monday =
            choice::day(job.started).and_then(|it| it.week(Weekday::Mon).checked_first_day());
        let week = monday.map(|day| day.to_string());
        group(&mut self.weeks, week.as_deref()).add(job, |_| true);
        for rule in BTreeSet::from_iter(job.findings.iter().map(|loss| &loss.rule)) {
            group(&mut self.causes, Some(rule)).add(job, |loss| loss.rule == *rule);
        }
        for name in job.places() {
            group(&mut self.file_systems, Some(name)).add(job, |loss| loss.place() == name);
        }

        // Stand-ins such as <STDOUT> are a different file in each job.
        for file in job.files.iter().filter(|file| !file.path.starts_with('<')) {
            let Busy { file: sum, jobs } = self.files.entry(file.path.clone()).or_default();
            *jobs += 1;
            sum.seconds += file.seconds;
            sum.bytes_read = sum.bytes_read.saturating_add(file.bytes_read);
            sum.bytes_written = sum.bytes_written.saturating_add(file.bytes_written);
        }
        if self.files.len() > 2 * CANDIDATES {
            self.files = busiest(std::mem::take(&mut self.files), CANDIDATES).collect();
        }
    }

    pub fn finish(self) -> Totals {
        let named = |(path, Busy { file, jobs }): (String, Busy)| Busy {
            file: File { path, seconds: tidy(file.seconds), ..file },
            jobs,
        };
        Totals {
            all: self.all.named(String::new()),
            by_cause: by_loss(self.causes),
            by_program: by_loss(self.programs),
            by_user: by_loss(self.users),
            by_file_system: by_loss(self.file_systems),
            by_week: by_name(self.weeks).collect(),
            files: busiest(self.files, BUSIEST).map(named).collect(),
        }
    }
}

fn busiest(files: BTreeMap<String, Busy>, most: usize) -> impl Iterator<Item = (String, Busy)> {
    files.into_iter().most_first(|(_, busy)| busy.file.seconds).into_iter().take(most)
}
