//! Says which of our PTX modules each kernel is in.

use core::ops::Deref;

/// The PTX module that a kernel is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Module {
    /// The one that is always loaded.
    Main,
    /// The small one that the `clusters` feature builds for sm_90, which is loaded when it is needed.
    Clusters,
    /// The one that the `bulk` feature builds for sm_90. It needs a newer driver than clusters do.
    Bulk,
    /// The large one that the `filler` feature builds, which is loaded when it is needed.
    Filler,
    /// The one that the `health` feature builds, which only `warpscope health` loads.
    Health,
}

/// One of our kernels, which takes one `P`.
#[derive(Debug)]
pub struct Entry<P> {
    /// The module that it is in.
    pub module: Module,
    pub(crate) kernel: warpscope_device::Entry<P>,
}

impl<P> Deref for Entry<P> {
    type Target = warpscope_device::Entry<P>;

    fn deref(&self) -> &Self::Target {
        &self.kernel
    }
}

/// [`warpscope_device::kernel!`], for a kernel that is compiled only into its own [`Module`].
///
/// `NAME in Filler = ...` puts it in another than the main one.
macro_rules! kernel {
    ($(#[$doc:meta])* $entry:ident = $($function:tt)*) => {
        kernel!(@Main $(#[$doc])* $entry = #[cfg(not(any(feature = "bulk", feature = "clusters", feature = "filler", feature = "health", feature = "specimens")))] $($function)*);
    };
    ($(#[$doc:meta])* $entry:ident in Clusters = $($function:tt)*) => {
        kernel!(@Clusters $(#[$doc])* $entry = #[cfg(feature = "clusters")] $($function)*);
    };
    ($(#[$doc:meta])* $entry:ident in Bulk = $($function:tt)*) => {
        kernel!(@Bulk $(#[$doc])* $entry = #[cfg(feature = "bulk")] $($function)*);
    };
    ($(#[$doc:meta])* $entry:ident in Filler = $($function:tt)*) => {
        kernel!(@Filler $(#[$doc])* $entry = #[cfg(feature = "filler")] $($function)*);
    };
    ($(#[$doc:meta])* $entry:ident in Health = $($function:tt)*) => {
        kernel!(@Health $(#[$doc])* $entry = #[cfg(feature = "health")] $($function)*);
    };
    (@$module:ident $(#[$doc:meta])* $entry:ident = $(#[$only:meta])* fn $name:ident($arg:ident: $params:ty) $body:block) => {
        $(#[$doc])*
        pub const $entry: $crate::Entry<$params> = {
            warpscope_device::kernel! {
                KERNEL = #[cfg(target_arch = "nvptx64")] $(#[$only])* fn $name($arg: $params) $body
            }
            $crate::Entry { module: $crate::Module::$module, kernel: KERNEL }
        };
    };
}
