//! The chain that a chase follows, as arithmetic: any link's place is known without walking to it.
//!
//! That lets thousands of threads build and warm a chain at once, and lets the CPU check every load.

use bytemuck::{Pod, Zeroable};

use crate::hash;

/// How a link names the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Encoding {
    /// A 32-bit index into an array of 32-bit words: each load waits for some arithmetic too.
    Index,
    /// A 32-bit address, in the spaces on the chip.
    Address32,
    /// A 64-bit address.
    Address64,
}

impl Encoding {
    /// The size of a link.
    pub const fn bytes(self) -> u64 {
        match self {
            Self::Index | Self::Address32 => 4,
            Self::Address64 => 8,
        }
    }
}

/// One cycle through `links` cells of `stride` bytes, with one link in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Chain {
    /// The offset of the first cell in the memory that holds the chain.
    pub start: u64,
    /// The size of a cell.
    pub stride: u64,
    /// The number of cells; at least 1.
    pub links: u32,
    /// Zero visits the cells in address order; any other value seeds a random order.
    pub shuffle: u32,
    /// Zero puts a link at the start of its cell; any other value at a random multiple of that.
    pub scatter: u32,
    /// An [`Encoding`], as a number so that the struct is plain bytes.
    pub encoding: u32,
}

impl Chain {
    /// How links are stored.
    pub const fn encoding(&self) -> Encoding {
        match self.encoding {
            0 => Encoding::Index,
            1 => Encoding::Address32,
            _ => Encoding::Address64,
        }
    }

    /// The offset of the link that is `step` loads from the first. `step` must be below `links`.
    pub const fn offset(&self, step: u32) -> u64 {
        self.start + place(step, self.links, self.stride, self.shuffle, self.scatter)
    }

    /// The value that leads to the link at `step`, when the chain's memory is at address `base`.
    pub const fn link_to(&self, step: u32, base: u64) -> u64 {
        match self.encoding() {
            Encoding::Index => self.offset(step) / 4,
            Encoding::Address32 | Encoding::Address64 => base + self.offset(step),
        }
    }

    /// The value that is stored at `step`.
    pub const fn link_at(&self, step: u32, base: u64) -> u64 {
        self.link_to(self.advance(step, 1), base)
    }

    /// The step that is `steps` after `step`. Together they are less than two laps, and than 2^32.
    pub const fn advance(&self, step: u32, steps: u32) -> u32 {
        if step + steps < self.links { step + steps } else { step + steps - self.links }
    }

    /// Where walker number `walker` starts. Walkers are spread evenly round the cycle, so that none
    /// fetches a line just before another needs it.
    pub const fn first_step(&self, walker: u32, walkers: u32) -> u32 {
        match (self.links.checked_div(walkers), walker.checked_rem(self.links)) {
            (Some(0), Some(step)) => step,
            (Some(gap), _) => walker * gap,
            _ => 0,
        }
    }

    /// Stores the link at `step` in `memory`, which loads will know by the address `base`.
    ///
    /// # Safety
    /// `memory` is aligned to a link and holds every cell, and nothing else uses this link.
    pub const unsafe fn write(&self, step: u32, memory: *mut u8, base: u64) {
        let value = self.link_at(step, base);
        // SAFETY: the link lies in its cell, which the caller vouches for.
        unsafe {
            let place = memory.add(self.offset(step) as usize);
            match self.encoding() {
                Encoding::Index | Encoding::Address32 => place.cast::<u32>().write(value as u32),
                Encoding::Address64 => place.cast::<u64>().write(value),
            }
        }
    }
}

/// Where the link at `step` is, from the start of the first cell.
// Kernels call this in many places and never while the clock runs. One copy halves the PTX.
#[cfg_attr(target_arch = "nvptx64", inline(never), unsafe(no_mangle))]
const fn place(step: u32, links: u32, stride: u64, shuffle: u32, scatter: u32) -> u64 {
    let cell = if shuffle == 0 { step } else { hash::shuffle(shuffle, links, step) } as u64;
    let within = match (stride as u32).checked_div(scatter) {
        Some(places) => ((hash::random(0, cell) >> 32) * places as u64) >> 32,
        None => 0,
    };
    cell * stride + within * scatter as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_walk_through_memory_visits_every_cell_and_agrees_with_the_arithmetic(
            links in 1..300u32,
            words in 1..20u64,
            shuffle in 0..3u32,
            scattered: bool,
            encoding in 0..3u32,
        ) {
            let scatter = if scattered { 8 } else { 0 };
            let chain = Chain { start: 64, stride: words * 8, links, shuffle, scatter, encoding };
            let base = 4096;
            let mut memory = vec![0u64; 8 + (words * u64::from(links)) as usize];
            for step in 0..links {
                // SAFETY: `memory` holds every cell and is aligned to 8 bytes.
                unsafe { chain.write(step, memory.as_mut_ptr().cast(), base) };
            }

            let mut cells = Vec::new();
            let mut link = chain.link_to(0, base);
            for step in 0..links {
                let offset = if chain.encoding() == Encoding::Index { link * 4 } else { link - base };
                prop_assert_eq!(offset, chain.offset(step));
                cells.push((offset - chain.start) / chain.stride);
                link = memory[offset as usize / 8];
            }
            prop_assert_eq!(link, chain.link_to(0, base));
            cells.sort_unstable();
            prop_assert!(cells.into_iter().eq(0..links.into()));
        }
    }
}
