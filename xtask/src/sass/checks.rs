//! What must hold of the machine code for a measurement to mean what it says.

use cargo_warpscope::sass::{Instruction, Kernel};
use kernels_gpu::chase::UNROLL;

use super::waits::{self, Counted};

/// A property of a kernel's machine code.
#[derive(Clone, Copy, Debug)]
pub enum Check {
    NoLocalMemory,
    NoSpill,
    NoPanic,
    /// The timed windows hold so many of these loads, in rising order, and no other access.
    TimedLoads(Load, &'static [usize]),
    /// It has each of these operations, and only 128 bits wide.
    Wide(&'static [&'static str]),
    /// Its first timed window holds these accesses and waits and no others.
    TimedWait(&'static [Counted]),
    /// Of each of these operations, it has just so many, and with these modifiers.
    Exactly(&'static [Counted]),
}

/// The operations that a load may be, and the modifiers of which it must have one, if any.
type Load = (&'static [&'static str], &'static [&'static str]);

/// A classic window has its first load, and then the body of each loop.
const CLASSIC: usize = 1 + (UNROLL[0] + UNROLL[1] + UNROLL[2]) as usize;

/// What is required of the kernel with this name on this architecture.
pub fn required_of(name: &str, architecture: u32) -> Vec<Check> {
    // There is a fine window and a classic one for each of the two kinds of link.
    let chase = |load| Check::TimedLoads(load, &[1, 1, CLASSIC, CLASSIC]);
    let own = match name {
        "chase_ca" => chase((&["LDG"], &["SM", "CTA"])),
        "chase_cg" => chase((&["LDG"], &["GPU"])),
        "chase_cv" => chase((&["LDG"], &["SYS"])),
        "chase_nc" => chase((&["LDG"], &["CONSTANT"])),
        "chase_plain" | "chase_remote" => chase((&["LD"], &[])),
        "chase_atomic" => chase((&["ATOMG"], &["OR"])),
        "chase_texture" => chase((&["TLD"], &[])),
        "chase_shared" => chase((&["LDS"], &[])),
        "chase_constant" => chase((&["LDC"], &[])),
        // Its fifth window times code, and loads nothing.
        "chase_code" => Check::TimedLoads((&["LDC"], &[]), &[0, 1, 1, CLASSIC, CLASSIC]),
        // Before sm_90, ptxas does not make these loads uniform.
        "chase_uniform" if architecture < 90 => Check::TimedLoads((&["LDC"], &[]), &[1, CLASSIC]),
        "chase_uniform" => Check::TimedLoads((&["ULDC", "LDCU"], &[]), &[1, CLASSIC]),
        // It has a loop for each path.
        "time_list" => Check::TimedLoads((&["LDG", "ATOMG", "TLD", "LDC"], &[]), &[1; 6]),
        // A new chase fails until it has a line here.
        _ if name.starts_with("chase") => chase((&[], &[])),
        "transform" | "transform_short" | "transform_f64" => Check::Wide(&["LDG", "STG"]),
        "copy_1" | "copy_4" | "exchange" | "triad_1" | "triad_4" => Check::Wide(&["LDG", "STG"]),
        "read_1" | "read_4" | "read_watched" | "read_l1" => Check::Wide(&["LDG"]),
        "write_1" | "write_4" => Check::Wide(&["STG"]),
        "transform_minimum" | "transform_minimum_f64" => Check::Wide(&["LDG"]),
        "gather" => Check::Exactly(&[("LDG.128.GPU", 4)]),
        "scatter" => Check::Wide(&["STG"]),
        "read_words" => Check::Exactly(&[("LDG.GPU", 4)]),
        "read_pairs" => Check::Exactly(&[("LDG.64.GPU", 4)]),
        "read_remote" => Check::Exactly(&[("LD.128", kernels_gpu::bandwidth::staged::REMOTE_DEPTH)]),
        // One copy fills the ring, and the other refills it.
        "read_bulk" => Check::Exactly(&[("UBLKCP", 2), ("LDS", 1), ("LDG", 0)]),
        _ if name.starts_with("wait") => Check::TimedWait(waits::window_of(name)),
        _ => return ALWAYS.into(),
    };
    ALWAYS.into_iter().chain([own]).collect()
}

