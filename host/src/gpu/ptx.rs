//! The PTX modules that `cargo xtask build-kernels` made, and which GPU gets which.

use cust::module::Module;
use kernels_gpu::Module as Part;
use kernels_gpu::chase::CONSTANT_TABLE;

use crate::error::require;
use crate::{Error, Result};

const SM_70: &str = include_str!("../../ptx/sm_70.ptx");
const SM_80: &str = include_str!("../../ptx/sm_80.ptx");
/// Only the kernels that need clusters. The rest come from [`SM_80`].
const SM_90: &str = include_str!("../../ptx/sm_90.ptx");
/// The kernels that need bulk copies. They need a newer driver than [`SM_90`] does.
const BULK: &str = include_str!("../../ptx/bulk.ptx");
const FILLER: &str = include_str!("../../ptx/filler.ptx");
const HEALTH: &str = include_str!("../../ptx/health.ptx");

/// Has the driver compile a module into the current context.
pub(super) fn compile(text: &str) -> Result<Module> {
    super::module::compile(text)
        .map_err(|cause| Error::NoGpu(format!("the driver cannot compile the kernels: {cause}")))
}

/// Refuses a driver that cannot compile [`BULK`]. Its `version` is 1000 × major + 10 × minor.
pub(super) fn require_driver_for_bulk(version: i32) -> Result<()> {
    /// PTX ISA 8.0 came with CUDA 12.0.
    const OLDEST: i32 = 12_000;
    let too_old = || {
        Error::Unsupported("bulk copies need a driver for CUDA 12.0, which is release 525 or later".into())
    };
    (version >= OLDEST).then_some(()).ok_or_else(too_old)
}

/// The module that has one of the names in [`Ptx::kernels`].
pub(super) fn part_with(kernel: &str) -> Part {
    let has_it =
        |(text, _): &(&'static str, Part)| Source::all_in(text).iter().any(|source| source.name == kernel);
    [(SM_90, Part::Clusters), (BULK, Part::Bulk)]
        .into_iter()
        .find(has_it)
        .map_or(Part::Main, |(_, part)| part)
}

/// One kernel of a module, with all that it needs in order to be a module by itself.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub name: &'static str,
    /// The module's target and its declarations.
    head: &'static str,
    /// The functions that kernels call.
    functions: Vec<&'static str>,
    body: &'static str,
}

impl Source {
    const ENTRY: &str = ".visible .entry ";

    /// Cuts a module where each definition starts. The first line of one ends in its opening parenthesis.
    fn all_in(module: &'static str) -> Vec<Self> {
        let defines = |&start: &usize| module[start..].lines().next().is_some_and(|line| line.ends_with('('));
        let starts = module.match_indices("\n.visible .").map(|(newline, _)| newline + 1).filter(defines);
        let cuts = Vec::from_iter(starts.chain([module.len()]));
        let (kernels, functions): (Vec<_>, Vec<_>) = cuts
            .windows(2)
            .map(|cut| &module[cut[0]..cut[1]])
            .partition(|text| text.starts_with(Self::ENTRY));
        let source = |body: &'static str| {
            let (name, _) = body[Self::ENTRY.len()..].split_once('(').expect("the line ends in one");
            Self { name, head: &module[..cuts[0]], functions: functions.clone(), body }
        };
        kernels.into_iter().map(source).collect()
    }

    /// Its PTX. Only a kernel that reads the constant table gets one.
    pub fn text(&self) -> String {
        let is_needed =
            |line: &&str| !line.contains(CONSTANT_TABLE.name) || self.body.contains(CONSTANT_TABLE.name);
        let head = self.head.split_inclusive('\n').filter(is_needed);
        head.chain(self.functions.iter().copied()).chain([self.body]).collect()
    }
}

/// The kernels for a generation of GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Ptx {
    /// The baseline, for Volta and later
    #[value(name = "sm_70")]
    Sm70,
    /// With warp-wide reductions and asynchronous copies, for Ampere and later
    #[value(name = "sm_80")]
    Sm80,
    /// With clusters and bulk copies too, for Hopper and later
    #[value(name = "sm_90")]
    Sm90,
}

impl Ptx {
    /// Every choice, oldest first.
    pub const ALL: [Self; 3] = [Self::Sm70, Self::Sm80, Self::Sm90];

    /// The oldest compute capability that runs it.
    pub fn capability(self) -> (u32, u32) {
        match self {
            Self::Sm70 => (7, 0),
            Self::Sm80 => (8, 0),
            Self::Sm90 => (9, 0),
        }
    }

