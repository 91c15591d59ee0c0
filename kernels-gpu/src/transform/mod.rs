//! q = M·p for every vertex, and the q of least magnitude.

#[cfg(target_arch = "nvptx64")]
mod kernels;
mod rank;

use glam::{Mat4, Vec4};
pub use rank::Rank;

use crate::Address;

/// Vertices that a thread of [`TRANSFORM`] loads before it uses the first, unless the grid has a
/// thread for every vertex.
pub const VERTICES_IN_FLIGHT: usize = 4;

/// Parameters of both transform kernels. A kernel's parameters live in constant space, so the
/// matrix takes no registers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TransformParams {
    /// M.
    pub matrix: Mat4,
    /// `count` vertices.
    pub input: Address<Vec4>,
    /// Room for `count` vertices.
    pub output: Address<Vec4>,
    /// For [`TRANSFORM`], one rank that starts as [`Rank::NONE`]. For [`TRANSFORM_BLOCKED`], room
    /// for one a thread.
    pub least: Address<Rank>,
    /// [`TRANSFORM`] sets this to [`Rank::NONE`], so that the next launch can use it as `least`.
    pub next_least: Address<Rank>,
    /// At most [`Rank::INDEX_LIMIT`].
    pub count: u64,
}

kernel! {
    /// Stores every q and finds the least in one pass. Any shape works.
    TRANSFORM = fn transform(params: TransformParams) { kernels::fused(params) }
}

kernel! {
    /// The textbook kernel: each thread takes a contiguous run, and leaves its least for the host.
    TRANSFORM_BLOCKED = fn transform_blocked(params: TransformParams) { kernels::blocked(params) }
}
