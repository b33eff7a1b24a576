//! Draws a job from a seed, and works out the truth about it.

use std::fmt;
use std::ops::Range;

use clap::ValueEnum;

use crate::cause::{Cause, Planting};
use crate::draw::{Draw, Rng};
use crate::healthy::Shape;
use crate::job::Job;
use crate::machine::{Library, Machine};
use crate::{MIB, Seconds};

/// A cause counts as planted if curing it shortens the job by this share,
const NOTICEABLE_SHARE: f64 = 0.15;
/// and by this much. Otherwise the job is drawn again.
const NOTICEABLE: Seconds = 0.2;
const ATTEMPTS: u32 = 200;

/// What a job must be like. The seed chooses the rest.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Wish {
    /// The same seed and options give the same trace
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// A cause to plant; repeat it for two [default: none, a healthy job]
    #[arg(long = "cause", value_name = "CAUSE")]
    pub causes: Vec<Cause>,
    /// [default: from 2 to 4,096]
    #[arg(long, value_parser = clap::value_parser!(u32).range(2..=1 << 17))]
    pub ranks: Option<u32>,
    #[arg(long)]
    pub library: Option<Library>,
    #[arg(long)]
    pub shape: Option<Shape>,
}

/// A cause, and what it did to its job.
#[derive(Clone, Debug)]
pub struct Planted {
    pub cause: Cause,
    /// How much sooner the job ends with this cause cured.
    pub seconds: f64,
    /// The ranks to blame, if it is not all of them.
    pub culprits: Option<Range<u32>>,
}

/// A simulated job, with the truth about it.
#[derive(Clone, Debug)]
pub struct Case {
    pub shape: Shape,
    pub seconds: f64,
    /// The costliest first. Empty for a healthy job.
    pub planted: Vec<Planted>,
    job: Job,
}

impl Wish {
    /// The job of the accuracy test with this number: a quarter are healthy, a quarter have two
    /// causes, and all causes come up equally often.
    pub fn numbered(number: u64) -> Self {
        let mut rng = Rng::with_seed(number);
        let all = Cause::value_variants();
        let first = all[(number % all.len() as u64) as usize];
        let others: Vec<Cause> = all.iter().copied().filter(|&other| other != first).collect();
        let causes = match number % 4 {
            0 => vec![],
            1 => vec![first, rng.one_of(&others)],
            _ => vec![first],
        };
        Self { seed: number, causes, ..Self::default() }
    }

    /// `None` if the causes do no noticeable harm to any such job.
    pub fn draw(&self) -> Option<Case> {
        let mut rng = Rng::with_seed(self.seed ^ 0x5eed);
        (0..ATTEMPTS).find_map(|_| self.attempt(&mut rng))
    }

    fn attempt(&self, rng: &mut Rng) -> Option<Case> {
        let ranks = self.ranks.unwrap_or_else(|| {
            let power_of_two = 1 << rng.u32(1..=12);
            if rng.chance(0.7) { power_of_two } else { rng.whole_magnitude(2, 4096) as u32 }
        });
        let library = self.library.unwrap_or(rng.one_of(&[Library::Romio, Library::Ompio]));
        let shape = self.shape.unwrap_or(rng.one_of(Shape::value_variants()));
        let machine = Machine::draw(rng, ranks, library);
        let (steps, reduces) = (rng.u32(3..=8), rng.chance(0.7));

        // Everything in a step is in proportion to this time.
        let unit = rng.magnitude(0.1..5.0);
        let healthy = self.causes.is_empty();
        let io = unit * if healthy { 1.0 } else { rng.between(0.05..0.5) };
        let bytes = (io * machine.share(ranks).bandwidth) as u64;
        let activities = shape.activities(rng, &machine, bytes.clamp(4 * MIB, 1024 * MIB));
        let computing = if healthy && shape == Shape::ComputeBound { 3.0..30.0 } else { 0.05..3.0 };
        let compute = unit * rng.magnitude(computing);
        let base = Job { seed: rng.u64(..1 << 24), machine, steps, compute, reduces, activities };

        let plantings: Vec<_> =
            self.causes.iter().map(|_| (rng.u64(..), unit * rng.magnitude(0.5..2.0))).collect();
        let with_cure = |cure: Option<usize>| {
            let mut job = base.clone();
            let plant = |(index, (&cause, &(seed, seconds)))| {
                let cured = cure == Some(index);
                Planting { job: &mut job, rng: Rng::with_seed(seed), seconds, cured }.plant(cause)
            };
            let culprits: Vec<_> =
                self.causes.iter().zip(&plantings).enumerate().map(plant).collect();
            (job, culprits)
        };
        let (job, culprits) = with_cure(None);
        let seconds = job.seconds();
        let mut planted = Vec::new();
        for (index, (&cause, culprits)) in self.causes.iter().zip(culprits).enumerate() {
            let cost = seconds - with_cure(Some(index)).0.seconds();
            if cost < NOTICEABLE.max(NOTICEABLE_SHARE * seconds) {
                return None;
            }
            planted.push(Planted { cause, seconds: cost, culprits });
        }
        planted.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Some(Case { shape, seconds, planted, job })
    }
}

impl Case {
    pub fn ranks(&self) -> u32 {
        self.job.machine.ranks
    }

    /// The bytes of its `trace.bin`.
    pub fn trace(&self) -> Vec<u8> {
        self.job.trace()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, seconds, job: Job { machine, steps, .. }, .. } = self;
        let (ranks, hosts, library) = (machine.ranks, machine.hosts(), machine.library);
        write!(
            out,
            "{ranks} ranks on {hosts} hosts, {library:?}, {shape:?}, {steps} steps, {seconds:.2} s"
        )?;
        if self.planted.is_empty() {
            out.write_str("; healthy")?;
        }
        for Planted { cause, seconds, culprits } in &self.planted {
            write!(out, "; {cause} costs {seconds:.2} s")?;
            if let Some(ranks) = culprits {
                write!(out, " (ranks {}-{})", ranks.start, ranks.end - 1)?;
            }
        }
        // `{:#}` adds every parameter.
        if out.alternate() {
            write!(out, "\n{:?}\n{:?}", machine.storage, self.job.activities)
        } else {
            Ok(())
        }
    }
}
