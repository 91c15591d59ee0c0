//! Model files drawn from a seed. They are text, so that one that shows a fault can be saved and run.

use std::fmt::Write;
use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use warpscope::units::{KIB, MIB};

/// How awkward a model is.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Kind {
    /// LRU caches whose sizes and ways are seldom powers of two, with levels far apart.
    Plain,
    /// The same, but L1 and L2 have an XOR hash, 3 to 20 ways and any of three policies, a parity picks L2's
    /// side, and there are two TLBs.
    Hashed,
    /// Some caches hash or replace at random, levels may be close, and noise may be as large as a step.
    Harsh,
    /// The same with every hash and policy, latencies that vary by place, and an uneven chip.
    Hostile,
}

struct Writer {
    kind: Kind,
    random: Pcg64Mcg,
    text: String,
}

/// The file of a model.
pub fn file(kind: Kind, seed: u64) -> String {
    let text = format!("name = \"{kind:?} {seed}\"\nseed = {seed}\n");
    let mut writer = Writer { kind, random: Pcg64Mcg::seed_from_u64(seed), text };
    writer.model();
    writer.text
}

impl Writer {
    fn key(&mut self, key: &str, value: impl std::fmt::Debug) {
        writeln!(self.text, "{key} = {value:?}").unwrap();
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    /// A number from the second range in a harsh or hostile model, and from the first in any other.
    fn draw(&mut self, plain: Range<f64>, harsh: Range<f64>) -> f64 {
        self.random.random_range(if self.kind < Kind::Harsh { plain } else { harsh })
    }

    /// Whether a model of at least this kind has something that so large a share of them do.
    fn has(&mut self, kind: Kind, share: f64) -> bool {
        self.kind >= kind && self.random.random_bool(share)
    }

    fn model(&mut self) {
        let (jitter, outliers) = (self.draw(0.0..3.0, 0.0..8.0), self.draw(0.0..1e-3, 0.0..5e-3));
        self.key("jitter", jitter);
        if self.has(Kind::Plain, 0.5) {
            self.key("outliers", outliers);
        }
        let divided = self.has(Kind::Plain, if self.kind == Kind::Plain { 0.25 } else { 0.5 });
        let has_gpcs = self.layout(divided);
        let l2 = self.data_path(divided);
        self.constants(l2, has_gpcs);
        if self.has(Kind::Harsh, 0.5) {
            let (latency, banks, width) =
                (self.draw(15.0..30.0, 15.0..30.0), self.pick(&[16, 32, 64]), self.pick(&[4, 8]));
            writeln!(self.text, "shared = {{ latency = {latency}, banks = {banks}, bank_width = {width} }}")
                .unwrap();
        }
        if self.kind == Kind::Hashed {
            return self.two_tlbs();
        }
        let mut page = 32 * KIB;
        for level in ["l1", "l2"] {
            if !self.has(Kind::Harsh, 0.5) {
                break;
            }
            page <<= self.random.random_range(1..6);
            let (reach, cost) =
                (page * self.random.random_range(4..200), self.pick(&[5, 10, 20, 40, 100, 300]));
            writeln!(self.text, "tlb.{level} = {{ page = {page}, reach = {reach}, miss_cost = {cost} }}")
                .unwrap();
        }
    }

    /// A small TLB with one set, and a large one that may have many.
    fn two_tlbs(&mut self) {
        let (page, entries, cost) =
            (self.pick(&[2, 4, 16]) * MIB, self.random.random_range(8..=32), self.pick(&[10, 20, 40]));
        writeln!(self.text, "tlb.l1 = {{ page = {page}, reach = {}, miss_cost = {cost} }}", page * entries)
            .unwrap();
        let (page, ways, cost) =
            (page * self.pick(&[1, 2]), self.pick(&[4, 6, 8, 12]), self.pick(&[90, 150, 300]));
        let entries = ways * self.pick(&[32, 64]);
        let sets = if self.random.random_bool(0.5) { format!(", ways = {ways}") } else { String::new() };
        writeln!(
            self.text,
            "tlb.l2 = {{ page = {page}, reach = {}, miss_cost = {cost}{sets} }}",
            page * entries
        )
        .unwrap();
    }

    /// Writes the SMs, and says whether they are in GPCs.
    fn layout(&mut self, divided: bool) -> bool {
        if !self.has(Kind::Hostile, 0.6) {
            let sms = self.random.random_range(if divided && self.kind < Kind::Harsh { 2 } else { 1 }..=12);
            self.key("sms", sms);
            return false;
        }
        let (per_tpc, count) = (self.pick(&[2, 2, 2, 3, 4]), self.random.random_range(1..=4));
        let gpcs: Vec<u32> = (0..count).map(|_| per_tpc * self.random.random_range(1..=4)).collect();
        let (gap, cluster) = (self.random.random_range(0..30), self.pick(&[0, 0, 4, 8]));
        self.key("sms", gpcs.iter().sum::<u32>());
        self.key("sms_per_tpc", per_tpc);
        self.key("gpcs", gpcs);
        self.key("missing_ids", [gap, gap + 1]);
        if cluster > 0 {
            self.key("largest_cluster", cluster);
        }
        true
    }

    /// Writes L1, L2 and DRAM, and returns L2's latency.
    fn data_path(&mut self, divided: bool) -> f64 {
        let l1 = self.draw(24.0..36.0, 20.0..40.0);
        let l2 = l1 * self.draw(6.0..7.5, 1.3..7.0);
        let far = if divided { l2 * self.draw(1.3..1.4, 1.25..2.0) } else { l2 };
        let dram = far * if divided { self.draw(1.2..2.0, 1.03..2.0) } else { self.draw(1.5..3.0, 1.2..3.0) };
        self.cache("l1", 8 * KIB..100 * KIB, &[32, 64, 128, 256], 32, l1, 1);
        // L2 must hold a line for each page of a chain that overflows the TLBs.
        let sizes = if self.kind == Kind::Hashed { 4 * MIB..8 * MIB } else { 256 * KIB..2 * MIB };
        self.cache("l2", sizes, &[32, 64, 128, 256], 32, l2, 1 + u64::from(divided));
        self.key("dram.latency", dram);
        if divided {
            self.key("l2.partitions", 2);
            self.key("l2.far_latency", far);
        }
        if divided && (self.kind == Kind::Hashed || self.has(Kind::Hostile, 0.5)) {
            let mask = self.random.random_range(1..2 * MIB / (4 * KIB)) * 4 * KIB;
            self.key("l2.side_mask", mask);
        }
        if divided && self.has(Kind::Hostile, 0.5) {
            let near = self.random.random_range(l2.midpoint(far)..dram);
            self.key("dram.near_latency", near);
        }
        for key in ["l2.sm_spread", "l2.address_spread"] {
            if self.has(Kind::Hostile, 0.6) {
                let spread = l2 * self.random.random_range(0.0..0.2);
                self.key(key, spread);
            }
        }
        l2
    }

    fn constants(&mut self, l2: f64, has_gpcs: bool) {
        let first = self.draw(20.0..30.0, 20.0..32.0).min(0.8 * l2);
        let second = (first * self.draw(3.0..4.0, 1.1..3.5)).min(0.97 * l2);
        let (size, fetch) = self.cache("const.l1", KIB..4 * KIB, &[32, 64], 32, first, 1);
        let sizes = match self.kind {
            Kind::Plain | Kind::Hashed => 10 * KIB..48 * KIB,
            Kind::Harsh => 2 * size..self.pick(&[48, 48, 48, 160]) * KIB,
            Kind::Hostile => size + 1..self.pick(&[12, 48, 80, 160]) * KIB,
        };
        let (size, _) = self.cache("const.l15", sizes, &[64, 128, 256], fetch.max(64), second, 1);
        if has_gpcs && self.has(Kind::Hostile, 0.6) {
            self.key("const.l15.per_gpc", true);
        } else {
            let sharers = self.random.random_range(1..=6);
            self.key("const.l15.shared_by", sharers);
        }
        if size >= 8 * KIB && size.is_multiple_of(2 * KIB) && self.has(Kind::Harsh, 0.8) {
            let nearer = 2 * KIB * self.random.random_range(1..(size / (2 * KIB) - 1).min(17));
            let floor = if self.has(Kind::Hostile, 0.5) { 2.0 } else { 1.0 };
            writeln!(self.text, "icache.l1 = {{ size = {nearer}, miss_cost = 1.0 }}").unwrap();
            writeln!(
                self.text,
                "icache.l15 = {{ size = {size}, miss_cost = 3.0 }}\nicache.issue_floor = {floor}"
            )
            .unwrap();
        }
    }

    /// Writes a cache, and returns its size and its fetch.
    fn cache(
        &mut self,
        id: &str,
        sizes: Range<u64>,
        lines: &[u64],
        least_fetch: u64,
        latency: f64,
        parts: u64,
    ) -> (u64, u64) {
        let most_ways = match (self.kind, id) {
            (Kind::Plain | Kind::Hashed, "const.l1") => 8,
            (Kind::Plain, "l1") | (Kind::Plain | Kind::Hashed, "const.l15") => 12,
            _ => 24,
        };
        let is_hashed = self.kind == Kind::Hashed && !id.starts_with("const");
        let (line, ways) =
            (self.pick(lines), self.random.random_range(if is_hashed { 3..=20 } else { 1..=most_ways }));
        let mut size = self.random.random_range(sizes).next_multiple_of(line * ways * parts);
        if id == "const.l15" && self.has(Kind::Harsh, 0.5) {
            // Only an L1.5 of whole steps of code can hold code too.
            size =
                (size..).step_by((line * ways) as usize).find(|size| size.is_multiple_of(2 * KIB)).unwrap();
        }
        let fetch = (line >> self.random.random_range(0..3)).max(least_fetch);
        for (name, value) in [("size", size), ("line", line), ("fetch", fetch), ("ways", ways)] {
            self.key(&format!("{id}.{name}"), value);
        }
        self.key(&format!("{id}.latency"), latency);
        if is_hashed {
            let replacement = self.pick(&["lru", "pseudo_lru", "random"]);
            self.key(&format!("{id}.hash"), "xor");
            self.key(&format!("{id}.replacement"), replacement);
        }
        if self.has(Kind::Harsh, 0.3) {
            self.key(&format!("{id}.hashed"), true);
        } else if self.has(Kind::Hostile, 0.5) {
            let hash = self.pick(&["xor", "xor", "uneven"]);
            self.key(&format!("{id}.hash"), hash);
        }
        if self.has(Kind::Harsh, 0.3) {
            self.key(&format!("{id}.random_replacement"), true);
        } else if self.has(Kind::Hostile, 0.6) {
            let replacement = self.pick(&["pseudo_lru", "segmented_lru"]);
            self.key(&format!("{id}.replacement"), replacement);
        }
        (size, fetch)
    }
}
