//! A comparison of two runs as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{SCHEMA, details, finding, verdict};
use crate::render::diff::{Change, Diff};
use crate::report::Report;

pub fn write_diff(diff: &Diff, mut out: impl Write) -> io::Result<()> {
    let side = |report: &Report| json!({ "job": details::job(&report.job), "verdict": verdict(report), "account": report.account });
    let changes = |changes: &[Change]| changes.iter().map(change).collect::<Value>();
    let findings = diff.findings.iter().map(|change| {
        json!({
            "rule": change.finding.rule,
            "state": change.state(),
            "change": change.seconds(),
            "beyond_noise": diff.is_beyond_noise(change),
            "before": change.before.map(finding),
            "after": change.after.map(finding),
        })
    });
    let document = json!({
        "schema": SCHEMA,
        "headline": diff.headline(),
        "detail": diff.detail(),
        "largest": diff.largest().map(change),
        "noise": diff.noise(),
        "speedup": diff.speedup(),
        "unlike": diff.unlike(),
        "account": changes(&diff.account),
        "account_parts": changes(&diff.account_parts),
        "findings": Value::from_iter(findings),
        "differences": diff.differences,
        "layers": changes(&diff.layers),
        "calls": changes(&diff.calls),
        "collectives": changes(&diff.parts),
        "files": changes(&diff.files),
        "regions": changes(&diff.regions),
        "before": side(diff.before),
        "after": side(diff.after),
        "warnings": diff.warnings(),
    });
    writeln!(out, "{document:#}")
}

fn change(it: &Change) -> Value {
    json!({ "name": it.name, "change": it.seconds(), "before": it.before, "after": it.after })
}
