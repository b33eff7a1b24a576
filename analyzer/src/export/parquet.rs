//! The table of calls as a Parquet file.

use std::io::{self, Write};

use parquet::basic::Encoding;
use parquet::data_type::ByteArray;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use rustc_hash::FxHashMap;

use super::columns::Table;
use super::table::{self, COLUMNS, Cell};
use crate::model::{Run, Text, seconds};

const GROUP_ROWS: usize = 1 << 17;

/// Writes a row for each call that passes the run's filter.
pub fn write(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut file = Table::new(out, "calls", &COLUMNS, properties(run), GROUP_ROWS)?;
    let texts = table::texts(run, |text| ByteArray::from(text.to_string().into_bytes()));
    let mut names = FxHashMap::<&str, ByteArray>::default();
    table::for_each(run, |cells| {
        for (column, cell) in file.columns.iter_mut().zip(cells) {
            match *cell {
                Cell::Unknown => column.unknown(),
                Cell::Integer(value) => column.integer(value as i64),
                Cell::Seconds(nanos) => column.real(seconds(nanos)),
                Cell::Name(name) => {
                    column.text(names.entry(name).or_insert_with(|| name.into()).clone())
                }
                Cell::Peers(aux, offset) => {
                    column.text(table::peers(aux, offset).into_bytes().into())
                }
                Cell::Text(list, at) => column.text(texts[list as usize][at].clone()),
            }
        }
        file.end_row()
    })?;
    file.finish()
}

fn properties(run: &Run) -> WriterPropertiesBuilder {
    let facts = [
        ("command", Some(crate::text::command_line(&run.command))),
        ("job_id", run.job_id.as_ref().map(Text::to_string)),
        ("ranks", Some(run.world_size.to_string())),
        ("started_ns", Some(run.started.to_string())),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(key, value)| Some(KeyValue::new(format!("iotrace.{key}"), value?)));
    let mut properties = WriterProperties::builder().set_key_value_metadata(Some(facts.collect()));
    // These seldom repeat, so a dictionary would only cost time.
    for name in ["offset", "start", "end"] {
        properties = properties.set_column_dictionary_enabled(name.into(), false);
    }
    properties.set_column_encoding("offset".into(), Encoding::DELTA_BINARY_PACKED)
}
