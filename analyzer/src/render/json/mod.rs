//! The report as JSON. It is the stable interface that `docs/json.md` describes.

mod details;
mod diff;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::report::{FileSummary, Report};
use crate::verdict::{self, Verdict};
use details::finding;

pub use diff::write_diff;

/// Raised only when a name is removed or changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct File<'a> {
    #[serde(flatten)]
    own: &'a FileSummary,
    #[serde(flatten)]
    layers: BTreeMap<&'static str, Value>,
    #[serde(flatten)]
    detail: Option<Value>,
}

pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let layers = report.layers.iter().map(|it| (it.layer.key(), details::layer(report, it)));
    let mut serializer = serde_json::Serializer::pretty(&mut out);
    let mut json = serializer.serialize_map(None)?;
    json.serialize_entry("schema", &SCHEMA)?;
    json.serialize_entry("verdict", &verdict(report))?;
    json.serialize_entry("account", &report.account)?;
    json.serialize_entry("operations", &report.operations)?;
    json.serialize_entry("steps", &report.steps)?;
    json.serialize_entry("job", &details::job(&report.job))?;
    json.serialize_entry("findings", &Value::from_iter(report.findings.iter().map(finding)))?;
    json.serialize_entry("warnings", &verdict::warnings(report))?;
    json.serialize_entry("notes", &verdict::notes(report))?;
    json.serialize_entry("collectives", &report.collectives)?;
    json.serialize_entry("layers", &Value::from_iter(layers))?;
    json.serialize_entry("nestings", &report.nestings)?;
    json.serialize_entry("calls", &List(report, &report.calls, details::call))?;
    json.serialize_entry("sizes", &report.sizes)?;
    json.serialize_entry("files", &List(report, &report.files, file))?;
    json.serialize_entry("ranks", &List(report, &report.ranks, details::rank))?;
    json.serialize_entry("hosts", &List(report, &report.hosts, details::host))?;
    json.serialize_entry("helpers", &report.helpers)?;
    json.serialize_entry("threads", &report.threads)?;
    json.serialize_entry("datasets", &List(report, &report.datasets, details::dataset))?;
    json.serialize_entry("regions", &report.regions)?;
    json.serialize_entry("page_faults", &report.page_faults)?;
    json.serialize_entry("functions", &report.functions)?;
    json.serialize_entry("critical_path", &report.account.path)?;
    json.end()?;
    writeln!(out)
}

/// Rows with what makes the JSON of one. They are written one at a time, as some lists grow with
/// the job.
struct List<'a, T, J>(&'a Report, &'a [T], fn(&'a Report, &'a T) -> J);

impl<T, J: Serialize> Serialize for List<'_, T, J> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Self(report, rows, json) = self;
        out.collect_seq(rows.iter().map(|row| json(report, row)))
    }
}

fn verdict(report: &Report) -> Value {
    let Verdict { tone, headline, detail } = Verdict::of(report);
    json!({ "tone": tone.name(), "headline": headline, "detail": detail })
}

fn file<'a>(report: &Report, file: &'a FileSummary) -> File<'a> {
    let layers = file.layers.iter().map(|(layer, it)| (layer.key(), details::counts(report, it)));
    File { own: file, layers: layers.collect(), detail: file.detail.as_deref().map(details::file) }
}
