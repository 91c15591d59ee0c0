//! Reads what ptxas and nvdisasm print about each kernel.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use regex::Regex;

/// One instruction.
pub struct Instruction {
    /// The operation and its modifiers, as in `LDG.E.128`.
    pub opcode: String,
    pub operands: String,
}

impl Instruction {
    /// The operation alone, as in `LDG`.
    pub fn operation(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.opcode.split('.').any(|part| part == modifier)
    }
}

/// A kernel in machine code.
pub struct Kernel {
    pub name: String,
    pub registers: u32,
    /// Bytes of local memory for each thread.
    pub stack: u32,
    /// Bytes of spill stores.
    pub spills: u32,
    pub instructions: Vec<Instruction>,
    /// The instructions and labels, for people.
    pub text: String,
}

impl Kernel {
    /// How often each operation occurs.
    pub fn mix(&self) -> BTreeMap<&str, usize> {
        let mut mix = BTreeMap::new();
        self.instructions
            .iter()
            .for_each(|instruction| *mix.entry(instruction.operation()).or_default() += 1);
        mix
    }
}

/// The kernels in nvdisasm's `listing`, with their resources from the `log` of `ptxas --verbose`.
pub fn parse(listing: &str, log: &str) -> Result<Vec<Kernel>> {
    let line = Regex::new(
        r"(?m)^(?:\s+/\*[0-9a-f]+\*/\s+(?<whole>(?:@\S+ )?(?<opcode>[\w.]+) ?(?<operands>.*?)) ?;|(?<label>[.$]\S+:))$",
    )?;
    let kernel = |section: &str| {
        let (name, code) = section.split_once(":\n").context("a section has no name")?;
        let pattern = format!(
            r"(?s)properties for {name}\s+(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers"
        );
        let found =
            Regex::new(&pattern)?.captures(log).with_context(|| format!("ptxas said nothing of {name}"))?;
        let [stack, spills, registers] = found.extract().1.map(str::parse);
        let (mut instructions, mut text) = (Vec::new(), String::new());
        for parts in line.captures_iter(code) {
            match parts.name("opcode").map(|opcode| opcode.as_str()) {
                Some("NOP") => {}
                Some(opcode) => {
                    instructions
                        .push(Instruction { opcode: opcode.into(), operands: parts["operands"].into() });
                    text += &format!("    {}\n", &parts["whole"]);
                }
                None => text += &format!("{}\n", &parts["label"]),
            }
        }
        ensure!(!instructions.is_empty(), "nvdisasm shows no instruction of {name}");
        Ok(Kernel {
            name: name.into(),
            registers: registers?,
            stack: stack?,
            spills: spills?,
            instructions,
            text,
        })
    };
    let mut kernels = listing.split("\n.text.").skip(1).map(kernel).collect::<Result<Vec<_>>>()?;
    ensure!(!kernels.is_empty(), "nvdisasm shows no kernel");
    kernels.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(kernels)
}
