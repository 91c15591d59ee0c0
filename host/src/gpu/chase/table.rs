//! The counters and the slots of a launch, side by side so that one copy goes each way.

use bytemuck::{cast_slice, pod_read_unaligned};
use kernels_gpu::Address;
use kernels_gpu::chase::{Counters, Slot};

use crate::Result;
use crate::gpu::{Buffer, Gpu};

/// The slots start a line after the counters do. Idle blocks poll those, which should slow no job's first read.
const SLOTS_START: usize = size_of::<Counters>().next_multiple_of(128);

/// What the blocks of a launch read, and write their outcomes to.
#[derive(Debug)]
pub struct Table {
    bytes: Buffer<u8>,
    slot_count: usize,
}

impl Table {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { bytes: Buffer::zeroed(gpu, 0)?, slot_count: 0 })
    }

    pub fn write(&mut self, counters: Counters, slots: &[Slot]) -> Result<()> {
        let mut bytes = bytemuck::bytes_of(&counters).to_vec();
        bytes.resize(SLOTS_START, 0);
        bytes.extend_from_slice(cast_slice(slots));
        self.slot_count = slots.len();
        self.bytes.reserve(bytes.len().next_power_of_two())?;
        self.bytes.write(0, &bytes)
    }

    pub fn read(&self) -> Result<(Counters, Vec<Slot>)> {
        let bytes = self.bytes.to_vec(SLOTS_START + self.slot_count * size_of::<Slot>())?;
        let counters = pod_read_unaligned(&bytes[..size_of::<Counters>()]);
        Ok((counters, bytes[SLOTS_START..].chunks(size_of::<Slot>()).map(pod_read_unaligned).collect()))
    }

    pub fn counters(&self) -> Address<Counters> {
        self.bytes.address().cast()
    }

    pub fn slots(&self) -> Address<Slot> {
        self.bytes.address().skip(SLOTS_START as u64).cast()
    }

    pub fn slot_count(&self) -> usize {
        self.slot_count
    }
}
