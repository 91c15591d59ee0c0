//! Kernels that move memory as fast as it will go, and those that check what they moved.
//!
//! Memory is counted in quads of 16 bytes, the widest access that every GPU has. A block works on a
//! tile at a time: `depth` quads for each thread, all of them loaded before any is used.

#[cfg(target_arch = "nvptx64")]
mod kernels;
pub mod pattern;
pub mod rows;
pub mod staged;

use bytemuck::{Pod, Zeroable};
use glam::UVec4;
pub use pattern::Pattern;

use crate::harness::Span;
use crate::{Address, Entry};

/// The depths that a kernel comes in. Which is faster depends on the GPU and on the operation.
pub const DEPTHS: [u32; 2] = [1, DEEP];
/// The greater of those, and the only depth of the kernels that keep a [`Span`].
pub const DEEP: u32 = 4;
/// The words that reads add their sums to. They are many, so that the atomics do not queue.
pub const SUMS: u32 = 1 << 14;

/// Which tiles each block visits. Visit `v` is by block `v % blocks`, to tile `v % count`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiles {
    /// Tiles in the footprint.
    pub count: u32,
    /// Visits by the whole grid.
    pub visits: u32,
    /// `blocks % count`.
    pub step: u32,
}

/// Parameters of the kernels that read. Blocks are whole warps.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ReadParams {
    /// The quads.
    pub source: Address<UVec4>,
    /// [`SUMS`] words, whose total grows by every word that is read.
    pub sums: Address<u32>,
    /// One for each block, or null if none are wanted. Only some kernels keep them.
    pub spans: Address<Span>,
    /// What to read.
    pub tiles: Tiles,
    /// Quads from one that is read to the next.
    pub stride: u32,
}

/// Parameters of the kernels that write.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WriteParams {
    /// Where the results go.
    pub target: Address<UVec4>,
    /// A copy reads the first, and a triad both.
    pub sources: [Address<UVec4>; 2],
    /// What to write.
    pub tiles: Tiles,
    /// The data, for the kernel that reads nothing.
    pub pattern: Pattern,
}

/// Declares a kernel at each of the [`DEPTHS`].
macro_rules! at_each_depth {
    ($(#[$doc:meta])* $entries:ident = $shallow:ident, $deep:ident: $body:ident($params:ty)) => {
        $(#[$doc])*
        pub const $entries: [Entry<$params>; 2] = [$body::SHALLOW, $body::DEEP];

        mod $body {
            use super::*;
            kernel! { SHALLOW = fn $shallow(params: $params) { kernels::$body::<1>(params) } }
            kernel! { DEEP = fn $deep(params: $params) { kernels::$body::<{ super::DEEP as usize }>(params) } }
        }
    };
}

at_each_depth! {
    /// Adds up the source, with L1 bypassed.
    READ = read_1, read_4: read(ReadParams)
}
at_each_depth! {
    /// Fills the target with the pattern.
    WRITE = write_1, write_4: write(WriteParams)
}
at_each_depth! {
    /// Copies the first source to the target.
    COPY = copy_1, copy_4: copy(WriteParams)
}
at_each_depth! {
    /// Writes [`pattern::triad`] of the sources to the target.
    TRIAD = triad_1, triad_4: triad(WriteParams)
}

kernel! {
    /// As the deep [`READ`], with accesses of 4 bytes. Its tiles have a word in place of each quad.
    READ_WORDS = fn read_words(params: ReadParams) { kernels::read_narrow(params, |word| UVec4::new(word, 0, 0, 0)) }
}
kernel! {
    /// The same with accesses of 8 bytes.
    READ_PAIRS = fn read_pairs(params: ReadParams) {
        kernels::read_narrow(params, |pair: u64| UVec4::new(pair as u32, (pair >> 32) as u32, 0, 0))
    }
}
kernel! {
    /// As [`READ`], and keeps spans.
    READ_WATCHED = fn read_watched(params: ReadParams) { kernels::read_watched(params) }
}
kernel! {
    /// Adds up the source through L1, and keeps spans.
    READ_L1 = fn read_l1(params: ReadParams) { kernels::read_l1(params) }
}
kernel! {
    /// Copies the footprint to dynamic shared memory, adds it up there, and keeps spans.
    READ_SHARED = fn read_shared(params: ReadParams) { kernels::read_shared(params) }
}

/// Parameters of [`EXCHANGE`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ExchangeParams {
    /// The source and the target of the even warps.
    pub there: [Address<UVec4>; 2],
    /// Those of the odd warps.
    pub back: [Address<UVec4>; 2],
}

kernel! {
    /// Makes two copies at once, so that both ways of a link get the same share of it. Launch a
    /// thread for each quad of each copy, in blocks of an even number of whole warps.
    EXCHANGE = fn exchange(params: ExchangeParams) { kernels::exchange(params) }
}

/// What [`CHECK`] found.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Verdict {
    /// The index of the first quad that differs. It starts as `u64::MAX`.
    pub first_wrong: u64,
    /// Quads that were compared. It starts as zero.
    pub compared: u32,
    /// Padding.
    pub unused: u32,
}

/// Parameters of [`CHECK`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CheckParams {
    /// The quads.
    pub source: Address<UVec4>,
    /// The result.
    pub verdict: Address<Verdict>,
    /// How many quads there are.
    pub count: u32,
    /// What they should hold.
    pub pattern: Pattern,
}

kernel! {
    /// Compares memory with a pattern. Any grid of whole warps works.
    CHECK = fn check_pattern(params: CheckParams) { kernels::check(params) }
}

/// Parameters of [`COUNT`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CountParams {
    /// `mask + 1` counters.
    pub counters: Address<u32>,
    /// The bits of a thread's index that choose its counter.
    pub mask: u32,
    /// How many times each thread adds 1.
    pub adds: u32,
}

kernel! {
    /// Adds to counters in global memory atomically.
    COUNT = fn count_atomically(params: CountParams) { kernels::count(params) }
}

/// What [`WALK`] found.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Walked {
    /// The timed steps.
    pub span: Span,
    /// The index that it ended on.
    pub end: u64,
}

/// Parameters of [`WALK`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WalkParams {
    /// The quads.
    pub source: Address<UVec4>,
    /// The result.
    pub walked: Address<Walked>,
    /// How many quads there are.
    pub count: u32,
    /// The first step's salt for [`pattern::next_index`]. Each later step's is one more.
    pub salt: u32,
    /// Steps that come before the timed ones.
    pub lead_in: u32,
    /// Steps that are timed.
    pub steps: u32,
}

kernel! {
    /// Makes dependent loads at random, steered by the data itself. Unlike a chase it needs no chain,
    /// so it can cross memory that other kernels are reading. Launch one thread.
    WALK = fn walk_pattern(params: WalkParams) { kernels::walk(params) }
}
