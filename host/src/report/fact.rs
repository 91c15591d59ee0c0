//! One answer, with how sure it is.

use std::fmt;

use arrayvec::ArrayString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::text::printable;
use crate::Error;
use crate::analysis::{Center, Stats};

/// A number that is written without a fraction when it has none.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Number(pub f64);

impl Number {
    #[inline]
    fn whole(self) -> Option<i64> {
        Some(self.0 as i64).filter(|&whole| whole as f64 == self.0)
    }
}

impl Serialize for Number {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.whole() {
            Some(whole) => serializer.serialize_i64(whole),
            None => serializer.serialize_f64(self.0),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.whole() {
            Some(whole) => whole.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

/// Gives an enum names that serde and `Display` agree on. A variant after `else` holds any other name.
macro_rules! named_enum {
    (
        $(#[$meta:meta])* $enum:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }
        $(else { $(#[$other_doc:meta])* $other:ident($text:ty) })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum $enum {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
            $($(#[$other_doc])* #[serde(untagged)] $other($text),)?
        }

        impl fmt::Display for $enum {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.pad($name),)*
                    $(Self::$other(name) => name.fmt(f),)?
                }
            }
        }
    };
}

named_enum! {
    /// What a number counts.
    #[non_exhaustive]
    Unit {
        /// A count, an index or a ratio.
        None = "",
        /// Bytes.
        Bytes = "B",
        /// Cycles of an SM's clock.
        Cycles = "cycles",
        /// Nanoseconds.
        Nanoseconds = "ns",
        /// Microseconds.
        Microseconds = "us",
        /// 10^9 bytes a second, reads plus writes.
        GigabytesPerSecond = "GB/s",
        /// 10^9 operations a second.
        Gigaops = "Gop/s",
        /// 10^9 floating-point operations a second.
        Gigaflops = "GFLOP/s",
        /// Bytes for each cycle of an SM's clock.
        BytesPerCycle = "B/cycle",
        /// Megahertz.
        Megahertz = "MHz",
        /// Watts.
        Watts = "W",
        /// Degrees Celsius.
        Celsius = "C",
        /// Hundredths.
        Percent = "%",
        /// A set of bits, which is shown in hexadecimal.
        Mask = "mask",
    } else {
        /// A unit of a later version. It is shown and saved as it was read, and never judged.
        Other(UnitName)
    }
}

/// The name of a unit, of at most 32 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct UnitName(#[schemars(with = "String", length(max = 32))] ArrayString<32>);

impl fmt::Display for UnitName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.0))
    }
}

named_enum! {
    /// Where a fact comes from, or why it has no value.
    Status {
        /// An experiment showed it.
        Measured = "measured",
        /// The driver said so.
        Queried = "queried",
        /// The experiments ran, and left it in doubt.
        Unknown = "unknown",
        /// The device cannot run the experiments.
        Skipped = "skipped",
        /// An experiment went wrong.
        Failed = "failed",
    }
}

/// One answer. It has either a value or a reason for having none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fact {
    /// Where it comes from.
    pub status: Status,
    /// The answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Number>,
    /// The unit of the value and its range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// The low end of the range that the samples allow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<Number>,
    /// The high end of that range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<Number>,
    /// The SM clock that it was measured at, in MHz.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_mhz: Option<f64>,
    /// Why there is no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The id of the series that it was read from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// The summary of its samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

impl Fact {
    fn new(status: Status) -> Self {
        Self {
            status,
            value: None,
            unit: None,
            low: None,
            high: None,
            clock_mhz: None,
            reason: None,
            series: None,
            stats: None,
        }
    }

    /// A value that an experiment showed.
    pub fn measured(value: f64, unit: Unit) -> Self {
        Self { value: Some(Number(value)), unit: Some(unit), ..Self::new(Status::Measured) }
    }

    /// The centre of some samples, with their extremes as its range.
    pub fn sampled(stats: Stats, center: Center, unit: Unit) -> Self {
        Self {
            stats: Some(stats),
            ..Self::measured(stats.center(center), unit).between(stats.min, stats.max)
        }
    }

    /// A value that the driver gave.
    pub fn queried(value: f64, unit: Unit) -> Self {
        Self { status: Status::Queried, ..Self::measured(value, unit) }
    }

    /// A question that the experiments left in doubt.
    pub fn unknown(reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..Self::new(Status::Unknown) }
    }

    /// A question that this device cannot be asked.
    pub fn skipped(reason: impl ToString) -> Self {
        Self { status: Status::Skipped, ..Self::unknown(reason) }
    }

    /// A question whose experiment went wrong.
    pub fn failed(reason: impl ToString) -> Self {
        Self { status: Status::Failed, ..Self::unknown(reason) }
    }

    /// An exact count or size.
    pub fn exact(value: u64, unit: Unit) -> Self {
        Self::measured(value as f64, unit).between(value as f64, value as f64)
    }

    /// Adds a range.
    pub fn between(self, low: f64, high: f64) -> Self {
        Self { low: Some(Number(low)), high: Some(Number(high)), ..self }
    }

    /// Names the series that it was read from.
    pub fn from_series(self, id: impl Into<String>) -> Self {
        Self { series: Some(id.into()), ..self }
    }
}

impl From<Error> for Fact {
    fn from(error: Error) -> Self {
        match error {
            Error::Inconclusive(reason) => Self::unknown(reason),
            Error::Unsupported(reason) => Self::skipped(reason),
            Error::Disturbed => Self::unknown(error),
            Error::Interrupted => Self::skipped(error),
            error => Self::failed(error),
        }
    }
}

impl From<Result<Fact, Error>> for Fact {
    fn from(result: Result<Fact, Error>) -> Self {
        result.unwrap_or_else(Self::from)
    }
}
