//! q = M·p for every 4-vector, and the q of least magnitude.
//!
//! | The vertices are | Use |
//! |---|---|
//! | In a GPU's memory | [`Transformer`](crate::gpu::Transformer) |
//! | In host slices, and GPUs are to do the work | [`Pipeline`](crate::gpu::Pipeline) |
//! | In host slices, and the CPU is to do the work | [`cpu::transform`] |
//!
//! Each takes [`Operands`] of glam's `Vec4` or `DVec4`. All do the same arithmetic in the same
//! order, so their results agree to the bit.

#[allow(unsafe_code)]
mod bypass;
pub mod check;
pub mod cpu;
pub mod npy;
mod operands;
mod workload;

pub(crate) use bypass::Bypass;
use kernels_gpu::transform::{self as kernels, Rank};
use num_traits::{Float, NumCast};
pub use operands::Operands;
use rayon::prelude::*;
pub use workload::Workload;

use crate::Result;
use crate::room::require_room;

/// Floating-point operations for a vertex: 16 multiplications and 12 additions.
pub(crate) const FLOPS_PER_VERTEX: f64 = 28.0;

/// glam's `Vec4`, whose matrix is a `Mat4`, or its `DVec4`, whose matrix is a `DMat4`.
pub trait Vertex: kernels::Vertex<Scalar: Float + npyz::Deserialize + npyz::AutoSerialize> {
    /// The matrix with these elements, row by row, each rounded to the scalar type.
    fn matrix(rows: [f64; 16]) -> Self::Matrix {
        let columns: [_; 16] = std::array::from_fn(|place| scalar::<Self>(rows[place % 4 * 4 + place / 4]));
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&columns))
    }
}

impl Vertex for glam::Vec4 {}
impl Vertex for glam::DVec4 {}

/// `value`, rounded to the vertex's scalar type.
fn scalar<V: Vertex>(value: f64) -> V::Scalar {
    NumCast::from(value).expect("one float always casts to another")
}

/// The bytes that a transform reads and writes for each vertex.
pub const fn bytes_per_vertex<V: Vertex>(stores: bool) -> u64 {
    size_of::<V>() as u64 * if stores { 2 } else { 1 }
}

/// Allocates `count` vertices of zeros, or says that the host has no room for them.
pub fn allocate<V: Vertex>(count: u64) -> Result<Vec<V>> {
    require_room(format_args!("{count} vertices"), count.saturating_mul(size_of::<V>() as u64))?;
    // Every core takes a share of the page faults, and none is left for a timed pass.
    Ok(rayon::iter::repeat_n(V::zeroed(), count as usize).collect())
}

/// The q of least magnitude. Of equals it is the first, and a q that holds a NaN is never chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Minimum {
    /// Its place among the vertices.
    pub index: u64,
    /// |q|.
    pub magnitude: f64,
}

/// The least vertex of some part. Parts merge as these and not as [`Minimum`]s, because a square
/// root can round two sizes to one magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Least {
    size: u128,
    index: u64,
}

impl Least {
    /// No vertex. Like a NaN, it loses to any number and is never a [`Minimum`].
    pub const NONE: Self = Self { size: u128::MAX, index: u64::MAX };

    pub fn of(q: impl Vertex, index: usize) -> Self {
        Self { size: q.size(), index: index as u64 }
    }

    /// The vertex that a kernel's `rank` names.
    pub fn from_rank(rank: impl Rank) -> Self {
        let (size, index) = rank.split();
        Self { size, index }
    }

    /// The same vertex, if its part starts at index `first` of the whole.
    pub fn after(self, first: usize) -> Self {
        Self { index: self.index.saturating_add(first as u64), ..self }
    }

    pub fn minimum<V: Vertex>(self) -> Option<Minimum> {
        (self.size <= V::INFINITE_SIZE).then(|| {
            let (fraction, exponent) = V::square_of(self.size);
            // The root's own exponent can be past those of an `f64`, so it is applied in two steps.
            let half = exponent.div_euclid(2);
            let root = (fraction * 2f64.powi(exponent - 2 * half)).sqrt();
            Minimum { index: self.index, magnitude: root * 2f64.powi(half / 2) * 2f64.powi(half - half / 2) }
        })
    }
}
