//! Spends a budget of runs: which settings to try next, and when to turn to confirming the leader.

use super::candidates::{self, Candidate};
use super::judge::{FULL_PROOF, Times, least_gain};
use super::{Best, Stop, Trial, Tuning, conclusion, show};
use crate::report::Pairs;

/// What comes of a trial that did not help is tried after the other ideas of its parent. A second
/// such step in a row is not taken.
const DETOUR: f64 = 0.6;
/// With this many runs, a full proof still leaves two thirds of them for the search.
const RUNS_FOR_FULL_PROOF: usize = 12;
/// The weight of a wish by itself, which so comes before all else, and on top of a trial that helped.
const WISH: (f64, f64) = (f64::INFINITY, 0.5);

/// A run, and what its diagnosis says.
#[derive(Default)]
pub struct Measured {
    pub trial: Trial,
    pub candidates: Vec<Candidate>,
    /// The user's own, less those that are not safe on top of this run's settings.
    pub wishes: Vec<Pairs>,
    /// Why nothing is worth a trial, should that be so.
    pub diagnosis: String,
}

pub trait Runner {
    /// A run of the unchanged job is never rejected but fails. It can change the verdict on
    /// `earlier` trials.
    fn run(&mut self, settings: &Pairs, earlier: &mut [Trial]) -> Result<Measured, Stop>;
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
    // The times of runs that built on each other's files prove nothing.
    let is_sound = !matches!(stopped, Some(Stop::Unsafe { .. }));
    let best = search.leader().filter(|it| is_sound && !it.is_suspect).and_then(|trial| {
        let times = Some(search.times(&trial.settings)).filter(|times| times.beats(&unchanged))?;
        Some(Best {
            trial: trial.clone(),
            seconds: times.usual()?,
            unchanged_seconds: unchanged.usual()?,
        })
    });
    let conclusion = search.conclusion(best.as_ref(), stopped.as_ref());
    Tuning { trials: search.trials, best, conclusion, stopped, ..Tuning::default() }
}

