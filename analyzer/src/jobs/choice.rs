//! Which jobs are wanted: by date, user, program, cause and file system, and by shard.

use std::collections::BTreeSet;
use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate};
use clap::builder::PossibleValuesParser;
use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::store::key;
use super::users::Users;
use super::{Job, UNKNOWN};
use crate::lists::Lists;
use crate::{causes, text};

/// The day in UTC of a time in seconds since 1970.
pub fn day(started: Option<f64>) -> Option<NaiveDate> {
    Some(DateTime::from_timestamp(started? as i64, 0)?.date_naive())
}

fn parse_day(typed: &str) -> Result<NaiveDate, &'static str> {
    let day = typed.parse().ok().filter(|day: &NaiveDate| day.year() >= 1000);
    day.ok_or("give a day as year, month and day, such as 2024-02-29")
}

/// What the filters look at, which a log tells without being read whole.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    /// Seconds since 1970.
    pub started: Option<f64>,
    pub user: Option<String>,
    pub uid: Option<u32>,
    pub program: String,
}

// An empty list lets all through.
#[derive(Clone, clap::Args)]
pub struct Choice {
    /// Only jobs that started on or after this day in UTC, such as 2024-02-29
    #[arg(long, value_name = "DAY", value_parser = parse_day, help_heading = "Filters")]
    pub since: Option<NaiveDate>,
    /// Only jobs that started on or before this day
    #[arg(long, value_name = "DAY", value_parser = parse_day, help_heading = "Filters")]
    pub until: Option<NaiveDate>,
    /// Only this user's jobs, by name or number; may be repeated
    #[arg(long = "user", value_name = "USER", value_delimiter = ',', help_heading = "Filters")]
    pub users: Vec<String>,
    /// Only programs whose name matches, such as 'wrf*'; may be repeated
    #[arg(long = "program", value_name = "GLOB", help_heading = "Filters")]
    #[arg(value_parser = |typed: &str| Glob::new(typed).map(|glob| glob.compile_matcher()))]
    pub programs: Vec<GlobMatcher>,
    /// Only losses to this rule, such as few-aggregators, and their jobs; may be repeated
    #[arg(long = "cause", value_name = "RULE", value_delimiter = ',', help_heading = "Filters")]
    #[arg(value_parser = PossibleValuesParser::new(causes::ALL.iter().map(|rule| rule.name)))]
    #[arg(hide_possible_values = true)]
    pub causes: Vec<String>,
    /// Only jobs that used this type of file system, such as lustre, and their losses on it; may be repeated
    #[arg(
        long = "file-system",
        value_name = "TYPE",
        value_delimiter = ',',
        help_heading = "Filters"
    )]
    pub file_systems: Vec<String>,
}

impl Choice {
    /// By date and program. Who a user is shows only when all jobs are known.
    pub fn may_keep(&self, label: &Label) -> bool {
        let day = day(label.started);
        let names = || label.program.split(' ').chain([&*label.program]);
        self.since.is_none_or(|since| day >= Some(since))
            && self.until.is_none_or(|until| day.is_some_and(|day| day <= until))
            && lets_through(&self.programs, |glob| names().any(|name| glob.is_match(name)))
    }

    pub fn keeps_number(&self, uid: u32, users: &Users) -> bool {
        lets_through(&self.users, |typed| users.is(uid, typed))
    }

    pub fn keeps_user(&self, job: &Job, users: &Users) -> bool {
        match job.uid {
            Some(uid) => self.keeps_number(uid, users),
            None => {
                lets_through(&self.users, |typed| job.user.as_deref().unwrap_or(UNKNOWN) == typed)
            }
        }
    }

    /// Leaves a job only the wanted causes on the wanted file systems, so that its row holds what
    /// it adds to their totals. Says whether it counts in those.
    pub fn narrow(&self, job: &mut Job) -> bool {
        let is_wanted = |name: &str| lets_through(&self.file_systems, |typed| typed == name);
        job.keep_findings(|loss| {
            is_wanted(loss.place()) && lets_through(&self.causes, |typed| *typed == loss.rule)
        });
        let has_loss = |name: &str| job.findings.iter().any(|loss| loss.place() == name);
        job.file_systems
            .retain(|name| is_wanted(name) && (self.causes.is_empty() || has_loss(name)));
        !job.findings.is_empty()
            || self.causes.is_empty()
                && (self.file_systems.is_empty() || !job.file_systems.is_empty())
    }
}

fn lets_through<T>(wanted: &[T], fits: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(fits)
}

/// One of several parts of an archive, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shard {
    number: u32,
    of: u32,
}

impl Shard {
    const MOST: u32 = 1 << 20;

    pub fn has(self, name: impl std::hash::Hash) -> bool {
        key(name) % u64::from(self.of) + 1 == u64::from(self.number)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let parse = |(number, of): (&str, &str)| {
            Some(Self { number: number.parse().ok()?, of: of.parse().ok()? })
        };
        let shard = typed.split_once('/').and_then(parse);
        let shard = shard.filter(|it| (1..=it.of).contains(&it.number) && it.of <= Self::MOST);
        shard.ok_or("give the shard, counted from 1, and the number of shards, such as 3/8")
    }
}

/// A warning for each set of shards that lacks some.
pub fn missing_shards(shards: &[Shard]) -> Vec<String> {
    let warning = |(of, found): (u32, Vec<&Shard>)| {
        let found = BTreeSet::from_iter(found.iter().map(|shard| shard.number));
        let missing = Vec::from_iter((1..=of).filter(|number| !found.contains(number)));
        let list = (!missing.is_empty()).then(|| text::rank_list(&missing))?;
        Some(format!("The totals are too low: of {of} shards, these are missing: {list}."))
    };
    shards.iter().grouped(|it| it.of.min(Shard::MOST)).into_iter().filter_map(warning).collect()
}
