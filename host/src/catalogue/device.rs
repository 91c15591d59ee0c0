//! The device as a whole.

use super::declaration::{Declaration, Rule, facts};
use super::kinds::{self, QUERIED};
use crate::report::Unit;

pub(super) const MEASURED_CLOCK: Declaration = Declaration {
    unit: Unit::Megahertz,
    meaning: "The rate of the SMs' clock.",
    method: "Blocks count their cycles against the GPU's wall clock.",
    advice: "Divide cycles by it for microseconds. If it is low, see `nvidia-smi -q -d PERFORMANCE`.",
    rule: Rule::HIGHER,
    ..kinds::ON_CHIP
};

const LIMIT: Declaration = Declaration { rule: Rule::SAME, ..QUERIED };
const BYTE_LIMIT: Declaration = Declaration { unit: Unit::Bytes, ..LIMIT };

facts! {
    CLOCK = "device.clock" like MEASURED_CLOCK {
        label: "The SMs' clock",
        method: "In a map, every SM spins until the clock stops rising, and counts its cycles against the GPU's wall clock. \
                 `warpscope devices` gives the driver's rated clock.",
    }
    MEMORY = "device.memory" like QUERIED {
        unit: Unit::Bytes,
        label: "The GPU's memory",
        meaning: "All the global memory that CUDA sees, free or not.",
        advice: "A context takes some hundred MiB of it before your first allocation.",
        rule: Rule::HIGHER,
    }
    SMS = "device.sms" like QUERIED {
        label: "The SMs",
        meaning: "How many streaming multiprocessors the GPU has.",
        advice: "A grid of fewer blocks leaves SMs idle. Make it a multiple of this, or many times larger.",
        rule: Rule::ALL_THERE,
    }
    WARP_SIZE = "device.warp_size" like LIMIT {
        label: "The size of a warp",
        meaning: "The threads that issue an instruction together.",
        advice: "Make a block a multiple of it.",
    }
    BLOCK_THREADS = "device.threads_per_block" like LIMIT {
        label: "The most threads in a block",
        meaning: "The largest block that any kernel can have.",
        advice: "A kernel that needs many registers has a lower limit.",
    }
    BLOCK_REGISTERS = "device.registers_per_block" like LIMIT {
        label: "The registers of a block",
        meaning: "The most 32-bit registers that a block's threads can have together.",
        advice: "Divide it by a kernel's registers a thread for the largest block that launches.",
    }
    BLOCK_SHARED = "device.shared_per_block" like BYTE_LIMIT {
        label: "A block's shared memory",
        meaning: "The shared memory that a block can have without asking for more.",
        advice: "Shared arrays that are declared with a size must fit in it.",
    }
    BLOCK_SHARED_OPT_IN = "device.shared_per_block_opt_in" like BYTE_LIMIT {
        label: "The most shared memory of a block",
        meaning: "The dynamic shared memory that a block can have if the host asks for it.",
        advice: "Raise the kernel's attribute before the launch to use it. It is taken from L1.",
    }
    SM_SHARED = "device.shared_per_sm" like BYTE_LIMIT {
        label: "An SM's shared memory",
        meaning: "The shared memory of all the blocks on one SM together.",
        advice: "Divide it by a block's shared memory for the most blocks that an SM holds.",
    }
    CONSTANT_MEMORY = "device.constant_memory" like BYTE_LIMIT {
        label: "Constant memory",
        meaning: "The `__constant__` data that a module can have.",
        advice: "A larger table belongs in global memory.",
    }
    L2 = "device.l2" like QUERIED {
        unit: Unit::Bytes,
        label: "L2's size, by the driver",
        meaning: "The size of all of L2's partitions together.",
        advice: "One SM's loads may be able to keep only a part of it: see l2.size_per_sm.",
        rule: Rule::HIGHER,
    }
    WORKERS = "device.workers" like QUERIED {
        label: "The threads that fill the GPU",
        meaning: "The threads in the smallest grid of the transform that fills the GPU.",
        method: "The driver's occupancy calculator says so.",
        advice: "Work of fewer items than this cannot keep the GPU busy with one item a thread.",
    }
    ALL_WORKERS = "workers" like QUERIED {
        label: "The threads that fill every GPU",
        meaning: "The sum of device.workers over the GPUs that are listed. It is among the report's totals.",
        advice: "Work that is split over all the GPUs needs at least this many items.",
    }
    TIMEOUT = "device.timeout" like kinds::UNTIMED {
        label: "A run that did not end in time",
        meaning: "It says that the run passed `--timeout` on this GPU, or did not stop after a signal. Its reason names the \
                  step, and any call into the driver that did not return. It never has a value.",
        method: "Another thread watches the time, and writes what the probes had found until then.",
        advice: "A GPU that hangs inside the driver will hang other programs too.",
        remedy: "If a call did not return, look for an Xid in the kernel's log, and reset the GPU. If not, allow more time.",
    }
    PROBE = "{GROUP}.probe" like kinds::UNTIMED {
        label: "A probe that failed",
        meaning: "It says that a group of the map failed after it had recorded its facts, or for `device` that the GPU could \
                  not be measured at all. It never has a value.",
        method: "It is recorded so that the failure reaches the exit code.",
        advice: "Do not rely on that group's other facts.",
        remedy: "Run again with -v to see each step.",
    }
}