impl<R: Runner> Search<'_, R> {
    fn times(&self, settings: &Pairs) -> Times {
        Times::of(&self.trials, settings)
    }

    /// Gives what the run suggests, and the wishes.
    fn run(&mut self, settings: &Pairs) -> Result<(Vec<Candidate>, Vec<Pairs>), Stop> {
        let Measured { trial, candidates, wishes, diagnosis } =
            self.runner.run(settings, &mut self.trials)?;
        if self.trials.is_empty() {
            self.diagnosis = diagnosis;
        }
        self.trials.push(trial);
        Ok((candidates, wishes))
    }

    fn is_last_suspect(&self) -> bool {
        self.trials.last().is_some_and(|it| it.is_suspect)
    }

    fn left(&self) -> usize {
        self.runs.saturating_sub(self.trials.len())
    }

    fn explore(&mut self) -> Result<(), Stop> {
        let mut for_proof = if self.runs >= RUNS_FOR_FULL_PROOF {
            2 * (FULL_PROOF - 1)
        } else {
            self.runs.saturating_sub(2).min(2)
        };
        let mut next = Some(Prospect::default());
        while let Some(Prospect { settings, is_detour: was_detour, .. }) = next {
            let (before, at) = (self.fastest(), self.trials.len());
            let (mut candidates, wishes) = self.run(&settings)?;
            // The proof's second unchanged run, made now, tells whether the settings were to blame.
            if self.is_last_suspect() && self.times(&Pairs::new()).count() == 1 && self.left() > 0 {
                self.run(&Pairs::new())?;
                for_proof = for_proof.saturating_sub(1).max(1);
            }
            if let Trial { seconds: Some(seconds), rejected: None, .. } = self.trials[at] {
                let is_detour = seconds + least_gain(seconds) / 2.0 > before;
                let discount = if is_detour { DETOUR } else { 1.0 };
                let weight = if settings.is_empty() { WISH.0 } else { WISH.1 };
                let wish = |settings| Candidate { settings, stake: seconds, weight };
                candidates.extend(wishes.into_iter().filter(|_| !is_detour).map(wish));
                let wanted = candidates.iter().filter(|_| !(was_detour && is_detour));
                self.prospects.extend(wanted.filter_map(|candidate| {
                    let settings = candidates::combined(&settings, &candidate.settings)?;
                    let (floor, weight) = (seconds - candidate.stake, discount * candidate.weight);
                    Some(Prospect { settings, floor, weight, is_detour })
                }));
            }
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
        let rejected = || self.trials.iter().filter(|it| it.rejected.is_some());
        let is_spoilt = |it: &Trial| rejected().any(|other| other.settings == it.settings);
        let open = self.trials.iter().filter(|it| !it.settings.is_empty() && !is_spoilt(it));
        let timed = Vec::from_iter(open.filter_map(|it| {
            let times = Some(self.times(&it.settings)).filter(|it| !it.cannot_beat(&unchanged))?;
            Some((it, times.usual()?, times.count()))
        }));
        let fastest = timed.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
        // Once runs have gone into confirming one, the proof stays with it.
        let close =
            timed.iter().filter(|it| it.2 > 1 || it.1 - fastest < least_gain(fastest) / 2.0);
        close
            .min_by_key(|(it, _, runs)| (std::cmp::Reverse(*runs), it.settings.len()))
            .map(|it| it.0)
    }

    fn confirm(&mut self) -> Result<(), Stop> {
        // The last run must be a good one, since its outputs stay.
        while let Some(settings) = (self.next_for_proof())
            .or_else(|| self.is_last_suspect().then(Pairs::new))
            .filter(|_| self.left() > 0)
        {
            self.run(&settings)?;
        }
        Ok(())
    }

    fn next_for_proof(&self) -> Option<Pairs> {
        let leader = &self.leader()?.settings;
        let (with, without) = (self.times(leader), self.times(&Pairs::new()));
        let is_proven = with.count() > 1 && with.beats(&without);
        let is_open = !is_proven && with.count().min(without.count()) < FULL_PROOF;
        is_open.then(|| if without.count() <= with.count() { Pairs::new() } else { leader.clone() })
    }

    fn conclusion(&self, best: Option<&Best>, stopped: Option<&Stop>) -> String {
        let unproven = self.leader().and_then(|it| conclusion::unproven(it, &self.trials, stopped));
        let next = self.most_promising().map(|it| &it.settings);
        match (stopped, best.map(conclusion::gain).or(unproven), next) {
            (Some(Stop::Unsafe { explanation, .. }), ..) => explanation.clone(),
            (_, Some(words), _) => words,
            (Some(_), ..) => {
                "The search stopped before it could tell whether a setting helps.".into()
            }
            _ if self.trials.len() > 1 => conclusion::no_gain(&self.trials, next),
            (.., None) => self.diagnosis.clone(),
            (.., Some(next)) => {
                format!("No run was left for a trial. The first would be {}.", show::settings(next))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::{Flaw, Rejection};

    /// A job whose runs take `time(keys, number)`, and always suggest `a`, `b` and `c`.
    struct Model<F>(F, usize);

    impl<F: FnMut(&str, usize) -> Option<f64>> Runner for Model<F> {
        fn run(&mut self, settings: &Pairs, _: &mut [Trial]) -> Result<Measured, Stop> {
            self.1 += 1;
            let seconds = self.0(&String::from_iter(settings.iter().map(|it| &*it.0)), self.1);
            let idea = |(key, weight): (&str, f64)| Candidate {
                settings: vec![(key.into(), "1".into())],
                stake: 0.7 * seconds.unwrap_or(0.0),
                weight,
            };
            let (settings, is_suspect) = (settings.clone(), seconds.is_none());
            let rejected =
                is_suspect.then(|| Rejection { flaw: Flaw::Failed, reason: "it failed".into() });
            Ok(Measured {
                trial: Trial { settings, seconds, rejected, is_suspect, ..Trial::default() },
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

    #[test]
    fn the_last_run_is_a_good_one_and_rejected_trials_are_not_called_slow() {
        for runs in 3..=12 {
            let tuning =
                search(&mut Model(|keys: &str, _| keys.is_empty().then_some(10.0), 0), runs);
            assert!(tuning.trials.len() <= runs && !tuning.trials.last().unwrap().is_suspect);
            assert!(tuning.conclusion.starts_with("Every trial was rejected"), "{tuning:?}");
        }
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
