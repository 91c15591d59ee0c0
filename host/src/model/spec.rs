//! The model file: a hierarchy, in the ids of the facts that mapping it should give back.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Deserializer, de};

use crate::units::{Bytes, MIB};
use crate::{Error, Result};

const MAX_FILE: u64 = MIB;

/// A simulated GPU. docs/model.md describes each key.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are the file's keys")]
pub struct Spec {
    pub name: String,
    pub published: Option<String>,
    pub assumed: Option<String>,
    pub sms: u32,
    pub sms_per_tpc: Option<u32>,
    #[serde(default)]
    pub gpcs: Vec<u32>,
    #[serde(default)]
    pub missing_ids: Vec<u32>,
    pub largest_cluster: Option<u32>,
    #[serde(default)]
    pub card_limits: bool,
    #[serde(default, deserialize_with = "some_size")]
    pub memory: Option<u64>,
    pub virtual_memory: Option<bool>,
    #[serde(default, deserialize_with = "sizes")]
    pub carve_outs: Vec<u64>,
    #[serde(default)]
    pub seed: u64,
    #[serde(default)]
    pub jitter: f64,
    #[serde(default)]
    pub outliers: f64,
    pub l1: CacheSpec,
    pub l2: CacheSpec,
    pub dram: Dram,
    #[serde(rename = "const")]
    pub constant: Option<Constant>,
    pub shared: Option<Shared>,
    pub icache: Option<Icache>,
    #[serde(default)]
    pub tlb: Tlbs,
    pub clock: Option<Clock>,
    pub host: Option<Host>,
    pub neighbour: Option<Neighbour>,
}

/// One cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are the file's keys")]
pub struct CacheSpec {
    #[serde(deserialize_with = "size")]
    pub size: u64,
    #[serde(deserialize_with = "size")]
    pub line: u64,
    #[serde(deserialize_with = "size")]
    pub fetch: u64,
    pub ways: u64,
    pub latency: f64,
    #[serde(default)]
    pub hashed: bool,
    pub hash: Option<Hash>,
    #[serde(default)]
    pub random_replacement: bool,
    pub replacement: Option<Replacement>,
    pub shared_by: Option<u32>,
    #[serde(default)]
    pub per_gpc: bool,
    pub partitions: Option<u64>,
    pub far_latency: Option<f64>,
    pub side_mask: Option<u64>,
    #[serde(default)]
    pub sm_spread: f64,
    #[serde(default)]
    pub address_spread: f64,
}

/// How an address picks its set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    /// Its high bits are folded into its low ones.
    Xor,
    /// Each line goes to a random set, so some sets overflow before others are full.
    Uneven,
}

/// Which line leaves a full set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replacement {
    /// The least recently used.
    Lru,
    /// The one that a tree of bits points to, each bit pointing away from the last use.
    PseudoLru,
    /// The least recently used, but up to half of the ways protect lines that were read again.
    SegmentedLru,
    /// Any.
    Random,
}

/// Declares tables of the file that are plain lists of keys.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident { $($(#[$key:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[allow(missing_docs, reason = "the fields are the file's keys")]
        pub struct $name { $($(#[$key])* pub $field: $type,)* }
    )*};
}

tables! {
    /// Memory.
    Dram { latency: f64, near_latency: Option<f64>, }
    /// The constant caches.
    Constant { l1: CacheSpec, l15: CacheSpec, }
    /// Shared memory.
    Shared { latency: f64, banks: u64, #[serde(deserialize_with = "size")] bank_width: u64, }
    /// The instruction caches. The second is `const.l15`, which then holds code too.
    Icache { l1: CodeCache, l15: CodeCache, issue_floor: Option<f64>, }
    /// One instruction cache.
    CodeCache { #[serde(deserialize_with = "size")] size: u64, miss_cost: f64, }
    /// One TLB, which is LRU. It is fully associative unless it has `ways`.
    Tlb { #[serde(deserialize_with = "size")] page: u64, #[serde(deserialize_with = "size")] reach: u64, ways: Option<u64>, miss_cost: f64, far_miss_cost: Option<f64>, }
    /// The TLBs.
    #[derive(Default)]
    Tlbs { l1: Option<Tlb>, l2: Option<Tlb>, }
    /// The SMs' clock, and the nanoseconds between two ticks of the wall clock.
    Clock { mhz: f64, tick: u64, }
    /// The host's pinned memory.
    Host { latency: f64, }
    /// Another program, which copies to the GPU and runs no kernel.
    Neighbour { traffic: f64, }
}

/// A number of bytes, or a text such as `"3 MiB"`.
fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map(|Bytes(bytes)| bytes).map_err(de::Error::custom)
}

fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    size(deserializer).map(Some)
}

fn sizes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
    let values = Vec::<toml::Value>::deserialize(deserializer)?;
    values.into_iter().map(|value| size(value).map_err(de::Error::custom)).collect()
}

