//! Keeps the *relay* beside a job: a process that appends to the trace for the job's processes on
//! this host, so that a file system which hangs can hold none of them.
//!
//! The work is the library's, in `deliver/serve.rs`. This program is only what it is loaded into.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use iotrace_format::names;

use super::Plan;
use super::aside::Aside;

/// How long the relay gets to start, and to finish. The job can do without either.
const STARTING: Duration = Duration::from_secs(2);
const FINISHING: Duration = Duration::from_millis(600);

pub struct Relay(Aside);

impl Relay {
    /// It inherits the held signals.
    pub fn start(plan: &Plan) -> Option<Self> {
        let mut command = Command::new(std::env::current_exe().ok()?);
        command.arg0("iotrace relay").arg("--version").envs(&plan.variables);
        command.env("LD_PRELOAD", &plan.library).env(names::IS_RELAY, "1");
        let mut relay = Self(Aside::start(|| command.exec().to_string().into()).ok()?);
        (relay.0.first_byte(STARTING) == Some(b'\n')).then_some(relay)
    }
}

impl Drop for Relay {
    /// One that is left behind ends when the file system lets it.
    fn drop(&mut self) {
        self.0.hang_up();
        self.0.wait(FINISHING);
    }
}
