//! Spends a budget of runs: which settings to try next, and when to turn to confirming the leader.

use super::candidates::{self, Candidate};
use super::judge::{FULL_PROOF, Times, least_gain};
use super::{Best, Stop, Trial, Tuning};
use crate::report::Pairs;
use crate::text;

/// What comes of a trial that did not help is tried after the other ideas of its parent. A second
/// such step in a row is not taken.
const DETOUR: f64 = 0.6;

/// A run, and what its diagnosis says.
#[derive(Default)]
pub struct Measured {
    pub trial: Trial,
    pub candidates: Vec<Candidate>,
    /// Why nothing is worth a trial, should that be so.
    pub diagnosis: String,
}

pub trait Runner {
    /// The first run is that of the unchanged job, and is never rejected but fails.
    fn run(&mut self, settings: &Pairs) -> Result<Measured, Stop>;
}

/// Settings that wait for their trial.
#[derive(Clone, Default)]
struct Prospect {
    settings: Pairs,
    /// The time of the job if they save all that is at stake.
    floor: f64,
    weight: f64,
    /// It comes of a trial that did not help.
    is_detour: bool,
}

struct Search<'a, R> {
    runner: &'a mut R,
    runs: usize,
    trials: Vec<Trial>,
    prospects: Vec<Prospect>,
    diagnosis: String,
}

/// Runs the job at most `runs` times.
pub fn search(runner: &mut impl Runner, runs: usize) -> Tuning {
    let mut search = Search {
        runner,
        runs,
        trials: Vec::new(),
        prospects: Vec::new(),
        diagnosis: String::new(),
    };
    let stopped = search.explore().and_then(|()| search.confirm()).err();
    let unchanged = search.times(&Pairs::new());
    let best = search.leader().and_then(|trial| {
        let times = Some(search.times(&trial.settings)).filter(|times| times.beats(&unchanged))?;
        Some(Best {
            trial: trial.clone(),
            seconds: times.usual()?,
            unchanged_seconds: unchanged.usual()?,
        })
    });
    let conclusion = search.conclusion(best.as_ref(), stopped.is_some());
    Tuning { trials: search.trials, best, conclusion, stopped }
}

/// Of the runs with these settings that count.
pub fn times(trials: &[Trial], settings: &Pairs) -> Times {
    let own = trials.iter().filter(|it| it.settings == *settings && it.rejected.is_none());
    own.filter_map(|trial| trial.seconds).collect()
}