impl Spec {
    /// Reads and checks a model file.
    pub fn load(path: &Path) -> Result<Self> {
        let named = |cause: String| Error::Input(format!("{}: {}", path.display(), cause.trim_end()));
        let mut bytes = Vec::new();
        let size = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
        if size.map_err(|error| named(error.to_string()))? as u64 > MAX_FILE {
            return Err(named(format!("a model file is at most {}", Bytes(MAX_FILE))));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::parse(&text).map_err(|error| named(error.to_string()))
    }

    /// Reads and checks the text of a model file.
    pub fn parse(text: &str) -> Result<Self> {
        let spec: Self = toml::from_str(text).map_err(|error| Error::Input(error.to_string()))?;
        spec.validate().map(|()| spec)
    }

    /// What is left of L1 by the smallest carve-out that holds so much shared memory.
    pub(super) fn l1_size(&self, shared: u64) -> u64 {
        let carve_out = self.carve_outs.iter().find(|&&carve_out| carve_out >= shared);
        self.l1.size - carve_out.map_or(0, |carve_out| carve_out - self.carve_outs[0])
    }
}

impl CacheSpec {
    /// One of its partitions.
    pub(super) fn partition(&self) -> Self {
        Self { size: self.size / self.partitions.unwrap_or(1), ..*self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str = include_str!("built_in.toml");

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let saved = format!(
            "\u{feff}{}",
            TEXT.replace('\n', "\r\n").replace("\"3MiB\"", "\"3072 kib\"").replace(" = ", "=")
        );
        assert_eq!(Spec::parse(&saved).unwrap(), Spec::built_in());
    }

    proptest! {
        #[test]
        fn the_order_of_the_keys_does_not_matter(lines in Just(TEXT.lines().collect::<Vec<_>>()).prop_shuffle()) {
            prop_assert_eq!(Spec::parse(&lines.join("\n")).unwrap(), Spec::built_in());
        }

        #[test]
        fn any_value_for_any_key_is_refused_or_gives_a_model(
            key in 0..TEXT.matches(" = ").count(),
            value in prop_oneof!["-?[0-9]{1,19}", "[0-9]{1,3}", "(nan|inf|1e300|true|\\[\\])", "\"[0-9]{1,4} ?[kMGE]iB\""],
        ) {
            let (before, after) = TEXT.split_at(TEXT.match_indices(" = ").nth(key).unwrap().0 + 3);
            let rest = &after[after.find([',', '}', '\n']).unwrap()..];
            match Spec::parse(&format!("{before}{value}{rest}")) {
                Ok(spec) => prop_assert!(super::super::Model::new(spec).is_ok()),
                Err(error) => prop_assert!(matches!(error, Error::Input(_))),
            }
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (right, wrong, named) in [
            ("jitter", "jiter", "jiter"),
            ("sms = 24", "sms = 0", "sms"),
            ("\"3MiB\"", "\"3 cubits\"", "3 cubits"),
            ("\"3MiB\"", "-1", "-1"),
            ("\"3MiB\"", "3000001", "l2.size"),
            ("\"3MiB\"", "\"3TiB\"", "at most"),
            ("latency = 520", "latency = nan", "l2.latency"),
            ("seed = 1", "gpcs = [12, 11]", "add up"),
            ("seed = 1", "sms_per_tpc = 5", "sms_per_tpc"),
            ("seed = 1", "largest_cluster = 8", "gpcs"),
            ("seed = 1", "carve_outs = [0, \"96KiB\"]", "carve_outs"),
            ("seed = 1", "neighbour.traffic = 0.2", "host"),
            ("shared_by = 8", "per_gpc = true", "gpcs"),
            ("ways = 16", "ways = 16, replacement = \"fifo\"", "pseudo_lru"),
            ("latency = 520", "latency = 520, near_latency = 100", "near_latency"),
            ("ways = 16", "ways = 0", "l2.ways"),
            ("ways = 16", "ways = 16, side_mask = 0x3040", "side_mask"),
            ("ways = 16", "ways = 16, side_mask = 0x201000", "side_mask"),
        ] {
            let error = Spec::parse(&TEXT.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.contains(named), "{wrong}: {error}");
        }
    }
}
