//! Writes any flat table as a Parquet file, one row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Integer,
    Real,
    Flag,
    Text,
}

/// The values of one column in the current row group. Only the vector of its type is used.
#[derive(Clone, Default)]
pub struct Column {
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl Column {
    pub fn unknown(&mut self) {
        self.present.push(0);
    }

    pub fn integer(&mut self, value: i64) {
        self.present.push(1);
        self.integers.push(value);
    }

    pub fn real(&mut self, value: f64) {
        self.present.push(1);
        self.reals.push(value);
    }

    pub fn flag(&mut self, value: bool) {
        self.present.push(1);
        self.flags.push(value);
    }

    pub fn text(&mut self, value: ByteArray) {
        self.present.push(1);
        self.texts.push(value);
    }
}

pub struct Table<W: Write + Send> {
    /// Give each one value, and then end the row.
    pub columns: Vec<Column>,
    types: Vec<Type>,
    group_rows: usize,
    file: SerializedFileWriter<W>,
}

impl<W: Write + Send> Table<W> {
    pub fn new(
        out: W,
        name: &str,
        columns: &[(impl std::fmt::Display, Type)],
        properties: WriterPropertiesBuilder,
        group_rows: usize,
    ) -> io::Result<Self> {
        let fields = String::from_iter(columns.iter().map(|(name, kind)| match kind {
            Type::Integer => format!("OPTIONAL INT64 {name};"),
            Type::Real => format!("OPTIONAL DOUBLE {name};"),
            Type::Flag => format!("OPTIONAL BOOLEAN {name};"),
            Type::Text => format!("OPTIONAL BYTE_ARRAY {name} (STRING);"),
        }));
        let schema = parse_message_type(&format!("message {name} {{ {fields} }}"));
        let properties = Arc::new(properties.set_compression(Compression::SNAPPY).build());
        let file = schema.and_then(|it| SerializedFileWriter::new(out, Arc::new(it), properties));
        Ok(Self {
            columns: vec![Column::default(); columns.len()],
            types: columns.iter().map(|&(_, kind)| kind).collect(),
            group_rows,
            file: file.map_err(into_io)?,
        })
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        if self.columns[0].present.len() == self.group_rows {
            self.write_group().map_err(into_io)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].present.is_empty() {
            self.write_group().map_err(into_io)?;
        }
        self.file.close().map(drop).map_err(into_io)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (column, kind) in self.columns.iter_mut().zip(&self.types) {
            let mut writer = group.next_column()?.expect("the schema has every column");
            let Column { present, integers, reals, flags, texts } = std::mem::take(column);
            let present = Some(&present[..]);
            match kind {
                Type::Integer => writer.typed::<Int64Type>().write_batch(&integers, present, None),
                Type::Real => writer.typed::<DoubleType>().write_batch(&reals, present, None),
                Type::Flag => writer.typed::<BoolType>().write_batch(&flags, present, None),
                Type::Text => writer.typed::<ByteArrayType>().write_batch(&texts, present, None),
            }?;
            writer.close()?;
        }
        group.close().map(drop)
    }
}

/// Gives back the writer's own error, so that a full disk or a closed pipe is known for what it is.
fn into_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |own| *own),
        other => io::Error::other(other),
    }
}