impl<R: Runner> Search<'_, R> {
    fn times(&self, settings: &Pairs) -> Times {
        times(&self.trials, settings)
    }

    fn left(&self) -> usize {
        self.runs.saturating_sub(self.trials.len())
    }

    fn explore(&mut self) -> Result<(), Stop> {
        let for_proof =
            if self.runs >= 12 { 2 * (FULL_PROOF - 1) } else { self.runs.saturating_sub(2).min(2) };
        let mut next = Some(Prospect::default());
        while let Some(Prospect { settings, is_detour: was_detour, .. }) = next {
            let before = self.fastest();
            let Measured { trial, candidates, diagnosis } = self.runner.run(&settings)?;
            if let (Some(seconds), None) = (trial.seconds, &trial.rejected) {
                let is_detour = seconds + least_gain(seconds) / 2.0 > before;
                let discount = if is_detour { DETOUR } else { 1.0 };
                let wanted = candidates.iter().filter(|_| !(was_detour && is_detour));
                self.prospects.extend(wanted.filter_map(|candidate| {
                    let settings = candidates::combined(&settings, &candidate.settings)?;
                    let (floor, weight) = (seconds - candidate.stake, discount * candidate.weight);
                    Some(Prospect { settings, floor, weight, is_detour })
                }));
            }
            if self.trials.is_empty() {
                self.diagnosis = diagnosis;
            }
            self.trials.push(trial);
            next = self.most_promising().filter(|_| self.left() > for_proof).cloned();
        }
        Ok(())
    }

    /// The time that a further trial has to beat.
    fn fastest(&self) -> f64 {
        let counted = self.trials.iter().filter(|trial| trial.rejected.is_none());
        counted.filter_map(|trial| trial.seconds).fold(f64::INFINITY, f64::min)
    }

    fn most_promising(&self) -> Option<&Prospect> {
        let fastest = self.fastest();
        let is_new = |it: &&Prospect| self.trials.iter().all(|trial| trial.settings != it.settings);
        let promise = |it: &Prospect| it.weight * (fastest - it.floor);
        let open =
            self.prospects.iter().filter(is_new).filter(|it| promise(it) >= least_gain(fastest));
        // Of equals, the first.
        open.min_by(|a, b| promise(b).total_cmp(&promise(a)))
    }

    /// The first run of the settings that may still win. More settings must earn their place.
    fn leader(&self) -> Option<&Trial> {
        let unchanged = self.times(&Pairs::new());
        let is_spoilt = |it: &Trial| {
            self.trials
                .iter()
                .any(|other| other.settings == it.settings && other.rejected.is_some())
        };
        let open = self.trials.iter().filter(|it| !it.settings.is_empty() && !is_spoilt(it));
        let timed = open
            .map(|it| (it, self.times(&it.settings)))
            .filter(|(_, times)| !times.cannot_beat(&unchanged));
        let timed = Vec::from_iter(
            timed.filter_map(|(it, times)| Some((it, times.usual()?, times.count()))),
        );
        let fastest = timed.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
        // Once runs have gone into confirming one, the proof stays with it.
        let close =
            timed.iter().filter(|it| it.2 > 1 || it.1 - fastest < least_gain(fastest) / 2.0);
        close
            .min_by_key(|(it, _, runs)| (std::cmp::Reverse(*runs), it.settings.len()))
            .map(|it| it.0)
    }

    fn confirm(&mut self) -> Result<(), Stop> {
        while let Some(leader) =
            self.leader().filter(|_| self.left() > 0).map(|it| it.settings.clone())
        {
            let (with, without) = (self.times(&leader), self.times(&Pairs::new()));
            let is_proven = with.count() > 1 && with.beats(&without);
            if is_proven || with.count().min(without.count()) >= FULL_PROOF {
                break;
            }
            let settings = if without.count() <= with.count() { Pairs::new() } else { leader };
            self.trials.push(self.runner.run(&settings)?.trial);
        }
        Ok(())
    }

    fn conclusion(&self, best: Option<&Best>, is_cut_short: bool) -> String {
        let unchanged = self.times(&Pairs::new()).usual();
        let more = if is_cut_short { "" } else { " A higher --runs would tell." };
        let in_doubt =
            self.leader().and_then(|it| Some((it, self.times(&it.settings), unchanged?)));
        match (best, in_doubt) {
            (Some(best), _) => format!(
                "With {} the job is {} as fast: {} in place of {}.",
                super::show::settings(&best.trial.settings),
                text::ratio(best.speedup()),
                text::seconds(best.seconds),
                text::seconds(best.unchanged_seconds),
            ),
            (None, Some((trial, times, unchanged))) if times.count() < FULL_PROOF => format!(
                "No gain is proven. With {} the job seemed {} faster, but the runs were too few to rule out noise.{more}",
                super::show::settings(&trial.settings),
                text::percent(1.0 - times.usual().unwrap_or(unchanged) / unchanged),
            ),
            _ if is_cut_short => "No gain was found before the search stopped.".into(),
            _ => {
                match (
                    self.trials.len(),
                    self.most_promising().map(|it| super::show::settings(&it.settings)),
                ) {
                    (1, None) => self.diagnosis.clone(),
                    (1, Some(next)) => {
                        format!("No run was left for a trial. The first would be {next}.")
                    }
                    (_, None) => "No setting beat the job as it is beyond the noise.".into(),
                    (_, Some(next)) => format!(
                        "No setting beat the job as it is beyond the noise. A higher --runs would go on with {next}."
                    ),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A job whose runs take `time(keys, number)`, and always suggest `a`, `b` and `c`.
    struct Model<F>(F, usize);

    impl<F: FnMut(&str, usize) -> Option<f64>> Runner for Model<F> {
        fn run(&mut self, settings: &Pairs) -> Result<Measured, Stop> {
            self.1 += 1;
            let seconds = self.0(&String::from_iter(settings.iter().map(|it| &*it.0)), self.1);
            let idea = |(key, weight): (&str, f64)| Candidate {
                settings: vec![(key.into(), "1".into())],
                stake: 0.7 * seconds.unwrap_or(0.0),
                weight,
            };
            let rejected = seconds.is_none().then(|| "it failed".into());
            Ok(Measured {
                trial: Trial { settings: settings.clone(), seconds, rejected, ..Trial::default() },
                candidates: [("a", 1.0), ("b", 0.8), ("c", 0.7)].map(idea).into(),
                ..Measured::default()
            })
        }
    }

    fn winner(runs: usize, time: impl FnMut(&str, usize) -> Option<f64>) -> Option<String> {
        let tuning = search(&mut Model(time, 0), runs);
        assert!(tuning.trials.len() <= runs);
        Some(tuning.best?.trial.settings.iter().map(|it| &*it.0).collect())
    }

    #[test]
    fn it_builds_on_what_helped_and_leaves_out_what_did_not() {
        let factor =
            |key| [('a', 0.5), ('c', 0.6)].iter().find(|it| it.0 == key).map_or(1.0, |it| it.1);
        let time = |keys: &str, _| Some(10.0 * keys.chars().map(factor).product::<f64>());
        assert_eq!(winner(8, time).as_deref(), Some("ac"));
        assert_eq!(
            [1, 2, 3, 4].map(|runs| winner(runs, time).is_some()),
            [false, false, true, true]
        );
    }

    #[test]
    fn a_cold_first_run_makes_no_winner() {
        assert_eq!(winner(8, |_, number| Some(if number == 1 { 30.0 } else { 10.0 })), None);
    }

    #[test]
    fn a_cold_run_and_a_stall_make_no_winner_of_a_short_job() {
        let mut unchanged = [0.3, 0.22].into_iter();
        let time =
            |keys: &str, _| keys.is_empty().then(|| unchanged.next()).flatten().or(Some(0.15));
        assert_eq!(winner(8, time), None);
    }

    #[test]
    fn settings_that_fail_even_once_do_not_win() {
        let mut seen = 0;
        let time = |keys: &str, _| match keys {
            "a" => (std::mem::replace(&mut seen, 1) == 0).then_some(2.0),
            _ => Some(10.0),
        };
        assert_eq!(winner(8, time), None);
    }

    /// Runs vary by up to a quarter, and no setting does anything.
    #[test]
    fn noise_alone_seldom_makes_a_winner() {
        let mut draws = (0u64..).map(|at| {
            iotrace_format::hash(iotrace_format::hash(at.to_le_bytes()).to_le_bytes()) % 1000
        });
        let mut time = |_: &str, _| Some(10.0 + draws.next()? as f64 / 400.0);
        let wins = (0..1000).filter(|_| winner(8, &mut time).is_some()).count();
        assert!(wins <= 10, "{wins}");
    }
}
