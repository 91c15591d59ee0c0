//! q = M·p for every vertex, and the q of least magnitude.

#[cfg(target_arch = "nvptx64")]
mod kernels;
mod rank;
mod vertex;

use glam::{DVec4, Vec4};
pub use rank::{Answer, INDEX_LIMIT, Rank, WIDE_BLOCK_LIMIT};
pub use vertex::Vertex;

use crate::{Address, Entry};

/// Vertices that a thread of [`Kernels::short`] or [`Kernels::minimum`] loads before it uses one.
pub const fn in_flight<V>() -> usize {
    64 / size_of::<V>()
}

/// The threads in a block of [`Kernels::short`].
pub const SHORT_BLOCK: u32 = 256;

/// Parameters of the transform kernels. A kernel's parameters live in constant space, so the
/// matrix takes no registers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TransformParams<V: Vertex> {
    /// M.
    pub matrix: V::Matrix,
    /// `count` vertices.
    pub input: Address<V>,
    /// Room for `count` vertices, unless the kernel stores none. It may be the input itself.
    pub output: Address<V>,
    /// Starts as [`Answer::NONE`]. The blocked kernel ignores it.
    pub answer: Address<Answer>,
    /// Is set to [`Answer::NONE`], so that the next launch can use it as `answer`.
    pub next_answer: Address<Answer>,
    /// Room for a rank from each thread of the blocked kernel. The other kernels leave one for each
    /// block if ranks are [wide](Rank::WIDE), and then have at most [`WIDE_BLOCK_LIMIT`] blocks.
    pub ranks: Address<V::Rank>,
    /// From 1 to [`INDEX_LIMIT`]. One round of the whole grid takes no more than that limit either.
    pub count: u64,
}

/// The kernels for one type of vertex. Any shape works, except for the short one.
#[derive(Debug)]
pub struct Kernels<V: Vertex> {
    /// Stores every q and finds the least, in one pass.
    pub fused: Entry<TransformParams<V>>,
    /// The same with more in flight, for an input that the GPU can load all at once. `f64` gains
    /// nothing from one. Launch a block of [`SHORT_BLOCK`] threads for each tile.
    pub short: Option<Entry<TransformParams<V>>>,
    /// Finds the least q and stores none.
    pub minimum: Entry<TransformParams<V>>,
    /// The textbook kernel: each thread takes a contiguous run, and leaves its least for the host.
    pub blocked: Entry<TransformParams<V>>,
}

// An entry point cannot be generic, so each instance of the two generic kernels gets a name here.
kernel! {
    /// [`Kernels::fused`] for `f32`.
    TRANSFORM = fn transform(params: TransformParams<Vec4>) { kernels::fused::<_, 1, true, false>(params) }
}
kernel! {
    /// [`Kernels::fused`] for `f64`.
    TRANSFORM_F64 = fn transform_f64(params: TransformParams<DVec4>) { kernels::fused::<_, 1, true, false>(params) }
}
kernel! {
    /// [`Kernels::short`] for `f32`.
    SHORT = fn transform_short(params: TransformParams<Vec4>) {
        kernels::fused::<_, { in_flight::<Vec4>() }, true, true>(params)
    }
}
kernel! {
    /// [`Kernels::minimum`] for `f32`.
    MINIMUM = fn transform_minimum(params: TransformParams<Vec4>) {
        kernels::fused::<_, { in_flight::<Vec4>() }, false, false>(params)
    }
}
kernel! {
    /// [`Kernels::minimum`] for `f64`.
    MINIMUM_F64 = fn transform_minimum_f64(params: TransformParams<DVec4>) {
        kernels::fused::<_, { in_flight::<DVec4>() }, false, false>(params)
    }
}
kernel! {
    /// [`Kernels::blocked`] for `f32`.
    BLOCKED = fn transform_blocked(params: TransformParams<Vec4>) { kernels::blocked(params) }
}
kernel! {
    /// [`Kernels::blocked`] for `f64`.
    BLOCKED_F64 = fn transform_blocked_f64(params: TransformParams<DVec4>) { kernels::blocked(params) }
}
