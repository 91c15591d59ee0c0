//! Numbers and names as people read them.

use super::{Fact, Run, Status, Unit};
use crate::catalogue::device;
use crate::units::Bytes;

/// What every format says of a simulated run.
pub const SIMULATED: &str = "simulated: these figures describe no hardware";
/// What every format says of an interrupted run.
pub const PARTIAL: &str = "The run was interrupted, so it is partial.";

/// A number and its unit.
pub fn quantity(value: f64, unit: Unit) -> String {
    with_unit(value, unit, number)
}

/// The same, rounded for a summary or an axis.
pub fn brief(value: f64, unit: Unit) -> String {
    with_unit(value, unit, |value, _| rounded(value))
}

fn with_unit(value: f64, unit: Unit, digits: fn(f64, Unit) -> String) -> String {
    match unit {
        Unit::Bytes => Bytes(value as u64).to_string(),
        Unit::Mask => format!("{:#X}", value as u64),
        Unit::None => digits(value, unit),
        Unit::Percent => format!("{}%", digits(value, unit)),
        _ => format!("{} {unit}", digits(value, unit)),
    }
}

/// A number, with as many digits as suit its unit.
pub fn number(value: f64, unit: Unit) -> String {
    match unit {
        Unit::None if value.fract() != 0.0 => (value as f32).to_string(),
        Unit::None | Unit::Megahertz | Unit::Watts | Unit::Celsius => format!("{value:.0}"),
        Unit::Microseconds if value < 100.0 => format!("{value:.2}"),
        _ if value != 0.0 && value.abs() < 1.0 => format!("{value:.3}"),
        _ => format!("{value:.1}"),
    }
}

/// Three significant digits, or all of the whole part.
pub fn rounded(value: f64) -> String {
    let scale = 10f64.powf((2.0 - value.abs().log10().floor()).clamp(0.0, 9.0));
    ((value * scale).round() / scale).to_string()
}

/// A fact's value, or its status if it has none.
pub fn value(fact: &Fact) -> String {
    fact.value.map_or_else(|| fact.status.to_string(), |value| quantity(value.0, unit(fact)))
}

/// A fact's unit.
pub fn unit(fact: &Fact) -> Unit {
    fact.unit.unwrap_or(Unit::None)
}

/// A fact's range, its source, or the reason that it has no value.
pub fn note(fact: &Fact) -> String {
    let end = |end: super::Number| quantity(end.0, unit(fact));
    match (fact.status, fact.low.map(end).zip(fact.high.map(end))) {
        (Status::Queried, _) => "from the driver".into(),
        (Status::Measured, Some((low, high))) if low != high => format!("{low} to {high}"),
        _ => fact.reason.clone().unwrap_or_default(),
    }
}

/// Such as "6 of 16, 2 of 18": how many groups there are of each size.
pub fn group_sizes(groups: &[Vec<u32>]) -> String {
    let mut sizes: Vec<usize> = groups.iter().map(Vec::len).collect();
    sizes.sort_unstable();
    let counts = sizes.chunk_by(|a, b| a == b).map(|same| format!("{} of {}", same.len(), same[0]));
    counts.collect::<Vec<_>>().join(", ")
}

/// Where a run was made: as much as the report says of host, index and UUID.
pub fn place(host: &str, run: &Run) -> Vec<String> {
    let host = (!host.is_empty()).then(|| host.to_owned());
    let index = run.device.index.map(|index| format!("GPU {index}"));
    [host, index, run.device.uuid.clone()].into_iter().flatten().collect()
}

/// The compute capability and the clock, where a run has them.
pub fn conditions(run: &Run) -> Vec<String> {
    let capability = run.device.compute_capability.as_ref().map(|it| format!("compute capability {it}"));
    capability.into_iter().chain(run.value(device::CLOCK).map(|mhz| brief(mhz, Unit::Megahertz))).collect()
}

/// What held a run's clock down, if anything did.
pub fn throttling(run: &Run) -> Option<String> {
    let reasons: Vec<&str> = run.throttled_by().collect();
    (!reasons.is_empty()).then(|| format!("It was throttled by {}.", reasons.join(", ")))
}

/// Keeps a name from sending commands to the terminal, or turning the rest of its line around.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || reorders(c), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounding_keeps_three_digits_and_the_whole_part() {
        let rounded = [0.0, 0.024621, 4.8333, 23.000000000000004, 282.29, 32976.3].map(super::rounded);
        assert_eq!(rounded, ["0", "0.0246", "4.83", "23", "282", "32976"]);
    }
}
