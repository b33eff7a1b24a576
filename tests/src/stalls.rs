//! Tests of findings on a machine that may stall.
//!
//! Another program can stall a rank for any length of time, and the report is then right to say so.
//! A fault of the rules shows in every attempt.

use crate::{Report, Sandbox};

const ATTEMPTS: usize = 3;

/// Runs a job with the machine to itself until `holds` is true of its report, and gives that.
#[track_caller]
pub fn eventually(run: impl Fn(&Sandbox), holds: impl Fn(&Report) -> bool) -> Report {
    let mut seen = String::new();
    for _ in 0..ATTEMPTS {
        let sandbox = Sandbox::alone();
        run(&sandbox);
        let report = sandbox.report();
        if holds(&report) {
            return report;
        }
        seen += &format!("{:#}\n", report["findings"]);
    }
    panic!("unexpected findings in every attempt:\n{seen}");
}
