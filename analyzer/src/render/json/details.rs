//! The JSON form of the parts of the report that do not stand in it as they are.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::render::known::{self, KnownWork};
use crate::report::{
    CallSummary, Dataset, FileDetail, Finding, HostSummary, Job, LayerSummary, LibraryWork, Pairs,
    RankSummary, Report, Split, Totals, Transfer,
};
use crate::verdict::cost::bandwidth;

pub fn job(job: &Job) -> Value {
    let applied = Value::from_iter(job.applied.iter().map(applied));
    merged(json!(job), json!({ "applied": applied, "filters": job.filters }))
}

fn applied(hint: &crate::report::Applied) -> Value {
    json!({
        "key": hint.key,
        "value": hint.value,
        "pattern": hint.pattern,
        "files": hint.files,
        "took_effect": hint.no_effect.is_none(),
        "reason": hint.no_effect,
        "risk": hint.risk,
        "withheld": hint.withheld,
    })
}

pub fn layer(report: &Report, layer: &LayerSummary) -> Value {
    let unknown = || json!({ "min": null, "mean": null, "max": null, "max_rank": null });
    let time = if known::is_measured(report, layer) { json!(layer.seconds) } else { unknown() };
    let own = json!({ "seconds": time, "idle_because": layer.idle_because });
    merged(counts(report, &layer.totals), own)
}

pub fn counts(report: &Report, totals: &Totals) -> Value {
    let mut counts = json!(totals);
    counts["failed"] = known::failed(report, totals.failed).into();
    counts
}

pub fn call(report: &Report, call: &CallSummary) -> Value {
    json!({
        "call": call.name,
        "layer": call.layer,
        "count": known::count(call),
        "failed": known::failed(report, call.failed),
        "bytes": call.bytes,
        "seconds": known::seconds(report, call),
    })
}

pub fn file(detail: &FileDetail) -> Value {
    let stripes = detail.stripes.iter().map(|it| {
        let count = (it.count != u32::MAX).then_some(it.count);
        json!({ "from": it.from, "count": count, "size": it.size })
    });
    json!({
        "collectives": detail.collectives,
        "hints_requested": pairs(&detail.hints_requested),
        "hints_in_effect": pairs(&detail.hints_in_effect),
        "view": view(detail),
        "memory_type": detail.memory_type,
        "mpi_modes": detail.mpi_modes,
        "block_size": detail.block_size,
        "stripes": Value::from_iter(stripes),
        "targets": detail.targets,
        "sieve_buffer": detail.sieve_buffer,
        "opened_at": detail.opened_at,
    })
}

pub fn rank(report: &Report, rank: &RankSummary) -> Value {
    // A Darshan log has none, and the job may have had some.
    let seen = |seconds: f64| (seconds > 0.0).then_some(seconds);
    let own = json!({
        "rank": rank.rank,
        "host": rank.host.and_then(|host| report.hosts.get(host)).map(|host| &host.name),
        "program": rank.program,
        "ended": rank.ended,
        "communication_seconds": seen(rank.communication_seconds),
        "child_seconds": seen(rank.child_seconds),
        "cpu_seconds": rank.core.running,
        "run_queue_seconds": rank.core.delayed,
        "sampled_seconds": rank.core.sampled,
        "waited_seconds": known::waited(report, rank),
        "all_io_seconds": rank.io,
    });
    merged(own, json!(KnownWork::of(report, rank.work, 1)))
}

pub fn host(report: &Report, host: &HostSummary) -> Value {
    merged(json!(host), json!(KnownWork::of(report, host.work, host.ranks)))
}

pub fn dataset(report: &Report, dataset: &Dataset) -> Value {
    let mut own = json!(dataset);
    own["own_seconds"] = Some(dataset.own_seconds).filter(|&seconds| seconds > 0.0).into();
    merged(own, counts(report, &dataset.totals))
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let parts = self.parts().map(|(part, seconds)| (part.key(), seconds));
        out.collect_map([("seconds", self.seconds())].into_iter().chain(parts))
    }
}

fn pairs(pairs: &Pairs) -> Value {
    pairs.iter().cloned().collect()
}

/// One object with the members of both; where both have one, that of `more`.
fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

impl Serialize for Transfer {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (Self { seconds, bytes }, rate) = (self, bandwidth(*self));
        json!({ "seconds": seconds, "bytes": bytes, "bytes_per_second": rate }).serialize(out)
    }
}

pub fn finding(finding: &Finding) -> Value {
    json!({
        "rule": finding.rule,
        "severity": finding.severity.name(),
        "seconds": finding.seconds,
        "ranks": finding.ranks,
        "file": finding.file,
        "summary": finding.summary,
        "evidence": finding.evidence,
        "advice": finding.advice,
        "start": finding.interval.map(|interval| interval.start),
        "end": finding.interval.map(|interval| interval.end),
        "dataset": finding.dataset,
        "source": finding.source,
        "stack": finding.stack,
        "code": finding.code,
        "settings": pairs(&finding.settings),
    })
}

fn view(detail: &FileDetail) -> Option<Value> {
    let (view, pieces) = (detail.view?, detail.view_pieces);
    Some(json!({
        "piece": view.piece,
        "gap": view.gap,
        "pieces": pieces.map(|it| it.count),
        "smallest": pieces.map(|it| it.smallest),
        "largest": pieces.map(|it| it.largest),
    }))
}

fn library_work(work: &LibraryWork) -> Value {
    let (exchange, hottest) = (work.exchange, work.hottest.as_ref());
    json!({
        "rank": work.rank,
        "seconds": work.seconds,
        "rounds": exchange.and_then(|it| it.rounds).or(work.derived.map(|it| it.0)),
        "bytes_sent": exchange.map(|it| it.bytes_sent).or(work.derived.map(|it| it.1)),
        "derived": work.derived.is_some(),
        "posting": exchange.map(|it| it.posting),
        "waiting": exchange.map(|it| it.waiting),
        "meeting": exchange.map(|it| it.meeting),
        "datatypes": exchange.map(|it| it.datatypes),
        "own_code": exchange.and_then(|it| it.own_code),
        "sample_shares": (!work.shares.is_empty()).then(|| Value::from_iter(work.shares.iter().copied())),
        "function": hottest.map(|it| &it.0),
        "function_share": hottest.map(|it| it.1),
        "sentence": work.sentence,
    })
}

impl Serialize for LibraryWork {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        library_work(self).serialize(out)
    }
}