    /// The text of one of its modules.
    pub(super) fn text(self, part: Part) -> Result<&'static str> {
        match (part, self) {
            (Part::Main, Self::Sm70) => Ok(SM_70),
            (Part::Main, Self::Sm80 | Self::Sm90) => Ok(SM_80),
            (Part::Clusters, Self::Sm90) => Ok(SM_90),
            (Part::Clusters, _) => {
                Err(Error::Unsupported("thread-block clusters need sm_90 or later".into()))
            }
            (Part::Bulk, Self::Sm90) => Ok(BULK),
            (Part::Bulk, _) => Err(Error::Unsupported("bulk copies need sm_90 or later".into())),
            (Part::Filler, _) => Ok(FILLER),
            (Part::Health, _) => Ok(HEALTH),
        }
    }

    /// The names of its kernels.
    pub fn kernels(self) -> impl Iterator<Item = &'static str> {
        self.sources_in(&[Part::Main, Part::Clusters, Part::Bulk]).map(|source| source.name)
    }

    /// Those kernels, the filler code and the kernels of `warpscope health`.
    pub(super) fn sources(self) -> impl Iterator<Item = Source> {
        self.sources_in(&[Part::Main, Part::Clusters, Part::Bulk, Part::Filler, Part::Health])
    }

    fn sources_in(self, parts: &'static [Part]) -> impl Iterator<Item = Source> {
        parts.iter().flat_map(move |&part| self.text(part)).flat_map(Source::all_in)
    }

    /// The module that was asked for, or else the newest that a GPU of this capability runs.
    pub(super) fn choose(capability: (u32, u32), wanted: Option<Self>) -> Result<Self> {
        let (major, minor) = capability;
        let newest = Self::ALL.into_iter().rfind(|ptx| ptx.capability() <= capability).ok_or_else(|| {
            Error::NoGpu(format!(
                "this one has compute capability {major}.{minor}, and the kernels need 7.0 or later"
            ))
        })?;
        let ptx = wanted.unwrap_or(newest);
        require!(ptx <= newest, "that PTX module is too new for a GPU of compute capability {major}.{minor}");
        Ok(ptx)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_gpu_gets_the_newest_module_that_it_can_run() {
        for (capability, ptx) in [
            ((7, 0), Ptx::Sm70),
            ((7, 5), Ptx::Sm70),
            ((8, 0), Ptx::Sm80),
            ((8, 9), Ptx::Sm80),
            ((9, 0), Ptx::Sm90),
            ((12, 0), Ptx::Sm90),
        ] {
            assert_eq!(Ptx::choose(capability, None).unwrap(), ptx);
        }
        assert_eq!(Ptx::choose((9, 0), Some(Ptx::Sm70)).unwrap(), Ptx::Sm70);
        assert_matches!(Ptx::choose((8, 0), Some(Ptx::Sm90)), Err(Error::Input(_)));
        assert_matches!(Ptx::choose((6, 1), None), Err(Error::NoGpu(_)));
    }

    #[test]
    fn a_kernel_by_itself_has_what_it_calls_and_reads_and_no_other_kernel() {
        let sources = Vec::from_iter(Ptx::Sm90.sources());
        let entries = [SM_80, SM_90, BULK, FILLER, HEALTH].map(|text| text.matches(".entry").count());
        assert_eq!(
            BTreeSet::from_iter(sources.iter().map(|source| source.name)).len(),
            entries.iter().sum::<usize>()
        );
        for source in sources {
            let (text, name) = (source.text(), source.name);
            assert!(text.starts_with(".version") && text.contains(&format!(".entry {name}(")), "{name}");
            assert_eq!((text.matches(".entry").count(), text.matches(" place(\n").count()), (1, 1), "{name}");
            assert_eq!(text.matches('{').count(), text.matches('}').count(), "{name}");
            assert_eq!(text.contains(".const .align"), source.body.contains("CONSTANT_TABLE"), "{name}");
        }
    }

    #[test]
    fn all_the_modules_together_are_under_a_mebibyte() {
        assert!([SM_70, SM_80, SM_90, BULK, FILLER, HEALTH].map(str::len).iter().sum::<usize>() < 1 << 20);
    }

    #[test]
    fn no_module_is_too_new_for_its_gpus_and_the_newest_is_not_older() {
        let target =
            |text: &str| text.lines().find_map(|line| line.strip_prefix(".target sm_")?.parse().ok());
        for ptx in Ptx::ALL {
            let (major, minor) = ptx.capability();
            let texts = [Part::Main, Part::Clusters, Part::Bulk, Part::Filler, Part::Health]
                .into_iter()
                .flat_map(|part| ptx.text(part));
            assert_eq!(texts.map(|text| target(text).unwrap()).max(), Some(10 * major + minor));
        }
    }

    #[test]
    fn the_oldest_driver_accepts_all_that_its_gpus_load() {
        for text in [SM_70, SM_80, FILLER, HEALTH] {
            assert!(text.contains(".version 7.4\n"), "CUDA 11.4 knows no later PTX ISA");
        }
        assert!(SM_90.contains(".version 7.8\n"), "the first driver for sm_90 knows no later one");
        assert!(BULK.contains(".version 8.0\n"), "CUDA 12.0 knows no later one");
    }

    #[test]
    fn sm_80_has_the_baseline_kernels_and_sm_90_adds_those_with_clusters() {
        let [sm_70, sm_80, sm_90] = Ptx::ALL.map(|ptx| BTreeSet::from_iter(ptx.kernels()));
        assert!(sm_70.contains(kernels_gpu::transform::TRANSFORM.name) && sm_70.is_subset(&sm_80));
        assert!(sm_80.difference(&sm_70).eq(&[kernels_gpu::waits::ASYNC_COPY.name]));
        assert!(sm_90.is_superset(&sm_80) && sm_90.contains(kernels_gpu::chase::CHASE_REMOTE.name));
        for name in sm_90 {
            assert_eq!(part_with(name) == Part::Main, sm_80.contains(name), "{name}");
        }
    }
}
