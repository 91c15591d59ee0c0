//! What a transform reads and writes.

use crate::Result;
use crate::error::require;

/// The vertices of a transform, and where the products go. `B` is a slice or a device buffer.
#[derive(Debug)]
pub enum Operands<'a, B: ?Sized> {
    /// The products go from the first to the second, which has the same length.
    OutOfPlace(&'a B, &'a mut B),
    /// Each product replaces its vertex.
    InPlace(&'a mut B),
    /// No product is stored.
    MinimumOnly(&'a B),
}

impl<'a, B: ?Sized> Operands<'a, B> {
    /// Out of place if there is an output, and the minimum only if not.
    pub fn new(input: &'a B, output: Option<&'a mut B>) -> Self {
        output.map_or(Self::MinimumOnly(input), |output| Self::OutOfPlace(input, output))
    }

    pub(crate) fn input(&self) -> &B {
        match self {
            Self::OutOfPlace(input, _) | Self::MinimumOnly(input) => input,
            Self::InPlace(vertices) => vertices,
        }
    }

    pub(crate) fn output(&mut self) -> Option<&mut B> {
        match self {
            Self::OutOfPlace(_, output) | Self::InPlace(output) => Some(output),
            Self::MinimumOnly(_) => None,
        }
    }

    /// The number of vertices, if the input and the output agree on it.
    pub(crate) fn count(&mut self, len: impl Fn(&B) -> usize) -> Result<usize> {
        let count = len(self.input());
        let room = self.output().map_or(count, |output| len(output));
        require!(room == count, "the input has {count} vertices and the output {room}");
        Ok(count)
    }
}

impl<V> Operands<'_, [V]> {
    #[inline]
    pub(crate) fn split_at(self, middle: usize) -> (Self, Self) {
        match self {
            Self::OutOfPlace(input, output) => {
                let (input, output) = (input.split_at(middle), output.split_at_mut(middle));
                (Self::OutOfPlace(input.0, output.0), Self::OutOfPlace(input.1, output.1))
            }
            Self::InPlace(vertices) => {
                let (front, back) = vertices.split_at_mut(middle);
                (Self::InPlace(front), Self::InPlace(back))
            }
            Self::MinimumOnly(input) => {
                (Self::MinimumOnly(&input[..middle]), Self::MinimumOnly(&input[middle..]))
            }
        }
    }

    /// Parts of `size` vertices, the last perhaps fewer, each with the index of its first.
    pub(crate) fn chunks(self, size: usize) -> impl Iterator<Item = (usize, Self)> {
        let count = self.input().len();
        (0..count).step_by(size).scan(Some(self), move |rest, first| {
            let (chunk, later) = rest.take()?.split_at(size.min(count - first));
            *rest = Some(later);
            Some((first, chunk))
        })
    }
}
