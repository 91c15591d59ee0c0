//! The report's facts as gauges, for node-exporter's textfile collector.

use std::io::{self, Write};

use indexmap::IndexMap;
use indexmap::map::Entry;
use prometheus::{Encoder, GaugeVec, Opts, Registry, TextEncoder};

use super::text::{printable, unit};
use super::{Report, Unit};

/// A metric's name after `warpscope_`, and its help.
type Metric = (&'static str, &'static str);

const PARTIAL: Metric = ("run_partial", "1 if the run was interrupted.");
const FAILURES: Metric = ("run_failures", "How many of the run's facts failed.");
const WARNINGS: Metric = ("run_warnings", "How many warnings the run has.");
const THROTTLED: Metric = ("run_throttled", "1 if anything held the clock down during the run.");
const THROTTLE_REASON: Metric = ("throttle_reason", "1, with NVML's name for what held the clock down.");
const TIME: Metric = ("run_timestamp_seconds", "When the run ended.");
const INFO: Metric = ("device_info", "1, with the GPU's PCI address, driver and VBIOS.");
const PASSED: Metric =
    ("verdict_passed", "1 if the run passed its checks, and 0 if not. Absent if it had none.");
const FINDING: Metric =
    ("verdict_finding", "1, with the check, the kind of finding, and any fact that it is about.");
const STATUS: Metric = ("fact_status", "1, with where a fact comes from or why it has no value.");

/// The metric of a unit's facts, and the factor to its base unit. Neither is known for a later version's unit.
fn metric(unit: Unit) -> Option<(Metric, f64)> {
    const SECONDS: Metric = ("time_seconds", "A time.");
    const OPERATIONS: Metric = ("operations_per_second", "A rate of operations.");
    Some(match unit {
        Unit::None | Unit::Mask => (("value", "A count, an index or a flag."), 1.0),
        Unit::Bytes => (("size_bytes", "A size."), 1.0),
        Unit::Cycles => (("time_cycles", "A time in cycles of an SM's clock."), 1.0),
        Unit::Nanoseconds => (SECONDS, 1e-9),
        Unit::Microseconds => (SECONDS, 1e-6),
        Unit::GigabytesPerSecond => (("bandwidth_bytes_per_second", "Reads plus writes."), 1e9),
        Unit::Gigaops | Unit::Gigaflops => (OPERATIONS, 1e9),
        Unit::BytesPerCycle => (("bandwidth_bytes_per_cycle", "Bytes for each cycle of an SM's clock."), 1.0),
        Unit::Megahertz => (("clock_hertz", "A clock rate."), 1e6),
        Unit::Watts => (("power_watts", "A power."), 1.0),
        Unit::Celsius => (("temperature_celsius", "A temperature."), 1.0),
        Unit::Percent => (("ratio", "A share, where 1 is the whole."), 0.01),
        Unit::Other(_) => return None,
    })
}

/// Writes the metrics. They carry no timestamps, because the collector refuses a file that has any.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let mut text = Vec::new();
    let encoded = gauges(report).and_then(|registry| TextEncoder.encode(&registry.gather(), &mut text));
    encoded.map_err(io::Error::other)?;
    out.write_all(&text)
}

fn gauges(report: &Report) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let mut families: IndexMap<&str, GaugeVec> = IndexMap::new();
    for (position, run) in (0..).zip(&report.runs) {
        let device = &run.device;
        let (gpu, simulated) = (device.index.unwrap_or(position).to_string(), device.simulated.to_string());
        let common = [
            ("host", report.host.as_str()),
            ("device", &device.name),
            ("gpu", &gpu),
            ("uuid", device.uuid.as_deref().unwrap_or_default()),
            ("simulated", &simulated),
        ];
        let mut set = |(name, help): Metric, own: &[(&str, &str)], value: f64| {
            let (labels, values): (Vec<&str>, Vec<String>) =
                common.iter().chain(own).map(|&(label, value)| (label, printable(value))).unzip();
            let family = match families.entry(name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let family = GaugeVec::new(Opts::new(name, help).namespace("warpscope"), &labels)?;
                    registry.register(Box::new(family.clone()))?;
                    new.insert(family)
                }
            };
            family.get_metric_with_label_values(&values).map(|gauge| gauge.set(value))
        };
        set(PARTIAL, &[], u8::from(run.partial).into())?;
        set(FAILURES, &[], run.failures().count() as f64)?;
        set(WARNINGS, &[], run.warnings.len() as f64)?;
        set(THROTTLED, &[], u8::from(run.throttled_by().next().is_some()).into())?;
        for reason in run.throttled_by() {
            set(THROTTLE_REASON, &[("reason", reason)], 1.0)?;
        }
        if let Some(time) = report.time {
            set(TIME, &[], time.as_second() as f64)?;
        }
        let details = [
            ("pci_address", &device.pci_address),
            ("driver", &device.driver_version),
            ("vbios", &device.vbios),
        ];
        set(INFO, &details.map(|(label, value)| (label, value.as_deref().unwrap_or_default())), 1.0)?;
        if let Some(verdict) = &run.verdict {
            set(PASSED, &[], u8::from(verdict.passed).into())?;
            for (check, finding) in verdict.findings() {
                let fact = finding.fact.as_deref().unwrap_or_default();
                set(FINDING, &[("check", check), ("kind", &finding.kind), ("fact", fact)], 1.0)?;
            }
        }
        for (id, fact) in &run.facts {
            set(STATUS, &[("fact", id), ("status", &fact.status.to_string())], 1.0)?;
            if let Some((value, (metric, factor))) = fact.value.zip(metric(unit(fact))) {
                set(metric, &[("fact", id)], value.0 * factor)?;
            }
        }
    }
    Ok(registry)
}

#[cfg(test)]
mod tests {
    use crate::report::{Fact, Unit};

    #[test]
    fn values_are_in_base_units_and_names_stay_inside_their_quotes() {
        let mut report = crate::report::tests::example();
        report.runs[0].device.name = "a\"} 1\n\\".into();
        report.runs[0].add_fact("dram.read_bandwidth", Fact::measured(2.5, Unit::GigabytesPerSecond));
        let mut out = Vec::new();
        super::write(&report, &mut out).unwrap();
        let out = String::from_utf8(out).unwrap().replace("device=\"a\\\"} 1\u{fffd}\\\\\",", "");
        let out = out.replace(r#",gpu="0",host="node7",simulated="false""#, "").replace(r#",uuid="""#, "");
        let about = |id: &str| out.lines().filter(|line| line.contains(id)).collect::<Vec<_>>();
        assert_eq!(
            about("dram.read")[0],
            r#"warpscope_bandwidth_bytes_per_second{fact="dram.read_bandwidth"} 2500000000"#
        );
        assert_eq!(about("l1.ways"), [r#"warpscope_fact_status{fact="l1.ways",status="unknown"} 1"#]);
    }
}
