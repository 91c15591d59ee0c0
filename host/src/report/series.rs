//! A table of numbers: a curve, a histogram, a trace.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Number, Unit};

/// Columns of equal length. The first is what was varied, and the second is the main result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    /// What it shows.
    pub title: String,
    /// Whether it is evidence or raw data, which the terminal leaves to the other formats.
    #[serde(default)]
    pub background: bool,
    /// The columns.
    pub columns: Vec<Column>,
}

/// One column of a series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    /// What it holds.
    pub name: String,
    /// The unit of its numbers.
    pub unit: Unit,
    /// A value for each row.
    pub values: Values,
}

/// The values of a column.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Values {
    /// Numbers.
    Numbers(Vec<Number>),
    /// Names.
    Text(Vec<String>),
}

impl Column {
    /// Its values, if they are numbers.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        match &self.values {
            Values::Numbers(values) => Some(values.iter().map(|number| number.0).collect()),
            Values::Text(_) => None,
        }
    }

    /// Its name and its unit, such as `latency (cycles)`.
    pub(super) fn heading(&self) -> String {
        match self.unit {
            Unit::None => self.name.clone(),
            unit => format!("{} ({unit})", self.name),
        }
    }
}

impl Values {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }
}

/// Lets the first value decide the kind. The derived code would copy each column before reading it,
/// and could not say which value is wrong.
impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ValuesVisitor)
    }
}

struct ValuesVisitor;

impl<'de> Visitor<'de> for ValuesVisitor {
    type Value = Values;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of numbers or of names")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rest: A) -> Result<Values, A::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a number or a name")]
        enum First {
            Number(Number),
            Text(String),
        }
        fn all<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(
            first: T,
            mut rest: A,
        ) -> Result<Vec<T>, A::Error> {
            [Ok(first)].into_iter().chain(std::iter::from_fn(|| rest.next_element().transpose())).collect()
        }
        match rest.next_element()? {
            None => Ok(Values::Numbers(Vec::new())),
            Some(First::Number(first)) => all(first, rest).map(Values::Numbers),
            Some(First::Text(first)) => all(first, rest).map(Values::Text),
        }
    }
}

impl Series {
    /// A series of numbers, from each column's name and unit, and the rows.
    pub fn new<const N: usize>(
        title: impl Into<String>,
        columns: [(&str, Unit); N],
        rows: impl IntoIterator<Item = [f64; N]>,
    ) -> Self {
        let mut numbers = [const { Vec::new() }; N];
        for row in rows {
            numbers.iter_mut().zip(row).for_each(|(column, value)| column.push(Number(value)));
        }
        let column = |((name, unit), values): ((&str, _), _)| Column {
            name: name.into(),
            unit,
            values: Values::Numbers(values),
        };
        Self {
            title: title.into(),
            background: false,
            columns: columns.into_iter().zip(numbers).map(column).collect(),
        }
    }

    /// Makes it [`background`](Self::background).
    pub(crate) fn in_background(self) -> Self {
        Self { background: true, ..self }
    }

    /// Puts a column of names first.
    pub fn labelled(mut self, name: &str, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = Values::Text(labels.into_iter().map(Into::into).collect());
        self.columns.insert(0, Column { name: name.into(), unit: Unit::None, values });
        self
    }

    /// Adds a column of numbers at the end.
    pub fn with_column(mut self, name: &str, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let values = Values::Numbers(values.into_iter().map(Number).collect());
        self.columns.push(Column { name: name.into(), unit, values });
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.iter().map(|column| column.values.len()).min().unwrap_or(0)
    }

    /// The numbers of the column with this name.
    pub fn numbers(&self, name: &str) -> Option<Vec<f64>> {
        self.columns.iter().find(|column| column.name == name)?.numbers()
    }
}
