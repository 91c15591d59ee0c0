//! Opens the NVIDIA driver's library at run time, and keeps its result codes as numbers.
//!
//! warpscope's own calls and the patched bindings of cust both come through here, so they share one
//! library. Every release of the driver adds codes, so no enum can list them all.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;

/// The name that every driver installs. `libcuda.so` can be the toolkit's stub, or under WSL2 another driver.
const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// SAFETY: the driver's library is made to be loaded this way.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(NAME) }.ok());

/// How a call ended.
pub type Outcome = Result<(), Failure>;

/// Why a call failed. It prints as the driver's own words, where there are any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The library could not be opened.
    NoLibrary,
    /// The library lacks the function of this name.
    NoFunction(&'static str),
    /// The driver returned this `CUresult`.
    Code(u32),
    /// The driver answered with this value of an enum, which is newer than the bindings.
    UnknownValue(u32),
}

thread_local! {
    static SET_ASIDE: Cell<Option<Failure>> = const { Cell::new(None) };
    static IS_WATCHED: Cell<bool> = const { Cell::new(true) };
}

impl Failure {
    /// Keeps it for this thread, while it passes through code that can only call it "unknown".
    pub fn set_aside(self) {
        SET_ASIDE.set(Some(self));
    }

    /// Takes back the last failure that this thread [set aside](Self::set_aside).
    pub fn take_back() -> Option<Self> {
        SET_ASIDE.take()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoLibrary => write!(f, "the NVIDIA driver ({NAME}) was not found"),
            Self::NoFunction(name) => write!(f, "this release of the driver has no {name}"),
            Self::UnknownValue(value) => write!(f, "its answer, {value}, is newer than the bindings"),
            Self::Code(code) => match words(code) {
                Some(words) => write!(f, "{} (CUDA error {code})", words.to_string_lossy()),
                None => write!(f, "CUDA error {code}"),
            },
        }
    }
}

impl std::error::Error for Failure {}

/// The driver's description of a result code, if it has one.
pub fn words(code: u32) -> Option<&'static CStr> {
    calls! {
        -> Outcome;
        fn cuGetErrorString(code: u32, text: *mut *const c_char);
    }
    let mut text = std::ptr::null();
    // SAFETY: on success the driver points `text` at a string that ends in a zero, and it is never unloaded.
    unsafe {
        (cuGetErrorString(code, &raw mut text).is_ok() && !text.is_null()).then(|| CStr::from_ptr(text))
    }
}

/// The name of the function that was called last, or null once a call has returned.
static IN_PROGRESS: AtomicPtr<&str> = AtomicPtr::new(std::ptr::null_mut());

/// The function that was called last, unless a call has returned since. It tells where a thread is stuck.
pub fn call_in_progress() -> Option<&'static str> {
    // SAFETY: `named` stores only static references.
    unsafe { IN_PROGRESS.load(Ordering::Relaxed).as_ref().copied() }
}

/// Keeps this thread's calls out of [`call_in_progress`], where they would hide those of the main work.
pub fn leave_thread_unwatched() {
    IS_WATCHED.set(false);
}

/// Makes a call under this name. [`calls!`] is the way to use it.
#[doc(hidden)]
pub fn named(name: &'static &'static str, call: impl FnOnce() -> u32) -> u32 {
    if !IS_WATCHED.get() {
        return call();
    }
    IN_PROGRESS.store(std::ptr::from_ref(name).cast_mut(), Ordering::Relaxed);
    let code = call();
    IN_PROGRESS.store(std::ptr::null_mut(), Ordering::Relaxed);
    code
}

/// Looks a function up. [`calls!`] is the way to use it.
///
/// # Safety
/// `F` is the type of a pointer to the function `name`.
#[doc(hidden)]
pub unsafe fn find<F: Copy>(name: &'static str) -> Result<F, Failure> {
    let library = LIBRARY.as_ref().ok_or(Failure::NoLibrary)?;
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { library.get::<F>(name) }.map(|function| *function).map_err(|_| Failure::NoFunction(name))
}

/// Declares functions of the driver, a line for each, with the names and parameters that cuda.h has.
///
/// Each returns the type after the arrow, which is made from an [`Outcome`]. A function is looked up at
/// its first call, so one that an old driver lacks costs only its callers. Whatever the driver writes
/// must have a type that allows any value: give a C enum as an integer.
#[macro_export]
macro_rules! calls {
    (-> $result:ty; $($visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {$(
        #[doc = concat!("The driver's `", stringify!($name), "`.\n\n# Safety\nAs NVIDIA documents it.")]
        #[allow(non_snake_case, clippy::too_many_arguments)]
        $visibility unsafe fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "system" fn($($type),*) -> u32;
            static FUNCTION: ::std::sync::LazyLock<::std::result::Result<Function, $crate::Failure>> =
                // SAFETY: the declaration agrees with cuda.h.
                ::std::sync::LazyLock::new(|| unsafe { $crate::find(stringify!($name)) });
            // SAFETY: the caller vouches for the arguments.
            let call = |function: Function| unsafe { function($($argument),*) };
            <$result>::from(FUNCTION.and_then(|function| match $crate::named(&stringify!($name), || call(function)) {
                0 => Ok(()),
                code => Err($crate::Failure::Code(code)),
            }))
        }
    )*};
}
