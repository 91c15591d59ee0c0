//! Finds saved runs and reads them. One file that cannot be read costs the others nothing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::iter;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::IgnoredAny;
use walkdir::{DirEntry, WalkDir};

use super::Card;
use crate::report::references;
use crate::report::text::printable;
use crate::room::require_room;
use crate::units::MIB;
use crate::{Error, Result};

/// Runs are read and judged in batches of this many, and memory is asked for before each.
pub(super) const BATCH: usize = 256;
/// What a batch may take, with room to spare for printing the result.
const BATCH_BYTES: u64 = 32 * MIB;
/// The addresses that glibc takes at one go for a thread's heap, which count against `ulimit -v`.
const THREAD_BYTES: u64 = 128 * MIB;

/// A file or a run that has no verdict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its file.
    pub source: String,
    /// Why, in a sentence that names it.
    pub reason: String,
}

impl LeftOut {
    fn file(path: &Path, reason: impl ToString) -> Self {
        Self { source: path.to_string_lossy().into(), reason: printable(&reason.to_string()) }
    }
}

/// The runs of some files, and the files that gave none.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// The runs, in the order of their files.
    pub cards: Vec<Card>,
    /// What could not be read.
    pub left_out: Vec<LeftOut>,
}

impl Runs {
    /// Reads files, shipped references, and the `.json` files in folders and below them. It is an error if
    /// there is no run at all, or no memory for them.
    pub fn read(sources: &[PathBuf]) -> Result<Self> {
        let (mut runs, mut files) = (Self::default(), Vec::new());
        for found in sources.iter().flat_map(|source| find(source)) {
            match found {
                Ok(file) => files.push(file),
                Err(left_out) => runs.left_out.push(left_out),
            }
            if files.len() % BATCH == 0 {
                require_batch_room(files.len() / BATCH, 4 * size_of_val(files.as_slice()))?;
            }
        }
        if sources.iter().any(|source| source.is_dir()) {
            // Links, or folders that overlap, can lead to one file several times.
            let mut seen = HashSet::new();
            files.retain(|file| is_new(file, &mut seen));
        }
        for (number, batch) in files.chunks(BATCH).enumerate() {
            // The list of cards moves as it grows.
            require_batch_room(number, 2 * size_of_val(runs.cards.as_slice()))?;
            for read in read_all(batch) {
                match read {
                    Ok(cards) => runs.cards.extend(cards),
                    Err(left_out) => runs.left_out.push(left_out),
                }
            }
        }
        runs.cards.shrink_to_fit();
        if runs.cards.is_empty() {
            let first = runs.left_out.into_iter().next().map(|first| first.reason);
            return Err(Error::Input(first.unwrap_or("there is no report among these files".into())));
        }
        Ok(runs)
    }
}

/// Refuses to go on to the batch of this `number`, unless there is room for it and for `more` bytes.
pub(super) fn require_batch_room(number: usize, more: usize) -> Result<()> {
    let bytes = if number == 0 { 0 } else { BATCH_BYTES + more as u64 };
    require_room(format_args!("going on past {} runs", number * BATCH), bytes)
        .map_err(|error| Error::Input(format!("{error}: allow more, or compare fewer runs at a time")))
}

/// Reads on all cores, unless their threads would take the last of the memory.
fn read_all(files: &[PathBuf]) -> Vec<Result<Vec<Card>, LeftOut>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    match require_room(format_args!("threads"), cores * THREAD_BYTES + BATCH_BYTES) {
        Ok(()) => files.par_iter().map(|file| read(file)).collect(),
        Err(_) => files.iter().map(|file| read(file)).collect(),
    }
}

fn read(file: &Path) -> Result<Vec<Card>, LeftOut> {
    match references::load(file) {
        Ok(report) => Ok(Card::all_of(&report, &file.to_string_lossy())),
        Err(_) if is_derived_output(file) => Ok(Vec::new()),
        Err(error) => Err(LeftOut::file(file, error)),
    }
}

/// Whether a file is JSON that warpscope made from reports: a comparison, or nvbandwidth's format.
pub fn is_derived_output(path: &Path) -> bool {
    const SHAPES: [&[&str]; 4] =
        [&["passed", "groups"], &["passed", "findings"], &["agreeing", "differences"], &["nvbandwidth"]];
    let keys = || -> Option<HashMap<String, IgnoredAny>> {
        serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
    };
    let has_a_shape = |keys: HashMap<_, _>| {
        !keys.contains_key("runs")
            && SHAPES.iter().any(|shape| shape.iter().all(|&key| keys.contains_key(key)))
    };
    path.is_file() && keys().is_some_and(has_a_shape)
}

fn is_named_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Opening a pipe that has no writer would never return. One from the shell, as in `<(...)`, has no such name.
fn unless_a_pipe(path: PathBuf) -> Result<PathBuf, LeftOut> {
    if is_named_json(&path) && fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(LeftOut::file(
            &path,
            format!("cannot read {}: it is not a regular file", path.display()),
        ));
    }
    Ok(path)
}

/// A link that leads nowhere, or a folder that cannot be listed. Either may stand for any number of reports.
fn unreachable_path(path: &Path, error: &walkdir::Error) -> LeftOut {
    let cause = match (fs::read_link(path), error.io_error()) {
        (Ok(target), Some(cause)) if cause.kind() == ErrorKind::NotFound => {
            format!("it is a link to {}, which does not exist", target.display())
        }
        (_, cause) => cause.map_or_else(|| error.to_string(), ToString::to_string),
    };
    LeftOut::file(path, format!("cannot read {}: {cause}", path.display()))
}

/// Whether no path that has been `seen` leads to the same place.
fn is_new(path: &Path, seen: &mut HashSet<PathBuf>) -> bool {
    fs::canonicalize(path).map_or(true, |place| seen.insert(place))
}

/// The files that a source stands for. Links are followed, and a folder that several lead to is read once.
fn find(source: &Path) -> Box<dyn Iterator<Item = Result<PathBuf, LeftOut>> + '_> {
    if !source.is_dir() {
        return Box::new(iter::once(unless_a_pipe(source.into())));
    }
    let mut seen = HashSet::new();
    // Hidden files include those that are still being written.
    let is_wanted = move |entry: &DirEntry| {
        let is_visible = entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let path = entry.path();
        is_visible && if entry.file_type().is_dir() { is_new(path, &mut seen) } else { is_named_json(path) }
    };
    let file = |entry: Result<DirEntry, walkdir::Error>| match entry {
        Ok(entry) => (!entry.file_type().is_dir()).then(|| unless_a_pipe(entry.into_path())),
        // A link back to a folder above leads to nothing new.
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => Some(Err(unreachable_path(error.path().unwrap_or(source), &error))),
    };
    let walk = WalkDir::new(source).follow_links(true).sort_by_file_name().into_iter();
    let mut files = walk.filter_entry(is_wanted).filter_map(file);
    let none = || Err(LeftOut::file(source, format!("there is no .json file in {}", source.display())));
    Box::new(iter::once(files.next().unwrap_or_else(none)).chain(files))
}