const ALWAYS: [Check; 3] = [Check::NoLocalMemory, Check::NoSpill, Check::NoPanic];

/// For each check, a kernel in kernels-gpu/src/specimens.rs that it must reject.
pub const FAULTY: [(&str, Check); 8] = [
    ("specimen_local_array", Check::NoLocalMemory),
    ("specimen_spill", Check::NoSpill),
    ("specimen_bounds_check", Check::NoPanic),
    ("specimen_merged_loads", Check::TimedLoads((&["LD", "LDG"], &[]), &[2])),
    ("specimen_merged_loads", Check::TimedLoads((&["LDG"], &["GPU"]), &[1])),
    ("specimen_merged_loads", Check::TimedWait(&[("STS", 1)])),
    ("specimen_alignment", Check::Exactly(&[("LDG.128", 1)])),
    ("specimen_alignment", Check::Wide(&["LDG", "STG"])),
];

impl Check {
    /// What is wrong with `kernel`, if it fails.
    pub fn fault(self, kernel: &Kernel) -> Option<String> {
        let code = &kernel.instructions;
        match self {
            Self::NoLocalMemory => (kernel.stack > 0 || code.iter().any(Instruction::is_local_access))
                .then(|| format!("uses local memory ({} B of stack)", kernel.stack)),
            Self::NoSpill => (kernel.spills > 0).then(|| format!("spills {} B", kernel.spills)),
            Self::NoPanic => code.iter().any(|at| at.has("TRAP")).then(|| "can panic".into()),
            Self::TimedLoads(load, counts) => timed_loads(code, load, counts),
            Self::Wide(operations) => wide(code, operations),
            Self::TimedWait(expected) => waits::timed_wait(code, expected),
            Self::Exactly(expected) => waits::miscount(code.iter(), expected),
        }
    }
}

fn timed_loads(code: &[Instruction], (operations, modifiers): Load, counts: &[usize]) -> Option<String> {
    let intended = |at: &Instruction| {
        operations.contains(&at.operation())
            && (modifiers.is_empty() || modifiers.iter().any(|one| at.has(one)))
    };
    let spans: Vec<_> = code.split(|at| at.operands.contains("SR_CLOCKLO")).collect();
    let mut found = Vec::new();
    for span in spans.iter().take(spans.len() - 1).skip(1) {
        let accesses: Vec<_> = span.iter().filter(|at| accesses_memory(at)).collect();
        // A timed window ends with the store to shared memory that waits for its last load.
        let Some((_, loads)) = accesses.split_last().filter(|(last, _)| last.operation() == "STS") else {
            continue;
        };
        // So does writing the log out, which is between windows. Were it in one, that would not be found.
        if loads.iter().any(|at| at.operation().starts_with("RED") && at.has("AND")) {
            continue;
        }
        if let Some(stray) = loads.iter().find(|at| !intended(at)) {
            return Some(format!(
                "times {}, where only {operations:?} with {modifiers:?} belongs",
                stray.opcode
            ));
        }
        found.push(loads.len());
    }
    found.sort_unstable();
    (found != counts).then(|| format!("has windows of {found:?} loads, and not {counts:?}"))
}

/// Whether it loads or stores anything but a kernel's parameters, which are in constant bank 0.
pub fn accesses_memory(instruction: &Instruction) -> bool {
    let prefixes = ["LD", "ULD", "ST", "ATOM", "RED", "TLD", "TEX"];
    prefixes.iter().any(|prefix| instruction.opcode.starts_with(prefix))
        && !instruction.operands.contains("c[0x0]")
}

fn wide(code: &[Instruction], operations: &[&str]) -> Option<String> {
    operations.iter().find_map(|&operation| {
        let mut accesses = code.iter().filter(|at| at.operation() == operation).peekable();
        match accesses.peek() {
            None => Some(format!("has no {operation}")),
            Some(_) => {
                accesses.find(|at| !at.has("128")).map(|at| format!("has the narrow access {}", at.opcode))
            }
        }
    })
}
