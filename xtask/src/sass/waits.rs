//! What the timed window of each kernel that waits must hold, and the counting of operations.

use cargo_warpscope::sass::Instruction;
use kernels_gpu::waits::{BLOCK_BARRIERS, CLUSTER_BARRIERS};

use super::checks::accesses_memory;

/// An operation with the modifiers that it must have, as in `LDG.128`, and how often it occurs.
pub type Counted = (&'static str, u32);

/// Operations that wait, or that start a bulk copy.
const WAITS: [&str; 6] = ["BAR", "DEPBAR", "MEMBAR", "SYNCS", "UBLKCP", "UCGABAR"];

/// What the window of the kernel with this name holds. A new one fails until it has a line here.
pub fn window_of(name: &str) -> &'static [Counted] {
    match name {
        "wait_async_copy" => &[("LDGSTS.BYPASS.128", 1), ("LDGDEPBAR", 1), ("DEPBAR", 1)],
        // The arrival, the first try, and the try in the loop that watches the time.
        "wait_bulk_copy" => &[("UBLKCP", 1), ("SYNCS", 3)],
        "wait_fence" => &[("STG", 1), ("MEMBAR.SC.GPU", 1)],
        "wait_block_barrier" => &[("BAR.SYNC", BLOCK_BARRIERS)],
        // Each has a block's barrier too, which runs in its place in a launch without clusters.
        "wait_cluster_barrier" => &[
            ("MEMBAR.GPU", CLUSTER_BARRIERS),
            ("UCGABAR_ARV", CLUSTER_BARRIERS),
            ("UCGABAR_WAIT", CLUSTER_BARRIERS),
            ("BAR.SYNC", CLUSTER_BARRIERS),
        ],
        "wait_signals" => &[("STG.STRONG.GPU", 1), ("LDG.STRONG.GPU", 1)],
        _ => &[],
    }
}

/// What is wrong with the window that starts at the first read of the clock.
pub fn timed_wait(code: &[Instruction], expected: &[Counted]) -> Option<String> {
    let spans = Vec::from_iter(code.split(|at| at.operands.contains("SR_CLOCKLO")));
    let [_, window, _, ..] = spans[..] else { return Some("has no timed window".into()) };
    let waits = |at: &Instruction| WAITS.iter().any(|wait| at.opcode.starts_with(wait));
    // On sm_120 a bulk copy to another block calls a routine, whose address is in constant bank 4.
    let matters =
        |at: &&Instruction| runs(at) && (accesses_memory(at) || waits(at)) && !at.operands.contains("c[0x4]");
    let timed = window.iter().filter(matters);
    match timed.clone().find(|at| !expected.iter().any(|(opcode, _)| is_operation_of(at, opcode))) {
        Some(stray) => Some(format!("times {}, where only {expected:?} belong", stray.opcode)),
        None => miscount(timed, expected),
    }
}

/// The first of these operations that `code` has too seldom, too often, or with other modifiers.
pub fn miscount<'a>(
    code: impl Iterator<Item = &'a Instruction> + Clone,
    expected: &[Counted],
) -> Option<String> {
    expected.iter().find_map(|&(opcode, count)| {
        let found = Vec::from_iter(code.clone().filter(|at| runs(at) && is_operation_of(at, opcode)));
        let is_right = |at: &&Instruction| opcode.split('.').all(|part| at.has(part));
        (found.len() != count as usize || !found.iter().all(is_right)).then(|| {
            format!(
                "has {:?}, and not {count} of {opcode}",
                Vec::from_iter(found.iter().map(|at| &at.opcode))
            )
        })
    })
}

/// ptxas pads with accesses whose predicate is never true.
fn runs(instruction: &Instruction) -> bool {
    !instruction.text.starts_with("@!PT")
}

fn is_operation_of(instruction: &Instruction, opcode: &str) -> bool {
    opcode.split('.').next() == Some(instruction.operation())
}
