//! What `warpscope health` finds. Its verdict judges these, so a comparison does not.

use super::declaration::{Declaration, facts};
use super::kinds;
use super::topics::HEALTH;
use crate::report::Unit;

const TESTED: Declaration = Declaration { topic: HEALTH, ..kinds::UNTIMED };

const MEMORY: Declaration = Declaration {
    method: "Kernels write a pattern that depends on the address over nine tenths of free memory, and then read it all \
             back. There are two patterns, and the inverse of each.",
    ..TESTED
};

const ARITHMETIC: Declaration = Declaration {
    method: "A block on each SM repeats the same integer, f32 and f64 calculations, and compares every result with the \
             CPU's, bit for bit.",
    ..TESTED
};

const RECORD: Declaration = Declaration { method: "NVML says so. Without NVML it is skipped.", ..TESTED };

const UNDER_LOAD: Declaration = Declaration {
    method: "NVML is asked again and again while the arithmetic and the memory test run together.",
    advice: "A card takes minutes to reach its full heat, so use `--for 5m` to judge its cooling.",
    ..TESTED
};

facts! {
    MEMORY_TESTED = "memory.tested" like MEMORY {
        unit: Unit::Bytes,
        label: "The memory that was tested",
        meaning: "How much of the GPU's memory the test covered.",
        advice: "Beside another program it is at most 2 GiB. Stop that program to test the rest.",
    }
    MEMORY_ERRORS = "memory.errors" like MEMORY {
        label: "Errors in the memory",
        meaning: "The reads of 16 B that did not give what was written, those under load included.",
        advice: "With any at all, no result from this card can be trusted.",
    }
    SMS_TESTED = "sms.tested" like ARITHMETIC {
        label: "The SMs that were tested",
        meaning: "How many SMs ran the arithmetic.",
        advice: "It is all of them, unless MPS holds this program to a part of the GPU.",
    }
    SMS_WRONG = "sms.wrong" like ARITHMETIC {
        label: "SMs that calculate wrongly",
        meaning: "How many SMs gave a wrong result, alone or under load. The verdict names them.",
        advice: "With any at all, no result from this card can be trusted.",
    }
    SMS_LAG = "sms.lag" like kinds::ON_CHIP {
        topic: HEALTH,
        unit: Unit::Percent,
        label: "The lag of the slowest SM",
        meaning: "How much longer than the median SM the slowest takes, in the kind of arithmetic where that is most.",
        method: "Each SM's fastest round of the same calculation is timed by the wall clock, all at once.",
        advice: "A kernel that divides its work evenly waits for the slowest SM.",
        remedy: "Stop other programs on the GPU, and run again.",
    }
    MAX_GENERATION = "pcie.max_generation" like RECORD {
        label: "The link's best PCIe generation",
        meaning: "The newest generation that both the card and its slot support.",
        advice: "Under load, pcie.generation should equal it.",
    }
    MAX_WIDTH = "pcie.max_width" like RECORD {
        label: "The link's most PCIe lanes",
        meaning: "The lanes that both the card and its slot have.",
        advice: "Under load, pcie.width should equal it.",
    }
    REPLAYS = "pcie.replays" like RECORD {
        label: "Replays on the link",
        meaning: "The packets that were sent again while the link was measured.",
        advice: "Many mean a poor contact, riser or cable.",
    }
    CORRECTED = "ecc.corrected" like RECORD {
        label: "Errors that ECC corrected",
        meaning: "How many there have been since the driver was loaded. With ECC off it is skipped.",
        advice: "They harm no result, but a count that keeps rising foretells worse.",
    }
    UNCORRECTED = "ecc.uncorrected" like RECORD {
        label: "Errors that ECC could not correct",
        meaning: "How many there have been since the driver was loaded. With ECC off it is skipped.",
        advice: "Each has ended a program. A reset takes the bad memory out of use.",
    }
    REMAPPED_ROWS = "rows.remapped" like RECORD {
        label: "Remapped rows",
        meaning: "The rows of DRAM that spares have replaced in the card's life. Cards have spares from Ampere on.",
        advice: "A replaced row does no more harm.",
    }
    PENDING_ROWS = "rows.pending" like RECORD {
        label: "A pending remap",
        meaning: "It is not 0 if a bad row waits to be replaced.",
        advice: "The row is replaced when the GPU is reset.",
    }
    FAILED_ROWS = "rows.failed" like RECORD {
        label: "A failed remap",
        meaning: "It is not 0 if a bad row could not be replaced.",
        advice: "The card cannot mend itself any more.",
    }
    RETIRED_PAGES = "pages.retired" like RECORD {
        label: "Retired pages",
        meaning: "The pages of DRAM that a card with no spare rows has stopped using.",
        advice: "A retired page does no more harm, but the card can retire only about 64.",
    }
    PENDING_PAGES = "pages.pending" like RECORD {
        label: "A pending retirement",
        meaning: "It is not 0 if a bad page is still in use.",
        advice: "The page is retired when the GPU is reset.",
    }
    XIDS = "xid.events" like RECORD {
        label: "Xids during the run",
        meaning: "How many errors the driver reported for the card while it was tested. The verdict has their numbers.",
        advice: "The kernel's log has each one's details.",
    }
    NVLINKS_UP = "nvlink.up" like RECORD {
        label: "Active NVLinks",
        meaning: "How many of the card's NVLinks are active.",
        advice: "Copies between GPUs are in proportion to them. `warpscope copy --device all` measures those.",
    }
    NVLINKS_DOWN = "nvlink.down" like RECORD {
        label: "Inactive NVLinks",
        meaning: "How many of the card's NVLinks are not active.",
        advice: "All are down on a card that has no bridge.",
    }
    POWER_LIMIT = "power.limit" like RECORD {
        unit: Unit::Watts,
        label: "The power limit",
        meaning: "The most power that the card may draw. It lowers its clock to stay within that.",
        advice: "`nvidia-smi -pl` sets it.",
    }
    DEFAULT_POWER_LIMIT = "power.default_limit" like RECORD {
        unit: Unit::Watts,
        label: "The default power limit",
        meaning: "The limit that the card starts with.",
        advice: "A card that is held below it is slower than its siblings under heavy load.",
    }
    LOWEST_CLOCK = "load.lowest_clock" like UNDER_LOAD {
        unit: Unit::Megahertz,
        label: "The lowest clock under load",
        meaning: "The least that the SMs' clock fell to.",
    }
    HIGHEST_TEMPERATURE = "load.highest_temperature" like UNDER_LOAD {
        unit: Unit::Celsius,
        label: "The highest temperature under load",
        meaning: "The most that the chip's temperature rose to.",
    }
    HIGHEST_POWER = "load.highest_power" like UNDER_LOAD {
        unit: Unit::Watts,
        label: "The highest power under load",
        meaning: "The most that the card drew.",
    }
}
