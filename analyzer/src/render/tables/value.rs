//! A table of typed values, which the terminal and the HTML page each lay out in their own way.

use serde::Serialize;

use crate::text;

/// How a column's values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    /// Text whose indent makes its row a child of the row above.
    Tree,
    /// Text whose end matters most.
    Path,
    /// A number that names something, such as a rank.
    Id,
    Count,
    Bytes,
    Seconds,
    Share,
    /// A number whose unit is in the heading.
    Amount,
    /// A difference in seconds, with its sign.
    Change,
}

impl Format {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Tree | Self::Path)
    }

    pub fn show(self, value: &Value) -> String {
        match (value, self) {
            (Value::Empty, _) => String::new(),
            (Value::Unknown, _) => UNKNOWN.into(),
            (&Value::Pair(before, after), _) => {
                format!("{} -> {}", self.show(&before.into()), self.show(&after.into()))
            }
            (Value::Text(text), _) => text::printable(text).into_owned(),
            (&Value::Whole(whole), Self::Bytes) => text::bytes(whole),
            (&Value::Whole(whole), Self::Count) => text::count(whole),
            (Value::Whole(whole), _) => whole.to_string(),
            (&Value::Real(real), Self::Amount) => text::amount(real.into()),
            (&Value::Real(real), Self::Share) => text::percent(real.into()),
            (&Value::Real(real), Self::Change) if real > 0.0 => {
                format!("+{}", text::seconds(real.into()))
            }
            (&Value::Real(real), _) => text::seconds(real.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, derive_more::From)]
#[serde(untagged)]
pub enum Value {
    Empty,
    #[serde(serialize_with = "unknown")]
    Unknown,
    Text(String),
    #[from(u64, u32)]
    Whole(u64),
    /// Before and after.
    Pair(u64, u64),
    /// Three digits are shown, so more would only make the page larger.
    Real(f32),
}

const UNKNOWN: &str = "unknown";

fn unknown<S: serde::Serializer>(out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(UNKNOWN)
}

impl Value {
    /// For a figure that is `None` where the input does not tell it.
    pub fn known(value: Option<impl Into<Self>>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text::printable(&text).into_owned()) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Self::Real(real as f32)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

/// A row of anything that converts to a [`Value`].
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::render::tables::Value::from($value)),*] };
}
pub(crate) use row;

/// A row for [`Table::of`], with each value beside its heading and its [`Format`].
macro_rules! cells {
    ($($title:expr, $format:ident: $value:expr;)*) => {
        vec![$((($title, $crate::render::tables::Format::$format), $value.into())),*]
    };
}
pub(crate) use cells;

type Column = (&'static str, Format);

/// Columns stand in order of importance: a narrow terminal drops them from the right.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Table {
    pub title: &'static str,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
    /// Rows beyond the limit.
    pub omitted: usize,
    /// Says which figures are unknown, and why; empty if none is.
    pub remark: String,
    /// The title of a table with the rows that this one sums, which a search looks through too.
    pub finer: Option<&'static str>,
}

impl Table {
    /// The first `limit` rows, without the columns in which they say nothing.
    pub fn new(
        title: &'static str,
        columns: &[Column],
        rows: impl IntoIterator<Item = Vec<Value>>,
        limit: usize,
    ) -> Self {
        let mut rest = rows.into_iter();
        let mut rows: Vec<_> = rest.by_ref().take(limit).collect();
        let omitted = match rest.size_hint() {
            (least, Some(most)) if least == most => least,
            _ => rest.count(),
        };
        let mut columns = columns.to_vec();
        let mut unknown = Vec::new();
        for index in (1..columns.len()).rev() {
            let unknowns = rows.iter().filter(|row| row[index] == Value::Unknown).count();
            if unknowns > 0 {
                unknown.insert(0, columns[index].0);
            }
            let silent = |row: &Vec<Value>| match row[index] {
                Value::Whole(0) => columns[index].1 != Format::Id && unknowns == 0,
                ref value => matches!(value, Value::Empty | Value::Unknown),
            };
            if rows.iter().all(silent) {
                columns.remove(index);
                rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        let remark = format!("Unknown in part or whole: {}.", unknown.join(", "));
        let remark = if unknown.is_empty() { String::new() } else { remark };
        Self { title, columns, rows, omitted, remark, finer: None }
    }

    /// The same for rows that name their columns.
    pub fn of(
        title: &'static str,
        rows: impl Iterator<Item = Vec<(Column, Value)>>,
        limit: usize,
    ) -> Self {
        let mut rows = rows.peekable();
        let columns = Vec::from_iter(rows.peek().into_iter().flatten().map(|cell| cell.0));
        Self::new(title, &columns, rows.map(|row| row.into_iter().map(|it| it.1).collect()), limit)
    }

    /// Gives the reason, as a clause, for any figures that are unknown.
    pub fn because(mut self, why: &str) -> Self {
        if self.remark.pop().is_some() {
            self.remark += &format!(", since {why}.");
        }
        self
    }

    /// The first `limit` rows of this one.
    pub fn first(&self, limit: usize) -> Self {
        let table = Self::new(self.title, &self.columns, self.rows.iter().cloned(), limit);
        let remark = if table.remark.is_empty() { String::new() } else { self.remark.clone() };
        Self { omitted: table.omitted + self.omitted, remark, ..table }
    }
}
