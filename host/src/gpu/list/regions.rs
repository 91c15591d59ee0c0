//! The memory of each [`Region`], with every word holding its own index.

use kernels_gpu::Address;
use kernels_gpu::chase::list::{NUMBER_WORDS, TIME_LIST, WordsParams};

use super::{Lister, Source};
use crate::Result;
use crate::experiment::{Limits, List, Load, MAX_CONSTANT, REPEATED_SPAN, Region};
use crate::gpu::repeated::Repeated;
use crate::gpu::texture::Texture;
use crate::gpu::{Buffer, Gpu};

/// Runs lists in memory of its own, which it takes at first use. It holds one region of global memory
/// at a time.
#[derive(Debug)]
pub(in crate::gpu) struct Regions {
    lister: Lister,
    pool: Option<Buffer<u8>>,
    repeated: Option<Repeated>,
    limits: Limits,
    gpu: Gpu,
}

impl Regions {
    pub fn new(gpu: &Gpu, limits: Limits) -> Result<Self> {
        Ok(Self { lister: Lister::new(gpu)?, pool: None, repeated: None, limits, gpu: gpu.clone() })
    }

    /// Whether it holds no global memory.
    pub fn is_empty(&self) -> bool {
        self.pool.is_none() && self.repeated.is_none()
    }

    /// Gives the memory back.
    pub fn release(&mut self) {
        (self.pool, self.repeated) = (None, None);
    }

    /// The cycles of each list's timed loads.
    pub fn run(&mut self, lists: &[List]) -> Result<Vec<Vec<f64>>> {
        lists.iter().try_for_each(|list| list.validate(self.limits))?;
        let mut cycles = Vec::with_capacity(lists.len());
        for alike in lists.chunk_by(|a, b| (a.region, a.load) == (b.region, b.load)) {
            let mut source = self.source(alike[0].region)?;
            let texture = self.pool.as_ref().filter(|_| alike[0].load == Load::Texture);
            let texture = texture.map(|pool| Texture::over(pool, self.limits.pool())).transpose()?;
            if let Some(texture) = &texture {
                source = Source { base: 0, texture: texture.0, ..source };
            }
            // SAFETY: a list that is valid stays in its region, and the texture lasts until they have ended.
            cycles.extend(unsafe { self.lister.run(source, alike)? });
        }
        Ok(cycles)
    }

    fn source(&mut self, region: Region) -> Result<Source> {
        let (pool, block) = (self.limits.pool(), self.limits.block());
        let (start, bytes) = match (region, &self.pool, &self.repeated) {
            (Region::Constant, ..) => {
                self.gpu.fill_constants(&TIME_LIST, &Box::new(std::array::from_fn(|word| word as u32)))?;
                (Address::new(0), MAX_CONSTANT)
            }
            (Region::Pool, Some(memory), _) => (memory.address(), pool),
            (Region::Repeated, _, Some(memory)) => (memory.address(), block),
            (Region::Pool, None, _) => {
                self.release();
                let memory = Buffer::zeroed(&self.gpu, pool as usize)?;
                self.number(memory.address(), pool)?;
                (self.pool.insert(memory).address(), pool)
            }
            (Region::Repeated, _, None) => {
                self.release();
                let memory = Repeated::new(&self.gpu, block, REPEATED_SPAN)?;
                self.number(memory.address(), block)?;
                (self.repeated.insert(memory).address(), block)
            }
        };
        Ok(Source { base: start.get(), texture: 0, numbered: Some(bytes) })
    }

    fn number(&self, start: Address<u8>, bytes: u64) -> Result<()> {
        let kernel = self.gpu.kernel(&NUMBER_WORDS)?;
        let params =
            WordsParams { words: start.cast(), sum: Address::new(0), count: (bytes / 4) as u32, stride: 1 };
        // SAFETY: the memory has just been made with that size.
        unsafe { kernel.launch(kernel.filling(256)?, params) }
    }
}
