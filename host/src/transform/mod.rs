//! q = M·p for every 4-vector, and the q of least magnitude.
//!
//! The GPU's side is [`Transformer`](crate::gpu::Transformer). Both sides do the same arithmetic in
//! the same order, so their results agree to the bit.

pub mod cpu;
mod workload;

use kernels_gpu::transform::Rank;
pub use workload::Workload;

/// Floating-point operations for a vertex: 16 multiplications and 12 additions.
pub const FLOPS_PER_VERTEX: f64 = 28.0;
/// Bytes read and written for a vertex.
pub const BYTES_PER_VERTEX: f64 = 32.0;

/// The q of least magnitude. Of equals it is the first, and a q that holds a NaN is never chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Minimum {
    /// Its place among the vertices.
    pub index: u64,
    /// |q|.
    pub magnitude: f64,
}

impl Minimum {
    /// The vertex that `rank` names, in a part that starts at index `first`.
    pub(crate) fn from_rank(rank: Rank, first: u64) -> Option<Self> {
        rank.split().map(|(index, square)| Self { index: first + u64::from(index), magnitude: square.sqrt() })
    }

    /// The minimum of two parts together.
    pub fn lesser(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).min_by(|a, b| a.magnitude.total_cmp(&b.magnitude).then(a.index.cmp(&b.index)))
    }
}
