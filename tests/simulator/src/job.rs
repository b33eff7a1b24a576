//! An application: steps of computing, each followed by its activities.

use iotrace_format::Call;

use crate::Seconds;
use crate::activity::Activity;
use crate::machine::Machine;
use crate::world::World;

#[derive(Clone, Debug)]
pub struct Job {
    pub seed: u64,
    pub machine: Machine,
    pub steps: u32,
    /// In each step.
    pub compute: Seconds,
    /// Whether a step's computing ends in an allreduce, or the ranks go to their I/O as they come.
    pub reduces: bool,
    pub activities: Vec<Activity>,
}

impl Job {
    pub fn seconds(&self) -> Seconds {
        self.run(false).0
    }

    pub fn trace(&self) -> Vec<u8> {
        self.run(true).1
    }

    fn run(&self, recorded: bool) -> (Seconds, Vec<u8>) {
        let mut world = World::start(&self.machine, self.seed, recorded);
        for step in 0..self.steps {
            world.compute(self.compute);
            if self.reduces {
                world.communicate(Call::MpiAllreduce, 8, 0.0);
            }
            for activity in &self.activities {
                activity.run(&mut world, step);
            }
        }
        world.finish()
    }
}
