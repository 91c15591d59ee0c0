//! A latency experiment as plain data, and the backends that run it.

mod backend;
mod choices;
pub(crate) mod crowding;
mod list;

pub use backend::{Backend, Limits, Sample};
pub(crate) use backend::{CLOCK_SPAN, clock_mhz, require_sm};
pub use choices::{Links, Load, Order, Space, Warm, name};
use kernels_gpu::chase::{CONSTANT_BYTES, Chain, Encoding, code};
pub use list::{Flood, List, MAX_ADDRESSES, MAX_LIST_LOADS, REPEATED_SPAN, Region};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::require;
use crate::units::{Bytes, GIB};

/// The most links in a chain.
pub const MAX_LINKS: u64 = 1 << 26;
/// The most loads between two clock reads.
pub const MAX_WINDOW_LOADS: u32 = 1 << 22;
/// The most loads that an experiment times.
pub const MAX_LOADS: u64 = 1 << 26;

/// The size of constant memory.
pub const MAX_CONSTANT: u64 = CONSTANT_BYTES as u64;
/// The most that a chase and its neighbour can each have of it.
pub(crate) const CONSTANT_HALF: u64 = MAX_CONSTANT / 2;
/// Bodies of code come in multiples of this.
pub const CODE_STEP: u64 = code::SEGMENT_BYTES as u64;
/// The largest body of code.
pub const MAX_CODE: u64 = CODE_STEP * code::SEGMENTS as u64;

/// Other memory that is read after warming. It evicts the chain if both go through one cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rival {
    /// How it is read: [`Load::Ca`], [`Load::Nc`] or [`Load::Texture`].
    pub load: Load,
    /// How much of it there is.
    pub bytes: u32,
}

/// A block that keeps a cache busy from before a chase in constant memory starts until it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Neighbour {
    /// Its SM, which may be the chase's own.
    pub sm: u32,
    /// What it goes round: [`Space::Code`], or the other half of [`Space::Constant`].
    pub space: Space,
    /// How much of that.
    pub footprint: u64,
}

/// One pointer chase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    /// Where the chain is.
    pub space: Space,
    /// How it is followed.
    pub load: Load,
    /// What its links hold.
    pub links: Links,
    /// The bytes that it spans.
    pub footprint: u64,
    /// The size of a cell, which holds one link.
    pub stride: u64,
    /// Zero puts a link at the start of its cell; any other value at a random multiple of that.
    pub scatter: u32,
    /// The order of the cells.
    pub order: Order,
    /// Chooses among random orders.
    pub seed: u32,
    /// The SM, or `None` for the first that is free.
    pub sm: Option<u32>,
    /// In [`Space::Remote`], how many idle clusters are launched first, so that the GPU picks other SMs.
    pub cluster: u32,
    /// Threads that follow the chain, spread evenly round it. The first is timed.
    pub threads: u32,
    /// Loads between two clock reads. One is the fine-grained chase, and many the classic one.
    pub loads: u32,
    /// How many such windows are timed, one after another.
    pub windows: u32,
    /// The state of the caches at the start.
    pub warm: Warm,
    /// Whether the walkers wait until every thread has finished warming.
    pub barriers: bool,
    /// Memory to read between warming and timing.
    pub rival: Option<Rival>,
    /// Code to run before each lap of a [traced](Self::traced) chain in constant memory.
    pub rival_code: u64,
    /// A block that runs meanwhile.
    pub neighbour: Option<Neighbour>,
    /// Shared memory to hold meanwhile, which the GPU takes from L1.
    pub reserved_shared: u32,
}

impl Default for Experiment {
    fn default() -> Self {
        Self {
            space: Space::Global,
            load: Load::Ca,
            links: Links::Pointer,
            footprint: 4096,
            stride: 128,
            scatter: 0,
            order: Order::Strided,
            seed: 1,
            sm: None,
            cluster: 0,
            threads: 1,
            loads: 100_000,
            windows: 3,
            warm: Warm::Steady,
            barriers: true,
            rival: None,
            rival_code: 0,
            neighbour: None,
            reserved_shared: 0,
        }
    }
}

