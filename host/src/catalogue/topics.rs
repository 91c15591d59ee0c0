//! What facts are about: the levels of the memory system, and the other subjects.

/// A subject that facts are grouped by.
#[derive(Debug, PartialEq, Eq)]
pub struct Topic {
    /// Its name in words.
    pub name: &'static str,
    /// What the ids of its series start with.
    pub prefix: &'static str,
    /// For a level of the memory system, its distance from an SM. Levels of one tier are drawn side by side.
    pub tier: Option<u8>,
    /// Whether it lies within the SMs and their GPCs, where no other program's copies pass.
    pub is_within_gpcs: bool,
}

macro_rules! topics {
    ($($topic:ident = $name:literal, $prefix:literal, $tier:expr, $within:literal;)*) => {
        $(
            #[doc = concat!($name, ".")]
            pub const $topic: &Topic = &Topic { name: $name, prefix: $prefix, tier: $tier, is_within_gpcs: $within };
        )*
        /// Every topic. The levels come first, nearest first along each path.
        pub const ALL: &[&Topic] = &[$($topic),*];
    };
}

topics! {
    SHARED = "Shared memory", "shared", Some(0), true;
    L1 = "L1", "l1", Some(0), true;
    L2 = "L2", "l2", Some(2), false;
    DRAM = "DRAM", "dram", Some(3), false;
    CONSTANT_L1 = "Constant L1", "const.l1", Some(0), true;
    CONSTANT_L15 = "Constant L1.5", "const.l15", Some(1), true;
    CODE_L1 = "Instruction L1", "icache.l1", Some(0), true;
    CODE_L15 = "Instruction L1.5", "icache.l15", Some(1), true;
    LINK = "Host link", "link", Some(4), false;
    READ_ONLY = "The read-only path", "readonly", None, true;
    TEXTURE = "The texture path", "texture", None, true;
    UNIFORM = "The uniform constant path", "const.uniform", None, true;
    CONSTANTS = "Constant memory", "const", None, true;
    CONSTANT_COMMANDS = "The constant experiments", "constant", None, true;
    CODE = "Instructions", "icache", None, true;
    TLB = "TLBs", "tlb", None, false;
    TOPOLOGY = "TPCs and GPCs", "gpc", None, true;
    BULK = "Bulk copies", "bulk", None, false;
    GATHERS = "Random rows", "gather", None, false;
    WAITS = "Waiting", "wait", None, false;
    BANDWIDTH = "Atomics and bandwidth curves", "bandwidth", None, false;
    COPIES = "Copies", "copy", None, false;
    TRANSFORM = "The transform", "transform", None, false;
    CHASE = "The chase", "chase", None, false;
    HEALTH = "Health", "health", None, true;
    DEVICE = "The device", "device", None, true;
}

impl Topic {
    /// Whether it is `other`, or a part of that.
    pub fn is_within(&self, other: &Self) -> bool {
        other.covers(self.prefix)
    }

    fn covers(&self, id: &str) -> bool {
        id.strip_prefix(self.prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// The topic of a series.
pub fn of_series(id: &str) -> Option<&'static Topic> {
    ALL.iter().copied().find(|topic| topic.covers(id))
}
