//! Has the driver compile our kernels, each as a module of its own.
//!
//! With an empty cache the driver takes seconds over all of them. So a kernel is compiled when it is
//! first needed, or before that on another thread while the GPU measures.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::mem::{ManuallyDrop, transmute};
use std::num::NonZero;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cust::module::Module;
use cust::sys::CUmodule;
use kernels_gpu::Module as Part;

use super::driver::Driver;
use super::ptx::{self, Ptx, Source};
use super::{Gpu, calls};
use crate::{Error, Result};

/// More threads than this would finish no sooner than the largest kernel does.
const MOST_THREADS: usize = 8;
/// What a main thread gets, and so what the driver's compiler can count on.
const STACK_BYTES: usize = 8 << 20;

/// The kernels of one GPU, by name.
#[derive(Debug)]
pub(super) struct Kernels(HashMap<&'static str, Slot>);

#[derive(Debug)]
struct Slot {
    source: Source,
    module: OnceLock<Loaded>,
    /// What another thread compiled. It is set to `None` if the kernel is needed before any has begun.
    library: OnceLock<Option<Library>>,
}

#[derive(Debug)]
enum Loaded {
    Own(Module),
    /// Only the library may unload this.
    InLibrary(ManuallyDrop<Module>),
}

/// A `CUlibrary`, which drivers have from CUDA 12.0 on. Compiling a module holds up every other call in its
/// context. Compiling a library does not, and gives the same machine code.
#[derive(Debug)]
struct Library(*mut c_void);

// SAFETY: a library belongs to no thread and to no context.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// There is none if the driver is too old, or refuses. Compiling the module then says why.
    fn compile(source: &Source) -> Option<Self> {
        let (text, mut handle) = (CString::new(source.text()).ok()?, null_mut());
        // SAFETY: the text ends in a NUL, the driver copies it, and there are no options of either kind.
        unsafe {
            calls::cuLibraryLoadData(
                &raw mut handle,
                text.as_ptr(),
                null(),
                null_mut(),
                0,
                null(),
                null_mut(),
                0,
            )
        }
        .ok()
        .map(|()| Self(handle))
    }

    /// Loads it into the current context. After a failure, too, the module is compiled in its place.
    fn load(&self) -> Option<Loaded> {
        let mut handle = null_mut();
        // SAFETY: the library is loaded.
        unsafe { calls::cuLibraryGetModule(&raw mut handle, self.0) }.ok()?;
        // SAFETY: cust's module is this handle and nothing else, as their equal sizes prove.
        Some(Loaded::InLibrary(unsafe { transmute::<CUmodule, ManuallyDrop<Module>>(handle) }))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: every kernel borrows the GPU that holds this, so none is left.
        _ = unsafe { calls::cuLibraryUnload(self.0) };
    }
}

impl Slot {
    fn module(&self) -> Result<&Module> {
        if self.module.get().is_none() {
            let ahead = self.library.get_or_init(|| None).as_ref().and_then(Library::load);
            _ = self
                .module
                .set(ahead.map_or_else(|| ptx::compile(&self.source.text()).map(Loaded::Own), Ok)?);
        }
        Ok(match self.module.get().expect("it has just been set") {
            Loaded::Own(module) => module,
            Loaded::InLibrary(module) => module,
        })
    }
}

impl Kernels {
    pub fn new(ptx: Ptx) -> Self {
        let slot = |source: Source| Slot { source, library: OnceLock::new(), module: OnceLock::new() };
        Self(ptx.sources().map(|source| (source.name, slot(source))).collect())
    }
}

impl Gpu {
    /// Says why bulk copies cannot be used, if the GPU or its driver is too old for them.
    pub(crate) fn require_bulk_copies(&self) -> Result<()> {
        self.ptx().text(Part::Bulk)?;
        ptx::require_driver_for_bulk(Driver::get()?.version)
    }

    /// The module of the kernel with this name, which was built in `part`.
    pub(super) fn module(&self, part: Part, name: &str) -> Result<&Module> {
        self.bind()?;
        match part {
            Part::Bulk => self.require_bulk_copies()?,
            _ => _ = self.ptx().text(part)?,
        }
        self.0.kernels.0.get(name).ok_or_else(|| Error::Input(format!("there is no kernel {name}")))?.module()
    }

    /// Does `work` while the host's spare cores compile the kernels that it will need, in the order of `names`.
    pub(crate) fn compiling_ahead<T>(&self, names: &[&str], work: impl FnOnce() -> T) -> T {
        let next = AtomicUsize::new(0);
        let compile = || {
            libcuda::leave_thread_unwatched();
            while let Some(name) = names.get(next.fetch_add(1, Relaxed)).filter(|_| self.bind().is_ok()) {
                if let Some(slot) = self.0.kernels.0.get(name) {
                    slot.library.get_or_init(|| Library::compile(&slot.source));
                }
            }
        };
        let spare_cores = thread::available_parallelism().map_or(1, NonZero::get) - 1;
        thread::scope(|threads| {
            for _ in 0..spare_cores.min(MOST_THREADS) {
                // Without the thread, kernels are compiled as they are needed.
                _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, compile);
            }
            let result = work();
            next.store(names.len(), Relaxed);
            result
        })
    }

    /// Waits until no other thread is compiling, which could slow what the host times.
    pub(crate) fn finish_compiling(&self) {
        self.0.kernels.0.values().for_each(|slot| _ = slot.library.get_or_init(|| None));
    }
}