impl Experiment {
    /// Checks everything that does not depend on the device.
    pub fn validate(&self) -> Result<()> {
        let Self { footprint, stride, loads, windows, .. } = *self;
        let link = self.encoding().bytes();
        let loads_allowed = match self.space {
            Space::Global => self.load != Load::Uniform,
            Space::Host => !matches!(self.load, Load::Texture | Load::Uniform),
            Space::Shared => matches!(self.load, Load::Ca | Load::Plain),
            Space::Constant => matches!(self.load, Load::Ca | Load::Uniform),
            Space::Remote | Space::Code => self.load == Load::Ca,
        };
        require!(loads_allowed, "{} loads cannot read {} memory", name(self.load), name(self.space));
        require!(
            stride > 0 && stride.is_multiple_of(link),
            "the stride is {stride} B, but must be a positive multiple of the {link} B that a link takes"
        );
        require!(
            self.scatter == 0
                || (stride < 4 * GIB
                    && u64::from(self.scatter).is_multiple_of(link)
                    && u64::from(self.scatter) <= stride),
            "links cannot be scattered by {} B in cells of {stride} B",
            self.scatter
        );
        require!(footprint > 0, "the footprint must be at least 1 B");
        require!(
            footprint.div_ceil(stride) <= MAX_LINKS,
            "{} at a stride of {stride} B is more than the limit of {MAX_LINKS} links",
            Bytes(footprint)
        );
        let reach = match (self.space, self.encoding()) {
            (Space::Constant, _) => MAX_CONSTANT,
            (Space::Code, _) => MAX_CODE,
            (_, Encoding::Index) => 8 * GIB,
            _ => 1024 * GIB,
        };
        require!(
            footprint <= reach && self.span() <= reach,
            "a footprint of {} is more than the {} that these links can reach in {} memory",
            Bytes(footprint.max(self.span())).exact(),
            Bytes(reach),
            name(self.space)
        );
        require!(stride <= 1024 * GIB, "the stride is at most 1 TiB");
        require!(self.cluster <= u16::MAX.into(), "at most {} clusters are launched first", u16::MAX);
        require!(self.threads > 0, "a chase needs at least 1 thread");
        require!(loads > 0 && windows > 0, "a chase needs at least 1 load and 1 sample");
        require!(
            loads <= MAX_WINDOW_LOADS,
            "{loads} loads in one sample are more than the limit of {MAX_WINDOW_LOADS}"
        );
        let total = u64::from(loads) * u64::from(windows);
        require!(total <= MAX_LOADS, "{total} loads in all are more than the limit of {MAX_LOADS}");
        require!(
            self.load != Load::Uniform
                || (self.threads, self.links, self.neighbour) == (1, Links::Pointer, None),
            "the uniform path takes one thread, pointer links and no neighbour"
        );
        require!(
            self.space != Space::Code
                || (footprint.is_multiple_of(CODE_STEP) && loads <= code::MAX_LAPS && self.threads == 1),
            "code comes in multiples of {}, for one thread and at most {} laps",
            Bytes(CODE_STEP),
            code::MAX_LAPS
        );
        require!(
            self.rival_code == 0
                || ((self.space, self.load, self.threads, self.neighbour)
                    == (Space::Constant, Load::Ca, 1, None)
                    && self.rival_code.is_multiple_of(CODE_STEP)
                    && self.rival_code <= MAX_CODE
                    && loads == 1
                    && windows.is_multiple_of(self.link_count())
                    && windows <= 1 << 16),
            "rival code is a multiple of {} up to {}, for one thread's trace of whole laps in constant memory",
            Bytes(CODE_STEP),
            Bytes(MAX_CODE)
        );
        let Some(neighbour) = self.neighbour_experiment() else { return Ok(()) };
        require!(
            self.space == Space::Constant && matches!(neighbour.space, Space::Constant | Space::Code),
            "only a chase in constant memory can have a neighbour, which reads constants or runs code"
        );
        neighbour.validate()?;
        require!(
            neighbour.space == Space::Code || self.span().max(neighbour.span()) <= CONSTANT_HALF,
            "two chases in constant memory have {} each",
            Bytes(CONSTANT_HALF)
        );
        Ok(())
    }

    /// The same chain, with each load of `laps` laps timed alone.
    pub fn traced(self, laps: u32) -> Self {
        Self { loads: 1, windows: self.link_count().saturating_mul(laps), ..self }
    }

    /// Laps of `bytes` of code, in windows that are long enough to hide the timer.
    pub fn code(bytes: u64) -> Self {
        let loads = MAX_CODE.div_ceil(bytes.max(CODE_STEP)) as u32;
        Self { space: Space::Code, footprint: bytes, loads, ..Self::default() }
    }

    /// One round of the neighbour's work, if there is a neighbour.
    pub(crate) fn neighbour_experiment(&self) -> Option<Self> {
        let Neighbour { sm, space, footprint } = self.neighbour?;
        let loads = footprint.div_ceil(self.stride).clamp(1024, MAX_WINDOW_LOADS.into()) as u32;
        let work = match space {
            Space::Code => Self::code(footprint),
            _ => Self { space, footprint, stride: self.stride, loads, ..Self::default() },
        };
        Some(Self { sm: Some(sm), windows: 1, ..work })
    }

    /// How links are stored.
    pub(crate) fn encoding(&self) -> Encoding {
        match (self.links, self.load, self.space) {
            (Links::Index, ..) | (_, Load::Texture, _) => Encoding::Index,
            (_, Load::Ca | Load::Uniform, Space::Shared | Space::Constant | Space::Remote | Space::Code) => {
                Encoding::Address32
            }
            _ => Encoding::Address64,
        }
    }

    /// The number of links.
    pub fn link_count(&self) -> u32 {
        self.footprint.div_ceil(self.stride.max(1)).clamp(1, u32::MAX.into()) as u32
    }

    /// How many links are read before timing starts.
    pub(crate) fn warmed_links(&self) -> u32 {
        match self.warm {
            _ if self.space == Space::Code => 0,
            Warm::Cold => 0,
            Warm::Steady | Warm::Filled => self.link_count(),
            Warm::Walked => self.link_count().min(self.loads.saturating_mul(self.windows)),
        }
    }

    /// The memory that the chain needs.
    pub(crate) fn span(&self) -> u64 {
        let last_cell = if self.scatter == 0 { self.encoding().bytes() } else { self.stride };
        u64::from(self.link_count() - 1) * self.stride + last_cell
    }

    /// The chain, at offset `start` of its memory.
    pub(crate) fn chain(&self, start: u64) -> Chain {
        Chain {
            start,
            stride: self.stride,
            links: self.link_count(),
            shuffle: match self.order {
                Order::Strided => 0,
                Order::Random => (kernels_gpu::hash::random(self.seed.into(), 0) as u32).max(1),
            },
            scatter: self.scatter,
            encoding: self.encoding() as u32,
        }
    }

    /// The offset of the link that is read `step` loads from the start of the chain.
    pub fn offset(&self, step: u64) -> u64 {
        self.chain(0).offset((step % u64::from(self.link_count())) as u32)
    }
}
