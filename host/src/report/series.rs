//! A table of numbers: a curve, a histogram, a trace.

use serde::{Deserialize, Serialize};

use super::{Number, Unit};

/// Columns of equal length. The first is what was varied, and the second is the main result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// What it holds.
    pub name: String,
    /// The unit of its numbers.
    pub unit: Unit,
    /// A value for each row.
    pub values: Values,
}

/// The values of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Values {
    /// Numbers.
    Numbers(Vec<Number>),
    /// Names.
    Text(Vec<String>),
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
    pub fn in_background(self) -> Self {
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
        let len = |column: &Column| match &column.values {
            Values::Numbers(values) => values.len(),
            Values::Text(values) => values.len(),
        };
        self.columns.iter().map(len).min().unwrap_or(0)
    }

    /// The numbers of the column with this name.
    pub fn numbers(&self, name: &str) -> Option<Vec<f64>> {
        match &self.columns.iter().find(|column| column.name == name)?.values {
            Values::Numbers(values) => Some(values.iter().map(|number| number.0).collect()),
            Values::Text(_) => None,
        }
    }
}
