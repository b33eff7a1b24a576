//! How each fault of `iotrace-bench` is run, and how its cure is.

use std::thread;

use crate::{Job, Mpi, Report, Sandbox, product, workloads};

/// What a fault needs in order to show on one small machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Nothing: the temporary folder's own file system.
    Plain,
    /// `slowdisk.so` with this latency in microseconds. A page cache is too fast, and does not
    /// get faster with more writers.
    SlowDisk(u32),
    /// `slowmpi.so`. The cure is this variable and value.
    SlowMpi(&'static str, &'static str),
    /// Both ranks on one core. The cure is a core each.
    OneCore,
}

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// The fault, and the rule that should report it.
    pub rule: &'static str,
    pub mpi: Mpi,
    pub setting: Setting,
}

/// One traced run of a scenario.
pub struct Measured {
    /// By the benchmark's own clock.
    pub seconds: f64,
    pub report: Report,
}

const fn mpich(rule: &'static str, setting: Setting) -> Scenario {
    Scenario { rule, mpi: Mpi::Mpich, setting }
}

const fn open_mpi(rule: &'static str, setting: Setting) -> Scenario {
    Scenario { rule, mpi: Mpi::OpenMpi, setting }
}

pub const ALL: [Scenario; 17] = {
    use Setting::*;
    [
        mpich("late-arrival", Plain),
        mpich("collective-imbalance", SlowDisk(0)),
        mpich("slow-exchange", Plain),
        mpich("few-aggregators", SlowDisk(0)),
        mpich("read-modify-write", SlowDisk(0)),
        mpich("collective-storm", Plain),
        mpich("small-write-storm", Plain),
        mpich("small-read-storm", Plain),
        mpich("independent-io", SlowDisk(300)),
        mpich("serialized-io", SlowDisk(0)),
        mpich("sync-storm", SlowDisk(0)),
        mpich("lock-wait", SlowDisk(0)),
        mpich("metadata-storm", Plain),
        mpich("slow-writer", SlowDisk(0)),
        open_mpi("slow-first-collective", SlowMpi("OMPI_MCA_mpi_preconnect_all", "1")),
        open_mpi("slow-synchronization", SlowMpi("OMPI_MCA_coll", "^hcoll")),
        mpich("oversubscribed", OneCore),
    ]
};

impl Scenario {
    pub fn named(rule: &str) -> Self {
        let found = ALL.into_iter().find(|scenario| scenario.rule == rule);
        found.unwrap_or_else(|| panic!("no scenario is called {rule}"))
    }

    /// The traced job, with 2 ranks.
    pub fn job(&self, sandbox: &Sandbox, cured: bool) -> Job {
        let (mpi, bench) = (self.mpi, product::bench(self.mpi));
        let options = |file| ["--json", "--fault", self.rule, "-fname", file];
        let job = sandbox.mpirun(mpi, 2, bench);
        let fixed = cured.then_some("--fixed");
        match self.setting {
            Setting::Plain => job.args(options("out.dat")).args(fixed),
            Setting::SlowDisk(latency) => {
                let job = job.preload(workloads::slowdisk()).args(options("out.slow")).args(fixed);
                job.env("SLOWDISK_LATENCY_US", latency.to_string())
            }
            Setting::SlowMpi(name, value) => {
                let job = job.preload(workloads::slowmpi(mpi)).args(options("out.dat"));
                if cured { job.env(name, value) } else { job }
            }
            Setting::OneCore if cured => {
                assert!(
                    thread::available_parallelism().unwrap().get() > 1,
                    "the cure needs 2 cores"
                );
                job.args(options("out.dat"))
            }
            Setting::OneCore => {
                let core = rustix::thread::sched_getcpu().to_string();
                let pinned = sandbox.mpirun(mpi, 2, "taskset").args(["--cpu-list", &core]);
                pinned.arg(bench).args(options("out.dat"))
            }
        }
    }

    /// Runs it with the machine to itself.
    pub fn measure(&self, cured: bool) -> Measured {
        let sandbox = Sandbox::alone();
        let result = self.job(&sandbox, cured).succeed().json();
        Measured {
            seconds: result["seconds"].as_f64().expect("a number"),
            report: sandbox.report(),
        }
    }
}
