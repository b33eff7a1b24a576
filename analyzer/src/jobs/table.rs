//! The jobs as JSON, CSV and Parquet, and back from Parquet.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use itertools::Itertools;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use serde::ser::{Error, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Job, Shard, Skipped, Survey};
use crate::export::columns::{Table, Type};
use crate::export::csv::field;

/// Raised only when a name is removed or changes its meaning.
const SCHEMA: u32 = 1;
const METADATA: &str = "iotrace.jobs";
const GROUP_ROWS: usize = 4096;

/// A column for each field of [`Job`].
fn columns() -> io::Result<Vec<(String, Type)>> {
    // The other fields that may be unknown hold text.
    let fields = cells(Job { uid: Some(0), started: Some(0.0), ..Job::default() })?;
    let column = |(name, value): (String, Value)| match value {
        Value::Number(number) if number.is_f64() => (name, Type::Real),
        Value::Number(_) => (name, Type::Integer),
        Value::Bool(_) => (name, Type::Flag),
        _ => (name, Type::Text),
    };
    Ok(fields.into_iter().map(column).collect())
}

/// A cell holds such a value as JSON.
fn is_list(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// What a Parquet file says besides its jobs.
#[derive(Serialize, Deserialize)]
pub struct About {
    pub shard: Option<Shard>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
}

/// Writes the jobs one by one.
struct Jobs<'a>(&'a Survey);

impl Serialize for Jobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0
            .jobs()
            .process_results(|jobs| serializer.collect_seq(jobs))
            .map_err(S::Error::custom)?
    }
}

pub fn write_json(survey: &Survey, mut out: impl Write) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::pretty(&mut out);
    let mut document = serializer.serialize_map(None)?;
    document.serialize_entry("schema", &SCHEMA)?;
    document.serialize_entry("totals", &survey.totals)?;
    document.serialize_entry("jobs", &Jobs(survey))?;
    document.serialize_entry("files", &survey.totals.files)?;
    document.serialize_entry("repeats", &survey.repeats)?;
    document.serialize_entry("skipped", &survey.skipped)?;
    document.serialize_entry("warnings", &survey.warnings)?;
    document.serialize_entry("cached", &survey.cached)?;
    SerializeMap::end(document)?;
    writeln!(out)
}

fn cells(job: Job) -> io::Result<Map<String, Value>> {
    let Value::Object(mut cells) = serde_json::to_value(job)? else {
        unreachable!("it is a struct")
    };
    cells.values_mut().filter(|it| is_list(it)).for_each(|list| *list = list.to_string().into());
    Ok(cells)
}

pub fn write_csv(survey: &Survey, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{}", columns()?.iter().map(|(name, _)| name).join(","))?;
    for job in survey.jobs() {
        let mut line = cells(job?)?.into_values().map(|cell| match cell {
            Value::Null => String::new(),
            Value::String(text) => field(&text.into()),
            number => number.to_string(),
        });
        writeln!(out, "{}", line.join(","))?;
    }
    Ok(())
}

pub fn write_parquet(survey: &Survey, out: impl Write + Send) -> io::Result<()> {
    let (skipped, warnings) = (survey.skipped.clone(), survey.warnings.clone());
    let about = About { shard: survey.options.shard, skipped, warnings };
    let about = KeyValue::new(METADATA.into(), serde_json::to_string(&about)?);
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![about]));
    let columns = columns()?;
    let mut table = Table::new(out, "jobs", &columns, properties, GROUP_ROWS)?;
    for job in survey.jobs() {
        let cells = cells(job?)?.into_values().zip(&columns);
        for (column, (cell, (_, kind))) in table.columns.iter_mut().zip(cells) {
            match (cell, kind) {
                (Value::String(text), _) => column.text(text.into_bytes().into()),
                (Value::Bool(flag), _) => column.flag(flag),
                (Value::Number(it), Type::Integer) => {
                    column.integer(it.as_i64().unwrap_or(i64::MAX))
                }
                (Value::Number(it), _) => column.real(it.as_f64().unwrap_or_default()),
                _ => column.unknown(),
            }
        }
        table.end_row()?;
    }
    table.finish()
}

/// Visits the jobs of a file that [`write_parquet`] wrote.
pub fn read_parquet(path: &Path, mut visit: impl FnMut(Job)) -> Result<About, String> {
    const DAMAGED: &str = "this Parquet file is damaged or cut short; write it again";
    let file = File::open(path).map_err(|error| error.to_string())?;
    let file = SerializedFileReader::new(file).map_err(|_| DAMAGED)?;
    let mut pairs = file.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let about = pairs.find(|pair| pair.key == METADATA).and_then(|pair| pair.value.as_ref());
    let about = about.ok_or("`iotrace jobs` did not write this Parquet file")?;
    let blank = json!(Job::default());
    for row in file.get_row_iter(None).map_err(|_| DAMAGED)? {
        visit(row.ok().and_then(|row| job(row, &blank)).ok_or(DAMAGED)?);
    }
    Ok(serde_json::from_str(about).map_err(|_| DAMAGED)?)
}

/// `blank` is any job, and tells which fields are lists.
fn job(row: Row, blank: &Value) -> Option<Job> {
    let fields = row.into_columns().into_iter().map(|(name, field)| {
        let value = match field {
            Field::Str(list) if is_list(&blank[&name]) => serde_json::from_str(&list).ok()?,
            Field::Str(text) => text.into(),
            Field::Long(integer) => integer.into(),
            Field::Double(real) => real.into(),
            Field::Bool(flag) => flag.into(),
            _ => Value::Null,
        };
        Some((name, value))
    });
    serde_json::from_value(Value::Object(fields.collect::<Option<_>>()?)).ok()
}
